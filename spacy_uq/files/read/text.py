"""From bytes to lines, in whichever encoding and line ending the file was saved with."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

import charset_normalizer

from ...core.quoting import DATA_IS_SECRET
from ..limits import MAX_ROW, row_too_long
from ..rows import DataError, log
from .streams import ByteStream

# By preference, where several fit. The last three have no mark, and fit almost any bytes.
_ENCODINGS = {"ascii": 0, "utf_8": 0, "utf_16": 0, "utf_32": 0}
_ENCODINGS |= {"cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
_MOST_MESS = 2.5  # the library's own 0.2 is for prose, and rejects tables of tags or numbers
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
_FIRST_LINES = 5000
_ADVICE = "name its encoding with --encoding (such as cp1252, cp1251 or mac-roman)"


def _encoding_of(name: str, block: bytes) -> str:
    matches = charset_normalizer.from_bytes(
        block, cp_isolation=list(_ENCODINGS), threshold=_MOST_MESS, preemptive_behaviour=False
    )
    if not matches:
        raise DataError(f"{name}: a binary file, in no format that can be read. If not, {_ADVICE}.")
    best = min(matches, key=lambda match: _ENCODINGS[match.encoding])
    if _ENCODINGS[best.encoding]:
        found = islice(re.finditer(r"\w{0,20}[^\0-\x7f]\S{0,20}", str(best)), 5)
        words = list(dict.fromkeys(word[0] for word in found))
        result = "" if DATA_IS_SECRET.get() else f", which gives {words}"
        log.warning(
            f"{name}: not UTF-8, so read as {best.encoding}{result}. If that is garbled, {_ADVICE}."
        )
    return best.encoding


class Text:
    """Can be read once. Every line ending becomes a newline; `head` is the start of the text."""

    def __init__(self, source: ByteStream, encoding: str | None = None) -> None:
        self.name, self.path = source.name, source.path
        if encoding is not None:
            try:
                b"".decode(codecs.lookup(encoding).name), "".encode(encoding)
            except LookupError:
                raise DataError(f"{encoding!r} is not an encoding. Try utf-8 or cp1252.") from None
        self._rest = self._decode(source, encoding)
        self._first = next(self._rest, "").lstrip("\ufeff")
        self.head = self._first.replace("\r", "")
        if len(_CONTROLS.findall(start := self.head[:4096])) > 1 + len(start) / 50:
            raise DataError(f"{self.name}: a binary file, in no format that can be read.")

    def _decode(self, source: ByteStream, named: str | None) -> Iterator[str]:
        encoding = named or "ascii"
        decoder = codecs.getincrementaldecoder(encoding)()
        newlines, line = io.IncrementalNewlineDecoder(None, translate=False), 1
        for block in chain(source.blocks(), [b""]):
            if block and not named and encoding == "ascii":  # which says nothing of later blocks
                encoding = _encoding_of(self.name, block)
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                chunk = newlines.decode(decoder.decode(block, not block), not block)
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                line += before.count(b"\n") or before.count(b"\r")
                raise DataError(
                    f"{self.name}, line {line}: not valid {encoding.replace('_', '-')}. Save the "
                    f"file as UTF-8, or {_ADVICE}."
                ) from None
            if "\r" in chunk:
                chunk = re.sub("\r(?!\n)", "\n", chunk.replace("\r\r\n", "\r\n"))
            line += chunk.count("\n")
            yield chunk

    @cached_property
    def first_lines(self) -> list[str]:
        return self.head.split("\n", _FIRST_LINES)[:_FIRST_LINES]

    def first_filled(self, count: int) -> list[str]:
        return list(islice(filter(str.strip, self.first_lines), count))

    def chunks(self) -> Iterator[str]:
        return (chunk.replace("\r", "") for chunk in chain([self._first], self._rest))

    def whole(self, *, keep_returns: bool = False) -> str:
        """For a format that is parsed in one piece, which then counts as one row."""
        parts, size = [], 0
        for chunk in chain([self._first], self._rest) if keep_returns else self.chunks():
            parts.append(chunk)
            if (size := size + len(chunk)) > MAX_ROW:
                raise DataError(f"{self.name}: over this format's limit of {MAX_ROW:,} characters.")
        return "".join(parts).removesuffix("\x1a")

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
