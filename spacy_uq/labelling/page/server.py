"""The page's routes, and running them."""

import json
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route

from ... import report
from ...report.page import policy_hash
from .access import LOOPBACK, Address, Guarded
from .background import Background
from .desk import Conflict, Desk
from .views import Json, Views

_SCRIPTS = ("common.js", "search.js", "entities.js", "card.js", "given.js", "page.js")
# A request gives up Python's lock at each system call, and waits this long to get it back from
# the model's thread. At the usual 5 ms, those waits would add up to most of a key's delay.
_SWITCH_SECONDS = 0.0003


def _page() -> HTMLResponse:
    """One document, with the report's style. Its policy lets nothing else run or load."""
    own = resources.files(__package__)
    sheets = (each.joinpath("page.css") for each in (resources.files(report), own))
    style = "\n".join(sheet.read_text("utf-8") for sheet in sheets)
    script = "\n".join(own.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    style_hash, script_hash = policy_hash(style), policy_hash(script)
    policy = (
        f"default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    html = Template(own.joinpath("page.html").read_text("utf-8"))
    return HTMLResponse(
        html.substitute(style=style, script=script), headers={"Content-Security-Policy": policy}
    )


def _json(content: Json, status: int = 200) -> Response:
    """Escape all but ASCII, since a file's name may have bytes that UTF-8 cannot carry."""
    return Response(json.dumps(content), status, media_type="application/json")


def _api(path: str, method: str, handle: Callable[[Json], Json]) -> Route:
    """The endpoint is a coroutine that never pauses in `handle`, so changes come one at a time."""

    async def endpoint(request: Request) -> Response:
        try:
            given = await request.json() if method == "POST" else dict(request.query_params)
            return _json(handle(given))
        except Conflict as error:
            return _json({"error": str(error)}, 409)
        except ValueError as error:
            return _json({"error": str(error)}, 400)
        except (KeyError, TypeError, AttributeError):
            return _json({"error": "The page sends no such request."}, 400)
        except OSError as error:
            return _json({"error": f"That was not saved. {error}"}, 500)

    return Route(f"/api/{path}", endpoint, methods=[method])


def _app(desk: Desk, background: Background, title: str, close: Callable[[], None]) -> Starlette:
    views = Views(desk, background, title)

    def answer(given: Json) -> Json:
        is_changed = desk.answer(given["key"], given["answer"], given["was"])
        return views.next() | {"is_changed": is_changed}

    def entry(given: Json) -> Json:
        if (found := desk.now.entries.get(key := int(given["key"]))) is None:
            raise Conflict("Another tab has undone that answer.")
        return {"card": views.card(key, found), "status": views.status()}

    def add(given: Json) -> Json:
        return {"name": desk.add_label(given["name"]), "status": views.status()}

    def doing(action: Callable[[Json], Any]) -> Callable[[Json], Json]:
        def handle(given: Json) -> Json:
            action(given)
            return {"status": views.status()}

        return handle

    def rename(given: Json) -> None:
        desk.rename_label(given["name"], given["to"], merge=given.get("merge") is True)

    async def page(request: Request) -> Response:
        return _page()

    async def report_file(request: Request) -> Response:
        path = desk.folder.report
        return FileResponse(path) if path.exists() else Response("There is no report yet.", 404)

    return Starlette(
        routes=[
            Route("/", page),
            Route("/report", report_file),
            _api("status", "GET", lambda _: {"status": views.status()}),
            _api("next", "GET", lambda _: views.next()),
            _api("entries", "GET", lambda given: views.entries(given.get("search", ""))),
            _api("entry", "GET", entry),
            _api("answer", "POST", answer),
            _api("labels/add", "POST", add),
            _api("labels/rename", "POST", doing(rename)),
            _api("labels/remove", "POST", doing(lambda given: desk.remove_label(given["name"]))),
            _api("doubts", "POST", doing(lambda _: background.ask_for_doubts())),
            _api("finish", "POST", doing(lambda _: background.ask_to_finish())),
            _api("close", "POST", doing(lambda _: close())),
        ]
    )


def listening(port: int) -> socket.socket:
    """Take the port, or a free one for 0."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise OSError(
            f"Cannot listen on port {port}: {error.strerror}. Leave out --port."
        ) from None


@contextmanager
def _opened_in_browser(url: str, path: Path) -> Iterator[None]:
    """Open a private file that leads to `url`. Anyone can read a browser's command line."""
    path.unlink(missing_ok=True)
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">', "utf-8")
    # A browser that runs in the terminal does not return until it is closed.
    threading.Thread(target=webbrowser.open, args=[path.resolve().as_uri()], daemon=True).start()
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def serve(
    desk: Desk, background: Background, listener: socket.socket, title: str, *, browser: bool
) -> None:
    """Print the page's URL, and serve it until the user closes it or presses Ctrl+C."""
    address = Address(listener.getsockname()[1])

    def close() -> None:
        server.should_exit = True

    app = Guarded(_app(desk, background, title, close), address)
    options: Any = {"lifespan": "off", "ws": "none", "proxy_headers": False, "log_config": None}
    # The access log would hold the token, and whatever the user searched for.
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, interface="asgi3", **options))
    usual = sys.getswitchinterval()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(sys.setswitchinterval, usual)
        sys.setswitchinterval(_SWITCH_SECONDS)
        print(address.url, flush=True)
        if browser:
            stack.enter_context(
                _opened_in_browser(address.url, desk.folder.path / "open-page.html")
            )
        stack.enter_context(background.running())
        server.run([listener])
