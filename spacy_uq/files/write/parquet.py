"""Records as a Parquet file. It needs pyarrow, which comes with the `ray` extra."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any

_CHARACTERS_WRITTEN = 2**23
_HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class _Long:
    """An integer that a float cannot hold."""


def _kind(value: Any) -> type:
    if type(value) is int and abs(value) > 2**53:
        return _Long if abs(value) < 2**63 else object
    return object if type(value) is str and _HALF_A_PAIR.search(value) else type(value)


class Parquet:
    """Writes a Parquet file.

    Our own columns have declared types, and the others' are inferred from all rows. Nested or mixed
    values become JSON.
    """

    def __init__(self) -> None:
        # This column has its type even if there is no row.
        self._kinds: dict[str, set[type]] = {"row": {int}}

    def note(self, number: int, cells: Mapping[str, Any], names: Collection[str]) -> None:
        for name, value in cells.items():
            kinds = self._kinds.setdefault(name, set())
            if value is not None:
                kinds.add(_kind(value))

    def write(
        self, rows: IO[str], names: Sequence[str], results: Collection[str], stream: IO[bytes]
    ) -> None:
        from ...pipeline.annotation.arrow import pa, parquet, result_types

        simple = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
        simple[_Long] = pa.int64()
        declared, types, as_json = result_types(results), {}, []
        for name in names:
            kinds = self._kinds.get(name)
            if kinds in ({int, float}, {int, _Long}):
                kinds = kinds - {int}
            first, *others = kinds or {str}
            if name in declared:
                types[name] = declared[name]
            elif first in simple and not others:
                types[name] = simple[first]
            else:
                types[name] = pa.string()
                as_json.append(name)
        encodable = [name.encode(errors="backslashreplace").decode() for name in names]
        schema = pa.schema(zip(encodable, types.values(), strict=True))
        with parquet.ParquetWriter(stream, schema) as writer:
            while some := list(map(json.loads, rows.readlines(_CHARACTERS_WRITTEN))):
                for row in some:
                    row |= {x: json.dumps(row[x]) for x in as_json if row.get(x) is not None}
                columns = [[row.get(name) for row in some] for name in types]
                writer.write_table(pa.table(columns, schema=schema))
