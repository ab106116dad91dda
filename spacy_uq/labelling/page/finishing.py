"""Writing the inbox with the finished model's answers."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spacy.language import Language

from ...core.batching import batched
from ...files.read.served import own_columns, with_marks
from ...files.write.output import Output
from ...files.write.records import write_records
from ...pipeline.annotation.export import results
from .desk import Desk, Snapshot
from .entries import SKIP
from .folder import WorkFolder

_FORMS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_CHARACTERS_A_BATCH = 30_000


def answers_path(folder: WorkFolder, inbox: str | Path) -> Path:
    """The answers take the inbox's form if that is a usual one, and are otherwise a CSV file."""
    suffix = Path(inbox).suffix.lower()
    return folder.path / f"answers{suffix if suffix in _FORMS else '.csv'}"


def write_answers(
    nlp: Language, desk: Desk, now: Snapshot, path: Path, on_progress: Callable[[int], None]
) -> None:
    """Write what `predict` would, with the user's own answer to each text under `given`."""
    given = {
        entry.text: entry.answer[0] if desk.task == "textcat" else entry.answer
        for entry in now.entries.values()
        if entry.answer != SKIP
    }

    def records() -> Iterator[dict[str, Any]]:
        number = 0
        for rows in batched(desk.all_rows, lambda row: len(row.text), _CHARACTERS_A_BATCH):
            on_progress(number)
            for row, result in zip(rows, results(nlp, [row.text for row in rows]), strict=True):
                number += 1
                own = {"given": given.get(row.text), "input": own_columns(row)}
                yield with_marks(number, result) | own

    write_records(records(), Output(path, force=True, source=()))
