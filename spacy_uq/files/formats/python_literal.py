"""spaCy 2's `TRAIN_DATA = [("text", {"entities": …}), …]`. The file is parsed, and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.text import Text
from ..rows import DataError, Record, log, quoted
from .json_values import check_depth, is_json, record_of

_STRING = r"""[uUrR]?["']"""
_LIST = re.compile(rf"""(#.*\n|\s)*(\[(#.*\n|\s)*(\(\s*{_STRING}|\[\s*u?'|\{{\s*')|\{{'\w+':)""")
_PAIRS = re.compile(rf"""\s*\(\s*{_STRING}.*["'],\s*\{{\s*["'](entities|cats)["']""")
_ASSIGNED = re.compile(r"^[A-Za-z_]\w* *(:[^=\n]{1,80})?= *\\?\s*\[(#.*\n|\s)*[(\[{]", re.MULTILINE)
_APPENDED = re.compile(r"^[A-Za-z_]\w*(\.append\(|\.extend\(| *\+=)\s*[(\[{]", re.MULTILINE)
_ANNOTATION = re.compile(r"""["'](entities|cats)["']\s*:""")


def sureness(text: Text, context: ReadContext) -> Sureness:
    start = text.head[:50_000]
    if _LIST.match(start) or _PAIRS.match(start):
        return Sureness.CERTAIN
    assigned = _ASSIGNED.search(start) or _APPENDED.search(start)
    is_data = assigned and (assigned.start() == 0 or _ANNOTATION.search(start))
    return Sureness.CERTAIN.when(is_data and not is_json(start))


def _parsed(text: Text) -> ast.Module:
    code = re.sub(r"^```.*", "", text.whole(), flags=re.MULTILINE)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of backslashes that escape nothing.
            return ast.parse(code.lstrip(" \t"))
    except SyntaxError as error:
        raise DataError(
            f"{text.name}, line {error.lineno or 1}: neither JSON nor valid Python "
            f"({quoted(error.msg, 200)})."
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise DataError(f"{text.name}: not valid Python, or nested too deeply.") from None


def _added(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the name of the list that a statement makes or adds to, and what it puts there."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item])):
            return name, ast.List([item])
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "extend"), [items])):
            return name, items
        case ast.Assign([ast.Name(name), *_], ast.BinOp(ast.Name(same), ast.Add(), items)) if (
            same == name
        ):
            return name, items
        case ast.Assign([ast.Name(name), *_], items) | ast.AugAssign(ast.Name(name), _, items):
            return name, items
        case ast.AnnAssign(ast.Name(name), _, ast.expr() as items):
            return name, items
        case ast.Expr(ast.Dict() | ast.Tuple([ast.Constant(), *_]) as item):
            return "", ast.List([item])
        case ast.Expr(ast.List() | ast.Tuple() as items):
            return "", items
    return None


def _examples(items: ast.expr) -> list[ast.expr]:
    """Return the examples that are written out in an expression."""
    match items:
        case ast.List(some) | ast.Tuple(some):
            return some if any(isinstance(x, ast.Tuple | ast.List | ast.Dict) for x in some) else []
        case ast.BinOp(left, ast.Add(), ast.List() as right) if first := _examples(left):
            return first + right.elts
    return []


def _require_written_out(name: str, module: ast.Module, chosen: str) -> None:
    """Raise if code such as a loop adds to the list.

    Code that only shuffles or cuts it is harmless.
    """
    outermost = set(module.body)
    for statement in ast.walk(module):
        if not isinstance(statement, ast.stmt) or not (added := _added(statement)):
            continue
        target, items = added
        adds = isinstance(statement, ast.Expr | ast.AugAssign) or isinstance(
            getattr(statement, "value", None), ast.BinOp
        )
        if target == chosen and adds and not (statement in outermost and _examples(items)):
            raise DataError(
                f"{name}, line {statement.lineno}: code adds to {chosen}, and the file is never "
                "run. Write out its examples, or save them as JSON."
            )


def _items(name: str, module: ast.Module) -> list[ast.expr]:
    """Return the file's one list of examples, or else the one that is named for training."""
    lists: dict[str, list[ast.expr]] = {}
    for target, items in filter(None, map(_added, module.body)):
        if examples := _examples(items):
            lists.setdefault(target, []).extend(examples)
    chosen = [key for key in lists if "train" in key.lower()] or list(lists)
    if len(chosen) != 1:
        found = f"the lists {quoted(chosen, 200)}" if chosen else "none"
        raise DataError(f"{name}: expected one list of examples, and found {found}.")
    if chosen[0]:
        _require_written_out(name, module, chosen[0])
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


def read(text: Text, context: ReadContext) -> Iterator[Records]:
    yield Records.of(text.name, "a Python list", _records(text), held=context.annotated)


FORMAT = Format(("python",), Text, sureness, read, is_container=True)
