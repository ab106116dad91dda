"""How a message quotes the user's data."""

from contextvars import ContextVar
from typing import Any

DATA_IS_SECRET = ContextVar("data_is_secret", default=False)  # set by `files/secrecy.py`


def quoted(value: Any, limit: int = 60) -> str:
    """Quote a value for a message, shortened and with control characters escaped.

    Every message quotes the data through this function, so that `redact` can keep it secret.
    """
    if DATA_IS_SECRET.get():
        return "(not shown)"
    shown = repr(value)
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"
