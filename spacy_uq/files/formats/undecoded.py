"""Any other bytes, which must be text."""

from collections.abc import Iterator

from ..read.protocol import Format, ReadContext, last_resort
from ..read.streams import ByteStream
from ..read.text import Text
from ..rows import DataError

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls file, or one with a password. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Extract its text first",
    b"BZh91AY": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"{\\rtf": "rich text. Save it as plain text",
    b"<?xml": "XML. Export it as CSV or JSON",
}


def read(source: ByteStream, context: ReadContext) -> Iterator[Text]:
    for magic, what in _UNREADABLE.items():
        if context.options.get("format") is None and source.head.startswith(magic):
            raise DataError(f"{source.name}: this is {what}.")
    yield Text(source, context.options.get("encoding"))


FORMAT = Format((), ByteStream, last_resort, read, is_container=True)
