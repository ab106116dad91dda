"""Each scored prediction of an evaluated pipeline, and whether it was right."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spacy.strings import get_string_id
from spacy.training import Example

from . import columns
from .extensions import record_of
from .gold import MISSING, read_gold


class Outcome(NamedTuple):
    confidence: float
    entropy: float
    correct: bool


def text_outcomes(examples: Iterable[Example], component: str) -> Iterator[Outcome]:
    for example in examples:
        record, cats = record_of(example.predicted, component), example.reference.cats
        if record is None or record["confidence"] is None:
            continue
        if "labels" in record:
            known = [label for label in record["label_entropy"] if label in cats]
            correct = all((label in record["labels"]) == bool(cats[label]) for label in known)
        else:
            known = [label for label, value in cats.items() if value]
            correct = record["label"] in known
        if known:
            yield Outcome(record["confidence"], record["entropy"], correct)


def entity_outcomes(examples: Iterable[Example], component: str) -> Iterator[Outcome]:
    """Judged as spaCy's scorer does: entities over unannotated tokens are left out."""
    for example in examples:
        reference = example.reference
        if not reference.has_annotation("ENT_IOB"):
            continue
        true = {(ent.label, ent.start, ent.end) for ent in reference.ents}
        aligned = example.alignment.x2y
        for ent in example.predicted.ents:
            record = record_of(ent, component)
            under = aligned[ent.start : ent.end].tolist()
            if record and under and all(reference[i].ent_iob for i in under):
                correct = (ent.label, under[0], under[-1] + 1) in true
                yield Outcome(record["confidence"], record["entropy"], correct)


def tag_outcomes(
    examples: Iterable[Example], component: str, labels: Sequence[str]
) -> Iterator[Outcome]:
    numbers = {get_string_id(label): i for i, label in enumerate(labels)}
    for example in examples:
        rows = columns.rows_of(example.predicted, component)
        if rows is None or len(rows) != len(example.predicted):
            continue
        gold = read_gold(example, numbers, entities=False)
        if gold.unknown:  # a tag that the model lacks is a mistake, not a gap
            extra = dict.fromkeys(gold.unknown, len(labels))
            gold = read_gold(example, numbers | extra, entities=False)
        judged = (gold.targets != MISSING) & (rows["label"] != MISSING)
        rows, targets = rows[judged], gold.targets[judged]
        yield from map(Outcome, rows["confidence"], rows["entropy"], rows["label"] == targets)
