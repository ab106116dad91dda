"""Reading a saved component's files, with errors that name the file that cannot be read."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import srsly

from ...core.saving import FORMAT_VERSION

_OPTIONAL = ("cfg", "vocab", "model", "calibration")  # `exclude` can leave these out.
Parsed = TypeVar("Parsed")


class Parts(NamedTuple):
    """A saved component, on disk or in bytes."""

    read: Callable[[str], bytes]
    describe: Callable[[str], object]
    folder: Path | None = None
    excluded: Collection[str] = ()  # These parts were left out on saving, or are to be on loading.

    def restore(self, part: str, parse: Callable[[bytes], object]) -> None:
        """Pass the part's bytes to `parse`, unless the part is excluded."""
        if part not in self.excluded:
            self.load(part, parse)

    def load(self, part: str, parse: Callable[[bytes], Parsed]) -> Parsed:
        """Parse the part's bytes, and name the file in any error."""
        try:
            return parse(self.read(part))
        except FileNotFoundError as error:
            raise ValueError(
                f"Cannot load {self.describe(part)}: there is no such file. If the component was "
                f'saved with exclude=["{part}"], load it with the same.'
            ) from error
        except Exception as error:  # msgpack, JSON, torch and thinc each raise their own errors.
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
    """Split a component's bytes into its parts.

    Bytes that were cut off do not parse at all, so a missing part must have been excluded.
    """
    whole = Parts(lambda _: data, lambda _: f"the bytes of {component}")
    parts = whole.load("", lambda content: dict(srsly.msgpack_loads(content)))
    excluded = {*exclude, *(part for part in _OPTIONAL if part not in parts)}
    return Parts(parts.__getitem__, lambda part: f"the {part} of {component}", None, excluded)
