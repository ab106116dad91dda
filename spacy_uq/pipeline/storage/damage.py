"""Finding the damaged file when spaCy cannot load a pipeline. spaCy's errors do not name it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import srsly
from thinc.api import Config


def _config(path: Path) -> None:
    if not {"nlp", "components"} <= Config().from_disk(path, interpolate=False).keys():
        raise ValueError("it has no [nlp] or no [components] section")


def _meta(path: Path) -> None:
    if not {"lang", "name", "version"} <= json.loads(path.read_bytes()).keys():
        raise ValueError("it is not a pipeline's description")


def _json(path: Path) -> None:
    json.loads(path.read_bytes())


def _msgpack(path: Path) -> None:
    srsly.msgpack_loads(path.read_bytes())


_PARSERS: dict[str, Callable[[Path], Any]] = {
    "config.cfg": _config,
    "meta.json": _meta,
    **dict.fromkeys(("cfg", "strings.json", "vectors.cfg"), _json),
    **dict.fromkeys(
        ("tokenizer", "model", "moves", "patterns", "key2row", "lookups.bin"), _msgpack
    ),
    "vectors": lambda path: np.load(path, mmap_mode="r"),
}


def _first_damaged(folder: Path) -> tuple[Path, Exception] | None:
    for path in sorted(folder.rglob("*"), key=lambda path: (len(path.parts), path)):
        try:
            if path.is_file() and path.name in _PARSERS:
                _PARSERS[path.name](path)
        except Exception as error:  # Each parser raises its own kinds of error.
            return path, error
    return None


@contextmanager
def naming_damage(folder: Path) -> Iterator[None]:
    """Turn a failure to load the pipeline in `folder` into an error that names the bad file."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        if str(error).startswith("Cannot load "):  # Our own components have already named the file.
            raise
        if isinstance(error, FileNotFoundError) and error.filename:
            raise FileNotFoundError(f"Cannot load {folder}: {error.filename} is missing.") from None
        if found := _first_damaged(folder):
            path, cause = found
            detail = " ".join(str(cause).split())[:200] or type(cause).__name__
            raise ValueError(
                f"Cannot load {path}: {detail.rstrip('.')}. The file is cut off or damaged."
            ) from error
        kind = OSError if isinstance(error, OSError) else ValueError
        raise kind(f"Cannot load {folder}: {str(error).strip() or repr(error)}") from error
