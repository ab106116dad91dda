"""Prints results on standard output, and remarks, warnings and errors on standard error."""

import logging
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..failures import BrokenPromise

log = logging.getLogger("spacy_uq")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _harmless(text: str) -> str:
    """Replace control characters, so that a label or a file's name cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def print_result(text: str) -> None:
    if text:
        print(_harmless(text))


class _RemarkHandler(logging.Handler):
    """Writes log messages above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno > logging.INFO:
            message = f"{record.levelname.title()}: {message}"
        tqdm.write(_harmless(message), file=sys.stderr)


@contextmanager
def as_a_command() -> Iterator[None]:
    """Print the log and warnings, and turn an error into one message and an exit status.

    The status is 3 for a broken promise, and 1 for any other problem that the user can mend.
    """
    handler, level, propagate = _RemarkHandler(), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    if hasattr(sys.stdout, "reconfigure"):  # JSON is UTF-8, whatever the locale is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning(str(message))
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python's flush at exit would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except BrokenPromise as error:
        log.error(str(error))
        raise SystemExit(3) from None
    except (ValueError, OSError, ImportError, MemoryError) as error:
        log.error(str(error).strip() or "Out of memory.")
        raise SystemExit(1) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def clean_up_when_terminated() -> None:
    """Turn SIGTERM into a normal exit, which unwinds the stack and removes unfinished outputs."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
