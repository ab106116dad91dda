"""Results on standard output; remarks, warnings and errors on standard error."""

import logging
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from ..commands import BrokenPromise
from ..files.rows import log
from ..report import cascade, comparison, status, wording

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _harmless(text: str) -> str:
    """A label or a file's name must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.title()}: " * (record.levelno > logging.INFO)
        tqdm.write(_harmless(prefix + record.getMessage()), file=sys.stderr)


@contextmanager
def as_a_command() -> Iterator[None]:
    """What the user can mend ends in one message and status 1, not in a traceback."""
    handler, level, propagate = _Remarks(), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    if hasattr(sys.stdout, "reconfigure"):  # JSON is UTF-8 whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning(str(message))
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush it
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
    """An exit unwinds the stack, which removes unfinished outputs. The signal alone does not."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in rows
    )


def print_figures(by_component: Mapping[str, wording.Figures], *, labels: bool) -> None:
    for name, figures in by_component.items():
        parts = [
            f"{name}, on {figures['texts']:,} texts",
            "\n".join([wording.headline(figures), *wording.remarks(figures)]),
            _table(wording.measures(figures)),
            "\n".join(cascade.sentences(figures["cascade"])) if "cascade" in figures else "",
            "\n".join(wording.GLOSSARY),
            "\n".join(wording.verdicts(figures).values()),
            _table(wording.label_table(figures)) if labels else "",
            wording.drift(figures) if labels else "",
        ]
        print(_harmless("\n\n".join(filter(None, parts))))


def print_statuses(by_component: Mapping[str, wording.Figures]) -> None:
    for name, figures in by_component.items():
        print(_harmless("\n\n".join(status.paragraphs(name, figures))))


def print_comparisons(by_component: Mapping[str, wording.Figures]) -> None:
    for name, figures in by_component.items():
        parts = [f"{name}: {comparison.verdict(figures)}", _table(comparison.table(figures))]
        print(_harmless("\n\n".join([*parts, *comparison.differences(figures)])))


def print_summaries(summaries: Mapping[str, Any]) -> None:
    for name, summary in summaries.items():
        print(_harmless(f"{name}: {summary!r}"))
