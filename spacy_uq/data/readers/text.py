"""From bytes to lines, in whichever encoding and line ending the file was saved with."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from ..limits import MAX_ROW
from ..rows import DataError, log
from .source import Source

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # begins as UTF-16's does
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
# What Western text hardly has, but other code pages show when they are read as Windows-1252.
_NOT_WESTERN = re.compile(
    r"[a-z][À-ÞŠŽŒŸ]|[a-zA-Z][¡-¬¯-³¶¸-º¼-¿ˆ˜‡†‰‹›ƒ‚„×÷][a-z]|[À-ÿ]{4}|[ÐÝÞðýþŽšžƒ‡ˆ˜‰Ÿ\ufffd]"
)


def _declared(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[:4096:2], head[1:4096:2]
    for encoding, low, high in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 10:
            return encoding
    return None


def _guess(block: bytes) -> str:
    """UTF-8 unless the block is plainly Windows-1252. Other code pages cannot be told apart."""
    as_utf8 = codecs.getincrementaldecoder("utf-8")("replace").decode(block)
    if "\ufffd" not in as_utf8 or not as_utf8.replace("\ufffd", "").isascii():
        return "utf-8"
    western = block.decode("cp1252", "replace")
    unusual = len(western) - len(western.encode("ascii", "ignore"))
    return "cp1252" if len(_NOT_WESTERN.findall(western)) <= unusual / 20 else "utf-8"


def _western(name: str, block: bytes) -> str:
    found = islice(re.finditer(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}", block), 5)
    words = list(dict.fromkeys(word[0].decode("cp1252", "replace") for word in found))
    return (
        f"{name}: not UTF-8, so read as Windows-1252, which gives {words}. If that is garbled, "
        "name the encoding with --encoding."
    )


class Text:
    """Can be read once. Every line ending becomes a newline; `head` is the start of the text."""

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self.name = source.name
        if encoding is not None:
            try:
                b"".decode(codecs.lookup(encoding).name), "".encode(encoding)
            except LookupError:
                raise DataError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from None
        encoding = encoding or _declared(source.head)
        start = source.head[:4096].decode(encoding or "latin-1", "replace")
        if len(_CONTROLS.findall(start)) > 1 + len(start) / 50:
            raise DataError(f"{self.name}: a binary file, in no format that can be read.")
        self._rest = self._decode(source, encoding)
        self._first = next(self._rest, "").lstrip("\ufeff")
        self.head = self._first.replace("\r", "")

    def _decode(self, source: Source, encoding: str | None) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(encoding or "ascii")()
        newlines, line = io.IncrementalNewlineDecoder(None, translate=False), 1
        for block in chain(source.blocks(), [b""]):
            if encoding is None and not block.isascii():
                encoding = _guess(block)
                decoder = codecs.getincrementaldecoder(encoding)()
                if encoding != "utf-8":
                    log.warning(_western(self.name, block))
            try:
                chunk = newlines.decode(decoder.decode(block, not block), not block)
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                line += before.count(b"\n") or before.count(b"\r")
                raise DataError(
                    f"{self.name}, line {line}: not valid {encoding}. Save the file as UTF-8, or "
                    "name its encoding with --encoding (such as cp1252, cp1251 or mac-roman)."
                ) from None
            chunk = re.sub("\r(?!\n)", "\n", chunk.replace("\r\r\n", "\r\n"))
            line += chunk.count("\n")
            yield chunk

    def chunks(self) -> Iterator[str]:
        return (chunk.replace("\r", "") for chunk in chain([self._first], self._rest))

    def lines(self, *, keep_returns: bool = False) -> Iterator[tuple[int, str]]:
        """Numbered from 1, without their endings. Offsets into a cell count Windows's returns."""
        number, unfinished = 0, ""
        for chunk in chain([self._first], self._rest) if keep_returns else self.chunks():
            *finished, unfinished = (unfinished + chunk).split("\n")
            for line in finished:
                number += 1
                yield number, line.removeprefix("\ufeff")  # files that were joined keep their marks
            if len(unfinished) > MAX_ROW:
                raise row_too_long(f"{self.name}, line {number + 1}")
        if unfinished.strip("\x1a"):  # DOS's end of file
            yield number + 1, unfinished


def row_too_long(place: str) -> DataError:
    return DataError(f"{place}: the row is over the limit of {MAX_ROW:,} characters.")
