"""The saved format's version, and errors that name the file that cannot be read."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import srsly

from ...core.saving import FORMAT_VERSION

_OPTIONAL = ("cfg", "vocab", "model", "calibration")  # what `exclude` can leave out
Parsed = TypeVar("Parsed")


class Parts(NamedTuple):
    """A saved component, on disk or in bytes."""

    read: Callable[[str], bytes]
    describe: Callable[[str], object]
    folder: Path | None = None
    excluded: Collection[str] = ()  # on saving or on loading

    def restore(self, part: str, parse: Callable[[bytes], object]) -> None:
        if part not in self.excluded:
            self.load(part, parse)

    def load(self, part: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        try:
            return parse(self.read(part))
        except FileNotFoundError as error:
            raise ValueError(
                f"Cannot load {self.describe(part)}: there is no such file. If the component was "
                f'saved with exclude=["{part}"], load it with the same.'
            ) from error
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


def disk_parts(folder: Path, exclude: Collection[str]) -> Parts:
    return Parts(lambda part: (folder / part).read_bytes(), folder.joinpath, folder, exclude)


def bytes_parts(data: bytes, component: str, exclude: Collection[str]) -> Parts:
    """Bytes that are cut off do not parse, so a part that is absent was excluded."""
    whole = Parts(lambda _: data, lambda _: f"the bytes of {component}")
    parts = whole.load("", lambda content: dict(srsly.msgpack_loads(content)))
    excluded = {*exclude, *(part for part in _OPTIONAL if part not in parts)}
    return Parts(parts.__getitem__, lambda part: f"the {part} of {component}", None, excluded)
