import json
from dataclasses import fields

import pytest

from spacy_uq.core.results import (
    AnsweredBy,
    AuditDraw,
    DocResult,
    MultilabelResult,
    Redactions,
    TextResult,
    read_result,
)

VALUES = {
    "entropy": 0.5,
    "aleatoric": 0.3,
    "epistemic": 0.2,
    "confidence": 0.9,
    "calibrated": True,
    "abstain": False,
    "reason": "strange text",
    "threshold": 0.8,
    "label": "a",
    "answered_by": AnsweredBy("fast", "error"),
    "audit": AuditDraw("c1-0.1", True),
    "candidates": [],
    "redactions": Redactions(None, ["ruler"]),
    "span_group": "sc",
    "label_set": ["a", "b"],
    "novelty": 0.1,
    "labels": ["a"],
    "label_scores": {"a": 0.9},
    "label_entropy": {"a": 0.4},
}


@pytest.mark.parametrize("kind", [DocResult, TextResult, MultilabelResult])
def test_a_result_is_read_back_from_json_with_its_type_and_every_field(kind):
    full = kind(**{field.name: VALUES[field.name] for field in fields(kind)})
    for result in (kind(), full):
        assert read_result(json.loads(json.dumps(result.to_record()))) == result
