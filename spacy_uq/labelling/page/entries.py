"""A text with the answer that the user gave, as the page, `labels.jsonl` and training see it."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

from ...core.evidence import LEFT_BLANK
from ...files.labelled.dataset import Dataset
from ...files.limits import MAX_LABEL_NAME
from ...files.read.columns import DRAW, DRAWN, PICKED, RANDOM, SKIPPED, WATCHED
from ...files.reviewed.draws import Draw, draw_of, gaps_in
from ...files.rows import Entity, Row, quoted
from ...files.write.records import json_line
from ...training.labelled_files import TrainingData, as_mistake

PageTask = Literal["textcat", "textcat_multilabel", "ner"]
# A list of labels or, for entities, of [start, end, label]. It may also be SKIP. None means that
# the text is still waiting.
Answer = Any
SKIP = "skip"
LABELS_FILE = "labels.jsonl"
_COLUMNS = {"textcat": "label", "textcat_multilabel": "labels", "ner": "spans"}


@dataclass(frozen=True)
class Entry:
    task: PageTask
    text: str
    answer: Answer = None
    draw: Draw | None = None  # None unless the text was drawn at random.
    other: Mapping[str, Any] = field(default_factory=dict)  # Such as its place and its customer.

    @classmethod
    def of_row(cls, task: PageTask, row: Row, draw: Draw | None = None) -> "Entry":
        """Make an entry that waits for its answer."""
        customer = {} if row.customer is None else {"customer": row.customer}
        return cls(task, row.text, None, draw, {"place": row.place, **customer})

    @classmethod
    def of_record(cls, task: PageTask, record: Mapping[str, Any]) -> "Entry":
        """Read what `line` wrote. Raises ValueError, KeyError or TypeError for anything else."""
        other = dict(record)
        text, given = other.pop("text"), other.pop(_COLUMNS[task])
        if not isinstance(text, str) or not text.strip():
            raise ValueError("it has no text")
        if given is None:
            answer: Answer = SKIP
        elif task == "ner":
            answer = [[span["start"], span["end"], span["label"]] for span in given]
        else:
            answer = [given] if task == "textcat" else given
        draw = draw_of(Row("its draw", text, other=other))
        for name in (DRAWN, DRAW, WATCHED, SKIPPED):
            other.pop(name, None)
        return cls(task, text, None, draw, other).answered(answer)

    def answered(self, answer: Answer, known: Collection[str] | None = None) -> "Entry":
        """Return a copy with this answer. Raises ValueError if the answer cannot be this text's."""
        if answer is None or answer == SKIP:
            return replace(self, answer=answer)
        is_valid = isinstance(answer, list) and (
            _are_spans(answer, self.text)
            if self.task == "ner"
            else _are_labels(answer) and (len(answer) == 1 or self.task != "textcat")
        )
        if not is_valid:
            raise ValueError(
                f"{quoted(answer)} is not a valid answer to this text, for the task {self.task}."
            )
        entry = replace(self, answer=sorted(answer))
        if unknown := [x for x in entry.labels if known is not None and x not in known]:
            raise ValueError(f"There is no label {quoted(unknown[0])}. Was it renamed?")
        return entry

    @property
    def labels(self) -> list[str]:
        if not isinstance(self.answer, list):
            return []
        return [label for *_, label in self.answer] if self.task == "ner" else self.answer

    def renamed(self, old: str, new: str) -> "Entry":
        if old not in self.labels:
            return self
        labels = [new if label == old else label for label in self.labels]
        if self.task != "ner":
            return self.answered(list(set(labels)))
        return self.answered([[*span[:2], x] for span, x in zip(self.answer, labels, strict=True)])

    @property
    def _marks(self) -> dict[str, Any]:
        """The columns that tell `train` how the row was chosen."""
        drawn = {DRAWN: RANDOM, DRAW: str(self.draw)} if self.draw else {DRAWN: PICKED}
        return drawn | {WATCHED: True} | ({SKIPPED: True} if self.answer == SKIP else {})

    @cached_property
    def line(self) -> str:
        """The entry as a line of `labels.jsonl`."""
        given = self.answer
        if given == SKIP:
            given = None
        elif self.task == "textcat":
            (given,) = given
        elif self.task == "ner":
            given = [
                {"start": start, "end": end, "label": label, "text": self.text[start:end]}
                for start, end, label in given
            ]
        return json_line(
            {"text": self.text, _COLUMNS[self.task]: given, **self._marks, **self.other}
        )

    def row(self, place: str) -> Row:
        row = Row(place, self.text, other=self._marks, customer=self.other.get("customer"))
        if self.answer != SKIP and self.task == "ner":
            row.entities = [Entity(*span) for span in self.answer]
        elif self.answer != SKIP:
            row.labels = list(self.answer)
        return row


def _are_labels(values: list[Any]) -> bool:
    return all(isinstance(x, str) and x for x in values) and len(set(values)) == len(values)


def _are_spans(spans: list[Any], text: str) -> bool:
    if not all(isinstance(x, list) and list(map(type, x)) == [int, int, str] for x in spans):
        return False
    are_apart = all(first[1] <= second[0] for first, second in pairwise(sorted(spans)))
    return are_apart and all(0 <= start < end <= len(text) and x for start, end, x in spans)


def label_name(typed: str) -> str:
    """Tidy a new label's name. Raises ValueError if `train` would not read it back unchanged."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not 0 < len(name) <= MAX_LABEL_NAME:
        raise ValueError(f"A label's name has 1 to {MAX_LABEL_NAME} characters.")
    has_controls = any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if has_controls or name[0] in "[{" or name == LEFT_BLANK:
        raise ValueError(f"{quoted(name)} cannot be a label's name. Use ordinary words.")
    return name


def keys_by_place(entries: Mapping[int, Entry]) -> dict[str, int]:
    return {f"{LABELS_FILE}, line {number}": key for number, key in enumerate(entries, start=1)}


def training_data(
    task: PageTask, entries: Mapping[int, Entry], labels: Mapping[str, str], inbox: str
) -> TrainingData:
    """Divide the entries as `train` divides the rows of their file.

    The promise is for the inbox with the name `inbox`, so rows that were drawn from another one
    only train the model.
    """
    rows = {key: entries[key].row(place) for place, key in keys_by_place(entries).items()}
    draws = sorted((x.draw, key) for key, x in entries.items() if x.draw and x.draw.inbox == inbox)
    gaps = gaps_in([[rows[key] for _, key in draws]], task, takes_skips=True)
    labelled = {key: row for key, row in rows.items() if entries[key].answer != SKIP}
    stranded = {row.place for row in gaps.stranded}
    sampled = [labelled.pop(x) for _, x in draws if x in labelled and rows[x].place not in stranded]
    data = Dataset(LABELS_FILE, task, sampled, sorted(labels))
    return TrainingData(
        data,
        data.subset(labelled.values()),
        descriptions=labels,
        warnings=_in_the_page(gaps.skipped, gaps.stranded),
        skipped=[as_mistake(row) for row in gaps.skipped],
    )


def _in_the_page(skipped: Sequence[Row], stranded: Sequence[Row]) -> list[str]:
    """Say what became of these random rows. `train`'s own warnings speak of files."""
    warnings = []
    if skipped:
        warnings.append(f"Skipped random rows count as mistakes. There are {len(skipped):,}.")
    if stranded:
        warnings.append(
            f"A random row was undone. Until it has a label again, the {len(stranded):,} after it "
            "only train the model."
        )
    return warnings
