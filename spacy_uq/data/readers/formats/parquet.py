"""Parquet files, a few rows at a time. They need pyarrow, which comes with the `ray` extra."""

import base64
import io
import math
from collections.abc import Iterator
from typing import Any

from ...limits import MAX_LOADED_BYTES
from ...rows import DataError, Record
from ..source import Source, too_large

MAGIC = b"PAR1\x15"
_ROWS_READ = 256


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
    from ....pipeline.extensions.arrow import pa, parquet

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
