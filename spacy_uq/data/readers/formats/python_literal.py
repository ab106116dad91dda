"""spaCy 2's `TRAIN_DATA = [("text", {"entities": …}), …]`. The file is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ...rows import DataError, Record, log, quoted
from ..protocol import Format, Job, Sureness
from ..records import Records
from ..text import Text
from .json_values import check_depth, is_json, record_of

_STRING = r"""[uUrR]?["']"""
_LIST = re.compile(rf"""(#.*\n|\s)*(\[(#.*\n|\s)*(\(\s*{_STRING}|\[\s*u?'|\{{\s*')|\{{'\w+':)""")
_PAIRS = re.compile(rf"""\s*\(\s*{_STRING}.*["'],\s*\{{\s*["'](entities|cats)["']""")
_ASSIGNED = re.compile(r"^[A-Za-z_]\w* *(:[^=\n]{1,80})?= *\\?\s*\[(#.*\n|\s)*[(\[{]", re.MULTILINE)
_ANNOTATION = re.compile(r"""["'](entities|cats)["']\s*:""")


def sureness(text: Text, job: Job) -> Sureness:
    start = text.head[:50_000]
    if _LIST.match(start) or _PAIRS.match(start):
        return Sureness.CERTAIN
    assigned = _ASSIGNED.search(start)
    is_data = assigned and (assigned.start() == 0 or _ANNOTATION.search(start))
    return Sureness.CERTAIN.when(is_data and not is_json(start))


def _parsed(text: Text) -> ast.Module:
    code = re.sub(r"^```.*", "", text.whole(), flags=re.MULTILINE)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of backslashes that escape nothing
            return ast.parse(code.lstrip(" \t"))
    except SyntaxError as error:
        raise DataError(
            f"{text.name}, line {error.lineno or 1}: neither JSON nor valid Python ({error.msg})."
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise DataError(f"{text.name}: not valid Python, or nested too deeply.") from None


def _items(name: str, module: ast.Module) -> list[ast.expr]:
    """Of the file's one list of examples, or else of the one that is named for training."""
    lists: dict[str, list[ast.expr]] = {}
    for statement in module.body:
        value = getattr(statement, "value", None)
        target = getattr(statement, "target", None) or getattr(statement, "targets", [None])[0]
        is_pair = isinstance(value, ast.Tuple) and isinstance(
            next(iter(value.elts), 0), ast.Constant
        )
        if (
            isinstance(value, ast.Dict | ast.Tuple)
            and not target
            and (is_pair or isinstance(value, ast.Dict))
        ):
            lists.setdefault("", []).append(value)
        elif isinstance(value, ast.List | ast.Tuple) and any(
            isinstance(item, ast.Tuple | ast.List | ast.Dict) for item in value.elts
        ):
            lists.setdefault(getattr(target, "id", ""), []).extend(value.elts)
    chosen = [key for key in lists if "train" in key.lower()] or list(lists)
    if len(chosen) != 1:
        found = f"the lists {quoted(chosen, 200)}" if chosen else "none"
        raise DataError(f"{name}: expected one list of examples, and found {found}.")
    if len(lists) > 1:
        log.warning(f"{name}: of the lists {quoted(list(lists), 200)}, only {chosen[0]} is read.")
    return lists[chosen[0]]


def _as_json(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _as_json(item) for key, item in value.items()}
        case list() | tuple() | set():
            return [_as_json(item) for item in value]
        case None | str() | int() if not isinstance(value, int) or value.bit_length() < 64:
            return value
        case float() if abs(value) < float("inf"):
            return value
    raise ValueError(value)


def _records(text: Text) -> Iterator[Record]:
    for item in _items(text.name, _parsed(text)):
        place = f"{text.name}, line {item.lineno}"
        try:
            value = _as_json(ast.literal_eval(item))
        except (ValueError, TypeError, RecursionError, OverflowError):
            raise DataError(
                f"{place}: expected only strings, numbers and brackets. The file is never run, so "
                "write out the value of each name or call."
            ) from None
        check_depth(value, place)
        yield record_of(value, place)


def read(text: Text, job: Job) -> Iterator[Records]:
    yield Records.of(text.name, "a Python list", _records(text), held=job.annotated)


FORMAT = Format(("python",), Text, sureness, read, is_container=True)
