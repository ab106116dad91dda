"""Parquet files, a few rows at a time. They need pyarrow, which comes with the `ray` extra."""

import base64
import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..limits import MAX_LOADED_BYTES, too_large
from ..read.class_names import names_beside, names_in
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.streams import ByteStream
from ..rows import DataError, Record, quoted

_ROWS_READ = 256


def _plain(value: Any) -> Any:
    """Convert a value to JSON's types. Minus infinity stays, as the logarithm of 0."""
    match value:
        case float():
            return value if value < math.inf else None
        case None | str() | int():
            return value
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case bytes():
            return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


@contextmanager
def naming_damage(source: ByteStream, kind: str) -> Iterator[None]:
    from ...pipeline.annotation.arrow import pa

    try:
        yield
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = quoted(str(error), 300)
        raise DataError(f"{source.name}: a damaged or cut-off {kind} file ({cause}).") from None


def _records(source: ByteStream, kind: str, batches: Iterable[Any]) -> Iterator[Record]:
    number = size = 0
    with naming_damage(source, kind):
        for batch in batches:
            size = batch.nbytes + size * source.bounded
            if size > MAX_LOADED_BYTES:
                raise too_large(source.name)
            batch.validate(full=True)
            for fields in batch.to_pylist():
                number += 1
                yield Record(f"{source.name}, row {number}", _plain(fields))


def records_of(
    source: ByteStream, kind: str, schema: Any, batches: Iterable[Any], context: ReadContext
) -> Records:
    names = names_in((schema.metadata or {}).get(b"huggingface", b"")) or names_beside(source.path)
    found = _records(source, kind, batches)
    return Records.of(source.name, kind, found, held=context.annotated, class_names=names)


def sureness(source: ByteStream, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(source.head.startswith(b"PAR1\x15"))


def read(source: ByteStream, context: ReadContext) -> Iterator[Records]:
    from ...pipeline.annotation.arrow import parquet

    with naming_damage(source, "Parquet"):
        file = parquet.ParquetFile(source.path or io.BytesIO(source.whole()), buffer_size=2**20)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if source.bounded and sum(group.total_byte_size for group in groups) > MAX_LOADED_BYTES:
            raise too_large(source.name)
        schema, batches = file.schema_arrow, file.iter_batches(_ROWS_READ, use_threads=False)
    yield records_of(source, "Parquet", schema, batches, context)


FORMAT = Format(("parquet",), ByteStream, sureness, read, is_container=True)
