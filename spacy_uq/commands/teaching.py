"""A teacher's answers as the data that a student trains on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..core.predictions import Task
from ..data.dataset import Dataset
from ..data.rows import Entity, Row, counted, log
from ..pipeline.sources.stages import Question, Reply, StrongStage
from .progress import progress

_TEXTS_A_BATCH = 256
_FAINTEST = 1e-4  # a label that is less likely is left out, to save memory
_SURE_OF_A_TAG = 0.5


@dataclass
class TaughtDataset(Dataset):
    """A row that the teacher labelled has its probabilities as `cats`."""

    probs: Mapping[int, dict[str, float]] = field(default_factory=dict)  # by the row's id

    def references(self, nlp: Language) -> Iterator[Doc]:
        # The first Doc names every label, even one that the teacher has never given.
        every = {} if self.task == "ner" else dict.fromkeys(self.labels, 0.0)
        for row, doc in zip(self.rows, super().references(nlp), strict=True):
            if id(row) in self.probs:
                doc.cats, every = every | self.probs[id(row)], {}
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


def _with_entities(row: Row, reply: Reply, label_map: Mapping[str, str]) -> Row:
    """Where the teacher has no tag that it thinks likelier than not, nothing is learnt."""
    entities, taken = [], np.zeros(len(row.text), bool)
    for start, end, label, _ in sorted(reply.entities, key=lambda entity: -entity[3]):
        if not taken[start:end].any():
            entities.append(Entity(start, end, label_map.get(label, label)))
            taken[start:end] = True
    unsure = reply.places[reply.probs.max(axis=1) < _SURE_OF_A_TAG].tolist()
    return Row(row.place, row.text, entities=sorted(entities), gaps=list(map(tuple, unsure)))


def _replies(teacher: StrongStage, rows: Sequence[Row]) -> Iterator[tuple[Row, Reply]]:
    failed = 0
    with progress((), "Asking the teacher", len(rows)) as bar:
        for batch in minibatch(rows, _TEXTS_A_BATCH):
            replies = teacher.ask([Question(row.text) for row in batch])
            sound = [pair for pair in zip(batch, replies, strict=True) if pair[1].failure is None]
            failed += len(batch) - len(sound)
            if not sound and len(batch) > 1:
                raise ValueError(
                    f"The teacher failed on {len(batch)} texts in a row, from {batch[0].place} "
                    f"({teacher.first_failure}). Its answers so far are kept for the next run."
                )
            bar.update(len(batch))
            yield from sound
    if failed:
        log.warning(f"Left out {counted(failed, 'text')} on which the teacher failed.")


def taught(
    teacher: StrongStage, rows: Sequence[Row], name: str, label_map: Mapping[str, str]
) -> TaughtDataset:
    """Each row that the teacher could answer, with that answer as its annotation."""
    task, done, probs = teacher.source.task, [], {}
    labels: Iterable[str] = [label_map.get(label, label) for label in teacher.source.labels]
    for row, reply in _replies(teacher, rows):
        if task == "ner":
            done.append(_with_entities(row, reply, label_map))
            continue
        cats = _cats(reply, task, label_map)
        chosen = [label for label, value in cats.items() if value >= 0.5]
        best = max(cats, key=cats.__getitem__)
        done.append(Row(row.place, row.text, labels=[best] if task == "textcat" else chosen))
        probs[id(done[-1])] = cats
    if task == "ner":
        labels = (entity.label for row in done for entity in row.entities or ())
    return TaughtDataset(name, task, done, sorted(set(labels)), probs)
