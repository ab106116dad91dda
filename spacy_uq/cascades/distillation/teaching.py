"""A teacher's answers as the data that a student trains on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ...core.predictions import Task
from ...files.labelled.dataset import Dataset
from ...files.progress import progress
from ...files.rows import Entity, Row, counted, log
from ...pipeline.components.taught_tags import Doubts
from ..replies import Question, Reply
from .kept_replies import KeptReplies

_FAILURES_IN_A_ROW = 50  # After this many, the teacher is taken to be down.
_SURE = 0.995  # Above this, a token's plain tag teaches as much and takes far less memory.
_FAINTEST = 1e-4  # A label that is less likely than this is left out, to save memory.


@dataclass
class TaughtDataset(Dataset):
    """A row that the teacher labelled has its probabilities: as `cats`, or for its tokens."""

    probs: Mapping[int, dict[str, float] | Doubts] = field(default_factory=dict)  # by the row's id

    def references(self, nlp: Language) -> Iterator[Doc]:
        # The first Doc names every label, even one that the teacher has never given.
        every = dict.fromkeys(self.labels, 0.0)
        for row, doc in zip(self.rows, super().references(nlp), strict=True):
            if isinstance(probs := self.probs.get(id(row)), Doubts):
                probs.attach(doc)
            elif probs is not None:
                doc.cats, every = every | probs, {}
            yield doc


def _cats(reply: Reply, task: Task, label_map: Mapping[str, str]) -> dict[str, float]:
    cats: dict[str, float] = {}
    for label, value in zip(reply.labels, reply.probs.tolist(), strict=True):
        name = label_map.get(label, label)
        if task != "textcat":
            cats[name] = max(cats.get(name, 0), value)
        elif value >= _FAINTEST:
            cats[name] = cats.get(name, 0) + value
    total = sum(cats.values()) if task == "textcat" else 1
    return {name: value / total for name, value in cats.items()}


def doubts_in(reply: Reply, label_map: Mapping[str, str]) -> Doubts:
    """Keep the tag probabilities of the tokens that the teacher was unsure of."""
    unsure, (starts, ends) = reply.probs.max(axis=1) < _SURE, reply.places.T
    for start, end, _, confidence in reply.entities:
        if confidence == 1:  # A ruler set this entity, so the probabilities do not describe it.
            unsure &= (ends <= start) | (starts >= end)
    labels = [label_map.get(label, label) for label in reply.labels]
    return Doubts(labels, reply.places[unsure], reply.probs[unsure].astype(np.float32))


def _with_entities(row: Row, reply: Reply, label_map: Mapping[str, str]) -> Row:
    """Give the row the teacher's entities. Where some overlap, only the surest is kept."""
    entities, taken = [], np.zeros(len(row.text), bool)
    for start, end, label, _ in sorted(reply.entities, key=lambda entity: -entity[3]):
        if not taken[start:end].any():
            entities.append(Entity(start, end, label_map.get(label, label)))
            taken[start:end] = True
    return Row(row.place, row.text, entities=sorted(entities))


def _replies(teacher: KeptReplies, rows: Sequence[Row]) -> Iterator[tuple[Row, Reply]]:
    batches = minibatch(rows, iter(lambda: teacher.batch_size, None))
    pairs = (
        pair
        for batch in batches
        for pair in zip(batch, teacher.ask([Question(row.text) for row in batch]), strict=True)
    )
    failed = in_a_row = 0
    for row, reply in progress(pairs, "Asking the teacher", len(rows)):
        if reply.failure is None:
            in_a_row = 0
            yield row, reply
            continue
        failed, in_a_row = failed + 1, in_a_row + 1
        if in_a_row == _FAILURES_IN_A_ROW:
            raise ValueError(
                f"The teacher failed on {in_a_row} texts in a row ({row.place}: {reply.failure}: "
                f"{reply.cause}). Its answers so far are kept for the next run."
            )
    if failed:
        log.warning(f"Left out {counted(failed, 'text')} on which the teacher failed.")


def taught(
    teacher: KeptReplies, rows: Sequence[Row], name: str, label_map: Mapping[str, str]
) -> TaughtDataset:
    """Annotate each row with the teacher's answer. Rows on which it fails are left out."""
    task, done = teacher.source.task, []
    probs: dict[int, dict[str, float] | Doubts] = {}
    # The labels come from the replies, since a custom teacher may have none until it is asked.
    labels: set[str] = set()
    for row, reply in _replies(teacher, rows):
        if task == "ner":
            done.append(_with_entities(row, reply, label_map))
            probs[id(done[-1])] = doubts_in(reply, label_map)
            continue
        labels.update(label_map.get(label, label) for label in reply.labels)
        cats = _cats(reply, task, label_map)
        chosen = [label for label, value in cats.items() if value >= 0.5]
        best = max(cats, key=cats.__getitem__)
        done.append(Row(row.place, row.text, labels=[best] if task == "textcat" else chosen))
        probs[id(done[-1])] = cats
    if task == "ner":
        labels = {entity.label for row in done for entity in row.entities or ()}
    return TaughtDataset(name, task, done, sorted(labels), probs)
