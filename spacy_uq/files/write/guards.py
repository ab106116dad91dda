"""What an output may never harm, even with --force: an input, a model, and a user's own files."""

import json
import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

_COMMON_PARTS = {"meta.json", "config.cfg", "tokenizer", "vocab"}


def is_pipeline(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("meta.json", "config.cfg"))


def _parts_of(pipeline: Path) -> set[str]:
    """Return the names in a pipeline's folder that spaCy loads."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        meta = json.loads((pipeline / "meta.json").read_bytes())
        return _COMMON_PARTS.union(meta.get("components", ()), meta.get("pipeline", ()))
    return _COMMON_PARTS


def _is_open_as(stream: IO[Any], paths: Iterable[Path]) -> bool:
    """Whether the shell has redirected the stream to or from one of the files."""
    with suppress(OSError, ValueError, AttributeError):
        opened = os.fstat(stream.fileno())
        files = filter(Path.is_file, paths) if stat.S_ISREG(opened.st_mode) else ()
        return any(os.path.samestat(opened, path.stat()) for path in files)
    return False


def refuse_over_input(name: str | Path, path: Path, source: str | Path) -> None:
    if str(source) in ("-", "/dev/stdin"):
        if _is_open_as(sys.stdin, path.rglob("*") if path.is_dir() else [path]):
            raise ValueError(f"Writing {name} would destroy standard input's file. Name another.")
        return
    origin = Path(source).resolve()
    if path.exists() and (origin.is_relative_to(path) or path.is_relative_to(origin)):
        raise ValueError(f"Writing {name} would destroy the input {source}. Name another.")
    if origin.is_dir() and path.is_relative_to(origin):
        raise ValueError(
            f"{name} is inside the input {source}, so the next run would read it as data. Name a "
            "place outside."
        )


def refuse_printing_into(source: str | Path) -> None:
    origin = Path(source)
    if str(source) != "-" and _is_open_as(
        sys.stdout, origin.rglob("*") if origin.is_dir() else [origin]
    ):
        raise ValueError(f"Standard output goes into the input {source}. Send it elsewhere.")


def refuse_inside_pipeline(name: str | Path, path: Path) -> None:
    """Refuse to write among the parts of any pipeline, even one that this command does not load."""
    for folder in filter(is_pipeline, path.parents):
        if path.relative_to(folder).parts[0] in _parts_of(folder):
            raise ValueError(f"Writing {name} would damage the pipeline in {folder}. Name another.")


def refuse_over_model(name: str | Path, path: Path, model: object) -> None:
    """Refuse to overwrite `model`: a loaded pipeline, a name, or a model's or config's path."""
    given = model if isinstance(model, str | Path) else getattr(model, "path", None)
    if given is None or not os.path.exists(given := str(given).removeprefix("hf:")):
        return
    origin = Path(given).resolve()
    is_its_file = path.is_relative_to(origin) and path.exists() and not is_pipeline(origin)
    if path == origin or is_its_file:
        raise ValueError(
            f"Writing {name} would destroy {given}, which this command reads. Name another."
        )


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(source, target)


def carry_over(old: Path, new: Path, superseded: Collection[str]) -> list[str]:
    """Copy the user's own files from the old pipeline's folder to the new one.

    Returns their names.
    """
    ours = {*_parts_of(old), *superseded, *os.listdir(new)}
    kept = sorted(set(os.listdir(old)) - ours)
    for name in kept:
        if (old / name).is_symlink():
            (new / name).symlink_to(os.readlink(old / name))
        elif (old / name).is_dir():
            shutil.copytree(old / name, new / name, symlinks=True, copy_function=_link_or_copy)
        else:
            _link_or_copy(str(old / name), str(new / name))
    return kept
