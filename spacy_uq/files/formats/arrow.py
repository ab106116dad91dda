"""Arrow streams, in which Hugging Face saves a dataset. They need pyarrow, as Parquet does."""

from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.streams import ByteStream
from .parquet import naming_damage, records_of


def sureness(source: ByteStream, context: ReadContext) -> Sureness:
    return Sureness.CERTAIN.when(source.head.startswith(b"\xff\xff\xff\xff"))


def read(source: ByteStream, context: ReadContext) -> Iterator[Records]:
    from ...pipeline.annotation.arrow import pa

    with naming_damage(source, "Arrow"):
        stream = pa.ipc.open_stream(source.whole())
    yield records_of(source, "Arrow", stream.schema, stream, context)


FORMAT = Format(("arrow",), ByteStream, sureness, read, is_container=True)
