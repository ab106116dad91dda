"""The names that Hugging Face datasets keep for labels and tags that are stored as numbers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..limits import MAX_ROW
from ..rows import DataError, quoted

INFO_FILE = "dataset_info.json"
# The library marks an unlabelled row with -1, and a masked token with -100.
UNLABELLED = ("-1", "-100")


def _names(feature: Any) -> list[str] | None:
    if isinstance(feature, list) and feature:
        return _names(feature[0])
    if not isinstance(feature, dict):
        return None
    names = feature.get("names")
    return list(map(str, names)) if isinstance(names, list) else _names(feature.get("feature"))


def names_in(info: bytes) -> dict[str, list[str]]:
    """Read each column's label names from a schema's metadata or a dataset's description."""
    with suppress(ValueError, AttributeError, KeyError, TypeError, RecursionError):
        parsed = json.loads(info)
        features = parsed.get("info", parsed)["features"]
        return {column: names for column, x in features.items() if (names := _names(x))}
    return {}


def names_beside(path: Path | None) -> dict[str, list[str]]:
    info = path and path.with_name(INFO_FILE)
    if not info or not info.is_file() or info.stat().st_size > MAX_ROW:
        return {}
    return names_in(info.read_bytes())


def is_number(value: str) -> bool:
    return len(value) < 10 and value.removeprefix("-").removesuffix(".0").isdecimal()


def name_of(value: str, names: Sequence[str], place: str) -> str:
    """Return the name of a numbered label, or "" if it is unlabelled. A name stays as it is."""
    if not is_number(value := value.strip()):
        return value
    if (value := value.removesuffix(".0")) in UNLABELLED:
        return ""
    if not 0 <= int(value) < len(names):
        raise DataError(
            f"{place}: the label {value} has no name, as {quoted(list(names), 200)} stand for 0 "
            f"to {len(names) - 1}."
        )
    return names[int(value)]
