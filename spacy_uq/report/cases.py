"""The few texts that the report quotes: mistakes, and the most and least uncertain."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from spacy.tokens import Doc

from ..core.evidence import SpanEvidence, TagEvidence
from ..core.predictions import PlacedPredictions
from . import shading
from .assessment import Assessment
from .confusions import Confusion, confusions_of

_MISTAKES, _EXAMPLES, _PAIRS, _EXAMPLES_EACH_WAY = 15, 8, 10, 2
_CHARACTERS_AROUND = 80
_CONTEXT, _SHOWN_TOKENS, _SHOWN_CHARACTERS = 10, 80, 600


class Cases(NamedTuple):
    mistakes: list[Any]
    most: list[Any]
    least: list[Any]
    confused: list[Any]  # The most common pairs.
    n_confused: int  # The number of pairs in all.


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]} …"


def _marked(text: str, start: int, end: int) -> Markup:
    first, last = max(start - _CHARACTERS_AROUND, 0), end + _CHARACTERS_AROUND
    before = f"… {text[first:start]}" if first else text[:start]
    after = f"{text[end:last]} …" if last < len(text) else text[end:]
    return Markup("{}<mark>{}</mark>{}").format(before, _shortened(text[start:end]), after)


def _true_labels(assessment: Assessment, row: int) -> list[str]:
    evidence = assessment.evidence
    doc = evidence.doc[row]
    if isinstance(evidence, TagEvidence):
        return [evidence.true_name[row]]
    if not isinstance(evidence, SpanEvidence):
        return evidence.truths.name[evidence.truths.doc == doc].tolist()
    truths, spans, text = evidence.truths, evidence.predictions, assessment.text_of(doc)
    under = (truths.doc == doc) & (truths.start < spans.end[row]) & (truths.end > spans.start[row])
    return [
        f"{text[truths.start[i] : truths.end[i]]} ({truths.name[i]})" for i in np.flatnonzero(under)
    ]


def _case(assessment: Assessment, row: int, names: list[str], shaded: bool) -> dict[str, Any]:
    predictions = assessment.evidence.predictions
    text = assessment.text_of(predictions.doc[row])
    shown, predicted = _shortened(text), ", ".join(names) or "none"
    if isinstance(predictions, PlacedPredictions):
        start, end = int(predictions.start[row]), int(predictions.end[row])
        predicted = f"{text[start:end]} ({predicted})"
        shown = _marked(text, start, end)
        if shaded and assessment.annotate is not None:
            doc = assessment.annotate(text)
            first, after = (
                bisect_left(doc, at, key=lambda token: token.idx) for at in (start, end)
            )
            shown = shading.shade(doc, first - _CONTEXT, after + _CONTEXT)
    return {
        "text": shown,
        "predicted": predicted,
        "true": ", ".join(_true_labels(assessment, row)) or "none",
        "confidence": float(assessment.answers.confidence[row]),
    }


def _around_most_uncertain(doc: Doc) -> Markup:
    entropies = [max((r["entropy"] for r in t._.uq.values()), default=0) for t in doc]
    start = min(int(np.argmax(entropies)) - _SHOWN_TOKENS // 2, len(doc) - _SHOWN_TOKENS)
    return shading.shade(doc, start, max(start, 0) + _SHOWN_TOKENS)


def cases_of(assessment: Assessment) -> Cases:
    evidence, rows = assessment.evidence, np.flatnonzero(assessment.rows)
    named_row, name, _ = evidence.predicted_names(assessment.answers)

    reasons, confusions = assessment.in_use.decisions().reason, confusions_of(assessment)

    def case(row: int, shaded: bool = True) -> dict[str, Any]:
        names = name[named_row == row].tolist()
        return _case(assessment, row, names, shaded) | {"reason": reasons[row]}

    def with_examples(pair: Confusion) -> dict[str, Any]:
        both_ways = pair.taken_for_second, pair.taken_for_first
        quoted = [row for rows in both_ways for row in rows[:_EXAMPLES_EACH_WAY]]
        return {"pair": pair, "examples": [case(row, shaded=False) for row in quoted]}

    def whole_text(row: int) -> Any:
        if not evidence.predictions.pooled or assessment.annotate is None:
            return case(row)
        return _around_most_uncertain(assessment.annotate(assessment.text_of(evidence.doc[row])))

    order = np.argsort(assessment.confidence, kind="stable")
    mistakes = rows[order][~assessment.correct[order]][::-1][:_MISTAKES]
    # A text is as uncertain as its least sure prediction.
    least_sure = rows[order][np.sort(np.unique(evidence.doc[rows[order]], return_index=True)[1])]
    count = min(_EXAMPLES, (len(least_sure) + 1) // 2)
    return Cases(
        [case(row) for row in mistakes],
        [whole_text(row) for row in least_sure[:count]],
        [whole_text(row) for row in least_sure[::-1][:count]],
        [with_examples(pair) for pair in confusions[:_PAIRS]],
        len(confusions),
    )
