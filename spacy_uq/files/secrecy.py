"""Keeping the data out of every message, so that a log is as safe as the redacted output."""

import inspect
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.quoting import DATA_IS_SECRET
from .rows import DataError

_PACKAGE = Path(__file__).parent.parent
_WITHHELD = "Its message is not shown, since it may quote the data."


def _is_ours(filename: str) -> bool:
    return Path(filename).is_relative_to(_PACKAGE)


def _is_safe(error: BaseException) -> bool:
    """Whether the message was written by this package, or by the operating system."""
    if isinstance(error, DataError | ImportError | MemoryError) or getattr(error, "errno", None):
        return True
    origin = traceback.extract_tb(error.__traceback__)[-1]
    if not _is_ours(origin.filename) or not (origin.line or "").startswith("raise"):
        return False
    # An error that wraps another may repeat its message.
    return error.__context__ is None or _is_safe(error.__context__)


def _without_the_data(error: Exception) -> Exception:
    if _is_safe(error):
        error.__cause__ = error.__context__ = None
        return error
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return ValueError(
        f"Stopped by {type(error).__name__} in {origin.name} ({origin.filename}, line "
        f"{origin.lineno}). {_WITHHELD} `spacy-uq predict` on the same input may show it."
    )


@contextmanager
def _screened_warnings() -> Iterator[None]:
    show = warnings.showwarning

    def screened(message: Any, category: type[Warning], *rest: Any, **more: Any) -> None:
        # The file that a warning names is its caller's, so the stack must say who wrote it.
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        between = (__name__, "warnings", "_py_warnings")
        origin = next(x for x in frames if x.f_globals.get("__name__") not in between)
        if not _is_ours(filename := origin.f_code.co_filename):
            message = UserWarning(f"{category.__name__} from {filename}. {_WITHHELD}")
        show(message, category, *rest, **more)

    warnings.showwarning = screened
    try:
        yield
    finally:
        warnings.showwarning = show


@contextmanager
def keeping_data_secret() -> Iterator[None]:
    """Inside this block, no error or warning quotes the data.

    Our own messages quote it only through `quoted`, which then shows nothing. Nobody knows what
    another library's message holds, so that is replaced by its kind and where it came from.
    """
    token = DATA_IS_SECRET.set(True)
    try:
        with _screened_warnings():
            yield
    except Exception as error:
        raise _without_the_data(error) from None
    finally:
        DATA_IS_SECRET.reset(token)
