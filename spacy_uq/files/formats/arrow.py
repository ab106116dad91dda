"""Arrow streams, in which Hugging Face saves a dataset. They need pyarrow, as Parquet does."""

from collections.abc import Iterator

from ..read.protocol import Format, Job, Sureness
from ..read.records import Records
from ..read.source import Source
from .parquet import naming_damage, records_of


def sureness(source: Source, job: Job) -> Sureness:
    return Sureness.CERTAIN.when(source.head.startswith(b"\xff\xff\xff\xff"))


def read(source: Source, job: Job) -> Iterator[Records]:
    from ...pipeline.annotation.arrow import pa

    with naming_damage(source, "Arrow"):
        stream = pa.ipc.open_stream(source.whole())
    yield records_of(source, "Arrow", stream.schema, stream, job)


FORMAT = Format(("arrow",), Source, sureness, read, is_container=True)
