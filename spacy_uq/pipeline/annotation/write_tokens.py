"""From a sequence model's scores to the records of tokens, and a tagger's Docs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from spacy.tokens import Doc

from ...core.calibration.fitted import Calibration, answers_for
from ...core.predictions import Answers, Detail
from ...core.promises import Precision
from ..sources.scores.tags import MISSING, TokenScores
from . import token_table
from .attributes import BLANK, Record, Writer
from .destination import Destination


def write_token_table(
    scores: TokenScores,
    confidence: NDArray,
    component: str,
    kind: token_table.Kind,
    calibrated: NDArray | None,
    answer_above: list[float | None] | None = None,
) -> NDArray:
    """`confidence` is for the tokens that the model tagged, and `calibrated` for each tag."""
    draft = scores.draft
    rows = np.empty(len(scores.tags), token_table.ROW)
    rows["start_char"], rows["orth"] = scores.tokens.start_char, scores.tokens.orth
    rows["entropy"] = draft.entropy
    rows["aleatoric"] = np.nan if draft.aleatoric is None else draft.aleatoric
    rows["epistemic"] = np.nan if draft.epistemic is None else draft.epistemic
    rows["confidence"] = np.nan
    rows["confidence"][scores.tags != MISSING] = confidence
    rows["label"], rows["draft"], rows["refined"] = scores.tags, draft.probs.argmax(axis=1), MISSING
    rows["refined"][scores.refined_tokens] = scores.refined.argmax(axis=1)
    about = {
        "labels": list(scores.tag_names),
        "kind": kind,
        "calibrated": None if calibrated is None else calibrated.tolist(),
        "answer_above": answer_above,
    }
    for doc, start, end in scores.tokens.ranges():
        token_table.write(doc, component, rows[start:end], about)
    return rows


def most_uncertain(scores: TokenScores, start: NDArray, end: NDArray) -> list[Record]:
    """For each range of tokens, a record with the entropies of its most uncertain one."""
    _, entropy, aleatoric, epistemic = scores.draft
    at = start.copy()
    longer = (end - start > 1).nonzero()[0]
    ranges = zip(start[longer].tolist(), end[longer].tolist(), strict=True)
    at[longer] += np.array([entropy[a:b].argmax() for a, b in ranges], int)
    if aleatoric is None or epistemic is None:
        return [{**BLANK, "entropy": total} for total in entropy[at].tolist()]
    parts = zip(entropy[at].tolist(), aleatoric[at].tolist(), epistemic[at].tolist(), strict=True)
    return [{**BLANK, "entropy": t, "aleatoric": a, "epistemic": e} for t, a, e in parts]


def doc_records(scores: TokenScores, calibrated: bool, answers: Answers) -> list[Record]:
    bounds = scores.tokens.bounds
    records = most_uncertain(scores, bounds[:-1], bounds[1:])
    abstain = answers.doc_abstentions(len(records))
    for record, flag in zip(records, abstain.tolist(), strict=True):
        record.update(calibrated=calibrated, abstain=flag)
    return records


def write_tags(
    docs: Sequence[Doc],
    scores: Sequence[TokenScores],
    where: Destination,
    calibration: Calibration | None,
) -> None:
    writer, covered, thresholds, answer_above = Writer(where.component), None, None, None
    if calibration is not None:
        covered = calibration.covered
        if isinstance(precision := calibration.promises.get(Precision.name), Precision):
            thresholds = precision.thresholds_of(where.labels)
            answer_above = [None if math.isinf(x) else x for x in thresholds.tolist()]
    for part in scores:
        predictions = part.tag_predictions(calibration.detail if calibration else Detail())
        answers = answers_for(predictions, calibration)
        write_token_table(part, answers.confidence, where.component, "tag", covered, answer_above)
        if thresholds is not None:
            # From the rounded value that the table keeps, so that Doc and tokens agree.
            kept = answers.confidence.astype(np.float32).astype(float)
            answers = replace(answers, abstain=kept < thresholds[predictions.label])
        records = doc_records(part, calibration is not None, answers)
        for doc, record in zip(part.docs, records, strict=True):
            writer.doc(doc, record)
    for doc in docs:
        if not len(doc):
            writer.doc(doc, dict(BLANK))
