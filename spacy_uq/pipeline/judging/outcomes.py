"""Each scored prediction of an evaluated pipeline, and whether it was right.

A `label_map` takes the model's labels to the references'.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from spacy.strings import get_string_id
from spacy.tokens import Doc, Span, Token
from spacy.training import Example

from ..extensions import token_table
from ..extensions.attributes import record_of
from ..training.targets import MISSING, read_gold

_SAME: Mapping[str, str] = MappingProxyType({})


class Outcome(NamedTuple):
    confidence: float
    entropy: float
    correct: bool
    example: Example
    item: Doc | Span | Token


def text_outcomes(
    examples: Iterable[Example], component: str, label_map: Mapping[str, str] = _SAME
) -> Iterator[Outcome]:
    for example in examples:
        record, cats = record_of(example.predicted, component), example.reference.cats
        if record is None or record["confidence"] is None:
            continue
        if "labels" in record:
            chosen = {label_map.get(label, label) for label in record["labels"]}
            known = [x for y in record["label_entropy"] if (x := label_map.get(y, y)) in cats]
            correct = all((label in chosen) == bool(cats[label]) for label in known)
        else:
            known = [label for label, value in cats.items() if value]
            correct = label_map.get(record["label"], record["label"]) in known
        if known:
            yield Outcome(record["confidence"], record["entropy"], correct, example, example.x)


def entity_outcomes(
    examples: Iterable[Example], component: str, label_map: Mapping[str, str] = _SAME
) -> Iterator[Outcome]:
    """Judged as spaCy's scorer does: entities over unannotated tokens are left out."""
    for example in examples:
        reference = example.reference
        if not reference.has_annotation("ENT_IOB"):
            continue
        true = {(ent.label_, ent.start, ent.end) for ent in reference.ents}
        aligned = example.alignment.x2y
        for ent in example.predicted.ents:
            record = record_of(ent, component)
            under = aligned[ent.start : ent.end].tolist()
            if record and under and all(reference[i].ent_iob for i in under):
                correct = (label_map.get(ent.label_, ent.label_), under[0], under[-1] + 1) in true
                yield Outcome(record["confidence"], record["entropy"], correct, example, ent)


def tag_outcomes(
    examples: Iterable[Example],
    component: str,
    labels: Sequence[str],
    label_map: Mapping[str, str] = _SAME,
) -> Iterator[Outcome]:
    hashes = [get_string_id(label_map.get(label, label)) for label in labels]
    numbers = {key: i for i, key in enumerate(hashes)}
    in_data = np.array([numbers[key] for key in hashes])
    for example in examples:
        rows = token_table.rows_of(example.predicted, component)
        if rows is None or len(rows) != len(example.predicted):
            continue
        gold = read_gold(example, numbers, entities=False)
        if gold.unknown:  # a tag that the model lacks is a mistake, not a gap
            extra = dict.fromkeys(gold.unknown, len(labels))
            gold = read_gold(example, numbers | extra, entities=False)
        judged = np.flatnonzero((gold.targets != MISSING) & (rows["label"] != MISSING))
        rows = rows[judged]
        correct = in_data[rows["label"]] == gold.targets[judged]
        parts = (judged, rows["confidence"], rows["entropy"], correct)
        for i, confidence, entropy, right in zip(*(part.tolist() for part in parts), strict=True):
            yield Outcome(confidence, entropy, right, example, example.x[i])
