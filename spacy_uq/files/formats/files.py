"""Any folder: each of its files, in whatever format that has."""

from collections.abc import Iterator

from ..read.class_names import INFO_FILE
from ..read.protocol import Format, ReadContext, last_resort
from ..read.streams import ByteStream, Folder


def read(folder: Folder, context: ReadContext) -> Iterator[ByteStream]:
    for file in folder.files:
        if file.name != INFO_FILE:
            with folder.open(file) as source:
                yield source


FORMAT = Format((), Folder, last_resort, read, is_container=True)
