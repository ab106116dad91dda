"""Parquet files, a few rows at a time. They need pyarrow, which comes with the `ray` extra."""

import base64
import io
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import IO, Any

from .limits import MAX_LOADED_BYTES
from .rows import DataError, Record
from .source import Source, too_large

MAGIC = b"PAR1\x15"
_ROWS_READ, _ROWS_WRITTEN = 256, 16_384


def _plain(value: Any) -> Any:
    """In JSON's types."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case bytes():
            return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def records(source: Source) -> Iterator[Record]:
    from ..integrations.arrow import pa, parquet

    try:
        file = parquet.ParquetFile(source.path or io.BytesIO(source.whole()), buffer_size=2**20)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if source.bounded and sum(group.total_byte_size for group in groups) > MAX_LOADED_BYTES:
            raise too_large(source.name)
        number = size = 0
        for batch in file.iter_batches(_ROWS_READ, use_threads=False):
            size = batch.nbytes + size * source.bounded
            if size > MAX_LOADED_BYTES:
                raise too_large(source.name)
            for fields in batch.to_pylist():
                number += 1
                yield Record(f"{source.name}, row {number}", _plain(fields))
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DataError(f"{source.name}: a damaged or cut-off Parquet file ({error}).") from None


def _fits_a_column(value: Any) -> bool:
    return not isinstance(value, int) or abs(value) < 2**63


class ColumnTypes:
    """Learnt from every row before the first is written. Nested or mixed values become JSON."""

    def __init__(self) -> None:
        self._kinds: dict[str, set[type]] = {}

    def note(self, cells: Mapping[str, Any]) -> None:
        for name, value in cells.items():
            kinds = self._kinds.setdefault(name, set())
            if value is not None:
                kinds.add(type(value) if _fits_a_column(value) else object)

    def write(self, rows: Iterable[dict[str, Any]], results: Collection[str], stream: IO) -> None:
        """`results` names the columns that are ours, and have declared types."""
        from ..integrations.arrow import RESULT_TYPES, pa, parquet

        simple = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
        types, as_json = {}, []
        for name, kinds in self._kinds.items():
            first, *others = {float} if kinds == {int, float} else kinds or {str}
            if name in results and name in RESULT_TYPES:
                types[name] = RESULT_TYPES[name]
            elif first in simple and not others:
                types[name] = simple[first]
            else:
                types[name] = pa.string()
                as_json.append(name)
        schema, rows = pa.schema(types or {"row": pa.int64(), "text": pa.string()}), iter(rows)
        with parquet.ParquetWriter(stream, schema) as writer:
            while some := list(islice(rows, _ROWS_WRITTEN)):
                for row in some:
                    row |= {x: json.dumps(row[x]) for x in as_json if row.get(x) is not None}
                writer.write_table(pa.Table.from_pylist(some, schema))
