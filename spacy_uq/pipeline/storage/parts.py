"""The saved format's version, and errors that name the file that cannot be read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import srsly

FORMAT_VERSION = 2
Parsed = TypeVar("Parsed")


class Parts(NamedTuple):
    """A saved component, on disk or in bytes."""

    read: Callable[[str], bytes]
    describe: Callable[[str], object]
    folder: Path | None = None

    def load(self, part: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        try:
            return parse(self.read(part))
        except Exception as error:  # msgpack, JSON, torch and thinc each raise their own kinds
            raise ValueError(
                f"Cannot load {self.describe(part)}: {str(error) or type(error).__name__}. The "
                "file may be cut off or damaged, or the config may not be the one that trained it."
            ) from error

    def cfg(self) -> dict[str, Any]:
        cfg = self.load("cfg", lambda data: dict(srsly.json_loads(data)))
        self.check_version(cfg, "cfg")
        return cfg

    def check_version(self, saved: dict[str, Any], part: str) -> None:
        version, source = saved.get("format_version"), self.describe(part)
        if not isinstance(version, int):
            raise ValueError(f"Cannot load {source}: it has no format version of spacy-uq's.")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"Cannot load {source}: its format version is {version}, and this spacy-uq reads "
                f"up to {FORMAT_VERSION}. Upgrade spacy-uq."
            )


def disk_parts(folder: Path) -> Parts:
    return Parts(lambda part: (folder / part).read_bytes(), folder.joinpath, folder)


def bytes_parts(data: bytes, component: str) -> Parts:
    whole = Parts(lambda _: data, lambda _: f"the bytes of {component}")
    parts = whole.load("", lambda content: dict(srsly.msgpack_loads(content)))
    return Parts(parts.__getitem__, lambda part: f"the {part} of {component}")
