"""Keeping measurements and encodings on disk, so that an interrupted run carries on."""

import functools
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from spacy_uq.core.copies import reusing_outlines
from spacy_uq.files.write.output import Output
from spacy_uq.models.few_shot.encodings import reusing
from spacy_uq.models.pretrained.checkpoint import Checkpoint

from ..runs import Workspace, kept, write_whole

_load_once = functools.lru_cache(maxsize=1)(Checkpoint.load)


def folder_of(workspace: Workspace) -> Path:
    (folder := workspace.models / "results").mkdir(parents=True, exist_ok=True)
    return folder


def kept_result(measure: Callable[..., Any]) -> Callable[..., Any]:
    """Run `measure(workspace, *arguments)` once, and from then on read its result from a file."""
    section = measure.__module__.rpartition(".")[2]

    @functools.wraps(measure)
    def result(workspace: Workspace, *arguments: str | int) -> Any:
        name = "-".join(map(str, (measure.__name__, *arguments)))

        def compute() -> Any:
            started = time.process_time()
            found = measure(workspace, *arguments)
            print(f"{section}: {name} took {time.process_time() - started:.1f} s", file=sys.stderr)
            return found

        return kept(folder_of(workspace) / section / f"{name}.json", compute)

    return result


def jsonl_file(workspace: Workspace, name: str, rows: Iterable[Mapping[str, Any]]) -> Path:
    path = folder_of(workspace) / f"{name}.jsonl"
    write_whole(path, "".join(f"{json.dumps(row)}\n" for row in rows))
    return path


@contextmanager
def encoding_once(workspace: Workspace, corpus: str) -> Iterator[None]:
    """Keep what a frozen encoder makes of each text, which is the same in every draw.

    Never take a timing within this block.
    """
    path = folder_of(workspace) / f"encodings-{corpus}.pt"
    saved = torch.load(path, weights_only=True) if path.exists() else {}
    states = {bytes.fromhex(key): tensor for key, tensor in saved.items()}
    try:
        with (
            reusing(states),
            reusing_outlines({}),
            mock.patch.object(Checkpoint, "load", _load_once),
        ):
            yield
    finally:
        if len(states) > len(saved):
            with Output(path, force=True, source="-").file("wb") as stream:
                torch.save({key.hex(): tensor for key, tensor in states.items()}, stream)
