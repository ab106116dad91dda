"""BRAT's standoff files: a .txt for each text, and its entities in the .ann beside it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..read.offsets import Mark, Marked, place_entities
from ..read.protocol import Format, ReadContext, Sureness
from ..read.streams import ByteStream, Folder
from ..read.text import Text
from ..rows import DataError, Row, counted, log, quoted

_ENTITY = re.compile(r"T\S+\s+(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\s(.*))?")
# These lines are relations, attributes, events, links and notes.
_OTHER = re.compile(r"[RAMEN#*]\S*\s")


def _pair_of(source: ByteStream, context: ReadContext) -> Folder | None:
    """Find the .txt and .ann pair of a file that was named alone."""
    path = source.path
    if path is None or path.suffix not in (".ann", ".txt" if context.annotated else ""):
        return None
    pair = [path.with_suffix(".ann"), path.with_suffix(".txt")]
    is_whole = all(file.is_file() for file in pair)
    return Folder.on_disk(path.parent, pair, bounded=source.bounded) if is_whole else None


def sureness(given: Folder | ByteStream, context: ReadContext) -> Sureness:
    if isinstance(given, ByteStream):
        return Sureness.CERTAIN.when(_pair_of(given, context))
    annotated = (file.with_suffix(".txt") for file in given.files if file.suffix == ".ann")
    return Sureness.CERTAIN.when(any(file in given.openers for file in annotated))


def _marks(row: Row, annotation: Text, divided: list[str]) -> Iterator[Mark]:
    for number, line in annotation.lines():
        place = f"{annotation.name}, line {number}"
        if not line.strip() or _OTHER.match(line):
            continue
        if not (match := _ENTITY.fullmatch(line)):
            raise DataError(f"{place}: expected an entity such as T1 PER 0 3: {quoted(line)}.")
        label, shown = match[1], match[3]
        edges = list(map(int, re.split("[ ;]", match[2])))
        # BRAT itself divides an entity at a line break.
        if not any(row.text[a:b].strip() for a, b in zip(edges[1::2], edges[2::2], strict=False)):
            yield Mark(edges[0], edges[-1], label, shown if shown and shown.strip() else None)
        else:
            divided.append(place)
            yield from (Mark(a, b, label) for a, b in zip(edges[::2], edges[1::2], strict=True))


def _row(folder: Folder, file: PurePosixPath, context: ReadContext) -> Row:
    with folder.open(file) as source:
        return Row(
            source.name, Text(source, context.options.get("encoding")).whole(keep_returns=True)
        )


def read(given: Folder | ByteStream, context: ReadContext) -> Iterator[Row]:
    if (folder := given if isinstance(given, Folder) else _pair_of(given, context)) is None:
        raise DataError(f"{given.name}: BRAT needs a .txt file and a .ann file of the same name.")
    context.say(given.name, "BRAT, a text for each .txt file")
    texts = [file for file in folder.files if file.suffix == ".txt"]
    if not context.annotated:
        yield from (_row(folder, file, context) for file in texts)
        return
    for file in folder.files:
        if file.suffix == ".ann" and file.with_suffix(".txt") not in folder.openers:
            raise DataError(f"{folder.name}: {file} has no .txt file of the same name.")
    rows, divided = [_row(folder, file, context) for file in texts], list[str]()
    marked: list[Marked] = []
    for file, row in zip(texts, rows, strict=True):
        if file.with_suffix(".ann") in folder.openers:
            with folder.open(file.with_suffix(".ann")) as source:
                annotation = Text(source, context.options.get("encoding"))
                marked.append((row, list(_marks(row, annotation, divided))))
    place_entities(given.name, marked)
    if divided:
        log.warning(
            f"Found {counted(len(divided), 'span')} in several pieces (first: {divided[0]}). Each "
            "piece is read as an entity."
        )
    yield from rows


FORMAT = Format(("brat",), (Folder, ByteStream), sureness, read)
