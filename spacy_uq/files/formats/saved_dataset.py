"""A folder that a Hugging Face dataset's `save_to_disk` wrote."""

from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, Sureness
from ..read.streams import ByteStream, Folder
from ..rows import DataError, quoted


def sureness(folder: Folder, context: ReadContext) -> Sureness:
    shards = (file for file in folder.files if file.suffix == ".arrow")
    return Sureness.CERTAIN.when(any(x.with_name("state.json") in folder.openers for x in shards))


def read(folder: Folder, context: ReadContext) -> Iterator[ByteStream]:
    # Its other Arrow files are caches of the same rows.
    shards = [file for file in folder.files if file.match("data*.arrow")]
    if len(splits := sorted({str(file.parent) for file in shards})) > 1:
        raise DataError(
            f"{folder.name}: it holds the splits {quoted(splits, 200)}, which must not be mixed. "
            "Name the folder of one."
        )
    for file in shards:
        with folder.open(file) as source:
            yield source


FORMAT = Format(("datasets",), Folder, sureness, read, is_container=True)
