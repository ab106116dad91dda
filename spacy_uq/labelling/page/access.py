"""Keeping everyone but the user out: other people on this machine, and other sites' pages."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Address:
    """The token is in each request's URL. A cookie would go to every other port of this host."""

    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32))

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    def refusal(self, request: HTTPConnection) -> str | None:
        # Another site can point its own name at this address, but the Host header shows that.
        host = request.headers.get("host")
        if host not in (f"{LOOPBACK}:{self.port}", f"localhost:{self.port}"):
            return "This page answers only at the address that `spacy-uq label` printed."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "Other sites may not use this page."
        token = request.query_params.get("token", "")
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return "Open the whole address that `spacy-uq label` printed. Each run has a new one."
        return None


@dataclass(frozen=True)
class Guarded:
    """An application in which every request, for any path, is checked first."""

    app: ASGIApp
    address: Address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self.address.refusal(HTTPConnection(scope))
        app = self.app if refusal is None else PlainTextResponse(refusal, 403)
        await app(scope, receive, send_with_headers)
