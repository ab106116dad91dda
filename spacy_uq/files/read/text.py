"""From bytes to lines, in whichever encoding and line ending the file was saved with."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from ..limits import MAX_ROW, row_too_long
from ..rows import DataError, log, quoted
from .streams import ByteStream

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
_FIRST_LINES = 5000
_ADVICE = "name its encoding with --encoding (such as cp1252, cp1251 or mac-roman)"


def _encoding_of(name: str, block: bytes) -> str:
    """Name the Unicode encoding that the bytes are in, or else Windows-1252, with a warning."""
    if (encoding := json.detect_encoding(block)) != "utf-8":
        return encoding
    try:
        return "ascii" if block.decode().isascii() else encoding
    except UnicodeDecodeError:
        found = re.finditer(r"\w{0,20}[^\0-\x7f]\S{0,20}", block.decode("cp1252", "replace"))
    words = list(dict.fromkeys(word[0] for word in islice(found, 5)))
    log.warning(
        f"{name}: not UTF-8, so read as cp1252, which gives {quoted(words, 250)}. If that is "
        f"garbled, {_ADVICE}."
    )
    return "cp1252"


class Text:
    """A file's decoded text, which can be read once.

    Every line ending becomes a newline. `head` is the start of the text, for telling its format.
    """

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
            # A start that is all ASCII does not show the encoding of the rest.
            if block and not named and encoding == "ascii":
                encoding = _encoding_of(self.name, block)
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                chunk = newlines.decode(decoder.decode(block, not block), not block)
            except UnicodeError as error:
                before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                line += before.count(b"\n") or before.count(b"\r")
                raise DataError(
                    f"{self.name}, line {line}: not valid {encoding}. Unless it is a binary file, "
                    f"save it as UTF-8, or {_ADVICE}."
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
        """Return all of the text, for a format that is parsed in one piece. A row's limit holds."""
        parts, size = [], 0
        for chunk in chain([self._first], self._rest) if keep_returns else self.chunks():
            parts.append(chunk)
            if (size := size + len(chunk)) > MAX_ROW:
                raise DataError(f"{self.name}: over this format's limit of {MAX_ROW:,} characters.")
        return "".join(parts).removesuffix("\x1a")

    def lines(self, *, keep_returns: bool = False) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, from 1, and without its ending.

        With `keep_returns`, Windows's carriage returns stay, since offsets into a cell count them.
        """
        number, unfinished = 0, ""
        for chunk in chain([self._first], self._rest) if keep_returns else self.chunks():
            *finished, unfinished = (unfinished + chunk).split("\n")
            for line in finished:
                number += 1
                # Files that were joined each keep their byte-order mark.
                yield number, line.removeprefix("\ufeff")
            if len(unfinished) > MAX_ROW:
                raise row_too_long(f"{self.name}, line {number + 1}")
        if unfinished.strip("\x1a"):  # DOS ends a file with this character.
            yield number + 1, unfinished
