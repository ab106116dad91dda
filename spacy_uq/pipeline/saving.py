"""The saved format's version, and errors that name the file that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

FORMAT_VERSION = 1


@contextmanager
def reading(source: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # msgpack, JSON, torch and thinc each raise their own kinds
        raise ValueError(
            f"Cannot load {source}: {str(error) or type(error).__name__}. The file may be cut off "
            "or damaged, or the config may not be the one that it was trained with."
        ) from error


def check_version(cfg: dict[str, Any], source: object) -> None:
    version = cfg.get("format_version")
    if not isinstance(version, int):
        raise ValueError(
            f"Cannot load {source}: it has no format version; spacy-uq did not save it."
        )
    if version > FORMAT_VERSION:
        raise ValueError(
            f"Cannot load {source}: its format version is {version}, and this spacy-uq reads up "
            f"to {FORMAT_VERSION}. Upgrade spacy-uq."
        )
