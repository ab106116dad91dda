"""Results as Arrow columns, for Parquet files and Ray Data."""

from collections.abc import Collection
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from .export import ExportedRow

try:
    import pyarrow as pa
    from pyarrow import parquet
except ImportError:
    raise ImportError("Parquet needs pyarrow: install spacy-uq with its 'ray' extra.") from None

__all__ = ["pa", "parquet", "result_types"]
_SCALARS = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def _arrow_type(hint: Any, left_out: Collection[str]) -> Any:
    """Convert a type hint of `ExportedRow`. Nested dicts lose the keys in `left_out`."""
    if get_origin(hint) is UnionType:  # This is `X | None`, and every Arrow type allows nulls.
        return _arrow_type(get_args(hint)[0], left_out)
    if get_origin(hint) is list:
        return pa.list_(_arrow_type(get_args(hint)[0], left_out))
    if get_origin(hint) is dict:
        return pa.map_(*(_arrow_type(part, left_out) for part in get_args(hint)))
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = get_type_hints(hint).items()
    return pa.struct({key: _arrow_type(x, left_out) for key, x in fields if key not in left_out})


def result_types(keys: Collection[str]) -> dict[str, Any]:
    """Give the Arrow type of each of `keys` that `ExportedRow` declares.

    Arrow cannot infer the types, because a batch may show a column only as nulls or empty lists.
    """
    hints, left_out = get_type_hints(ExportedRow), () if "stage" in keys else ("stage",)
    return {key: _arrow_type(hints[key], left_out) for key in keys if key in hints}
