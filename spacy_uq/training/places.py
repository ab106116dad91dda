"""The places of the training rows, in a form that a saved pipeline may hold."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from ..files.rows import Row

_NUMBERED = re.compile(
    r"(.+?)(, (?:sheet .+, row|intent .+, text|row|line|item|example|Doc) \d+(?: \(line \d+\))?)"
)


def places_to_save(rows: Sequence[Row]) -> dict[str, str]:
    """Give the place of each text's first row, such as `tickets.csv, row 12`.

    Folders are left out where they can be, since they may name the user. A file that is a single
    text may be named after that text, so it is given by its number in its folder instead.
    """
    parts: list[tuple[str, str]] = []
    files_seen: Counter[str] = Counter()
    for row in rows:
        if match := _NUMBERED.fullmatch(row.place):
            parts.append((os.path.abspath(match[1]), match[2]))
        else:
            folder = os.path.dirname(os.path.abspath(row.place))
            files_seen[folder] += 1
            parts.append((folder, f", text {files_seen[folder]}"))
    names = _shortest_names({path for path, _ in parts})
    places: dict[str, str] = {}
    for row, (path, within) in zip(rows, parts, strict=True):
        places.setdefault(row.text, names[path] + within)
    return places


def _shortest_names(paths: set[str]) -> dict[str, str]:
    """Name each path by as few of its last parts as tell them all apart."""
    depth = 1
    while True:
        names = {path: "/".join(PurePath(path).parts[-depth:]) for path in paths}
        if len(set(names.values())) == len(paths):
            return names
        depth += 1
