"""A folder for each class, with a file for each text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..read.protocol import Format, ReadContext, Sureness
from ..read.streams import Folder
from ..read.text import Text
from ..rows import DataError, Row, quoted
from . import plain_text

_SPLIT = re.compile(r"(.*[-_ ])?(train(ing)?|test(ing)?|dev|val(id(ation)?)?)([-_ ]?(set|data))?")
_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
_DATA_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet", ".spacy", ".zip"}
_SAMPLED_FILES = 12


def _by_folder(folder: Folder) -> dict[PurePosixPath, list[PurePosixPath]]:
    """Group the files by innermost folder. A file further up, such as a README, is in no class."""
    found = defaultdict(list)
    for file in folder.files:
        found[file.parent].append(file)
    above = {parent for each in found for parent in each.parents}
    return {each: files for each, files in found.items() if each not in above and each.name}


def _is_prose(folder: Folder, file: PurePosixPath, context: ReadContext) -> bool:
    if _DATA_SUFFIXES.intersection(file.suffixes):
        return False
    try:
        with folder.open(file) as source:
            return (
                context.format_of(Text(source, context.options.get("encoding")))
                is plain_text.FORMAT
            )
    except DataError:
        return False


def sureness(folder: Folder, context: ReadContext) -> Sureness:
    """Take folders for classes only if labels are needed. Otherwise they may as well be months."""
    if context.annotation != "required":
        return Sureness.NO
    classes = _by_folder(folder)
    files = [file for some in classes.values() for file in some]
    names = {each.name for each in classes if not _SPLIT.fullmatch(each.name.lower())}
    if len(names) < 2 or len(files) == len(classes):
        return Sureness.NO
    sample = files[:: len(files) // _SAMPLED_FILES + 1]
    return Sureness.LIKELY.when(
        sum(_is_prose(folder, x, context) for x in sample) > len(sample) / 2
    )


def read(folder: Folder, context: ReadContext) -> Iterator[Row]:
    classes = _by_folder(folder)
    parents = sorted({each.parent for each in classes})
    # Classes may be nested, as in sport/golf and sport/rugby.
    shared = next(iter(parents), PurePosixPath())
    shared = next(x for x in (shared, *shared.parents) if all(p.is_relative_to(x) for p in parents))
    if any(_SPLIT.fullmatch(x.lower()) for each in parents for x in each.relative_to(shared).parts):
        raise DataError(
            f"{folder.name}: it holds the splits {quoted(list(map(str, parents)), 200)}, which "
            "must not be mixed. Name the folder of one."
        )
    context.say(folder.name, "a folder for each class, and a file for each text")
    for file in folder.files:
        if file.parent not in classes:
            context.skipped.add("in no class's folder", f"{folder.name}, file {file}")
            continue
        with folder.open(file) as source:
            row = Row(source.name, Text(source, context.options.get("encoding")).whole().strip())
        label = str(file.parent.relative_to(shared))
        if not context.annotated:
            row.other["label"] = label
        elif label.lower() not in _UNLABELLED:
            row.labels = [label]
        yield row


FORMAT = Format(("folders",), Folder, sureness, read)
