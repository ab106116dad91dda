"""The report: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from spacy.tokens import Doc, Span

from ..pipeline.extensions.attributes import record_of
from . import shading, wording
from .assessment import Assessment, Verdict

_MISTAKES, _EXAMPLES, _CURVE_POINTS, _BINS = 15, 8, 400, 10
_CONTEXT, _SHOWN_TOKENS, _SHOWN_CHARACTERS = 10, 80, 600


def reliability(confidence: np.ndarray, correct: np.ndarray) -> list[dict[str, float]]:
    """Mean confidence and share right, in each non-empty bin of equal width."""
    bin_of = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    members = (bin_of == i for i in np.unique(bin_of))
    return [
        {"confidence": confidence[m].mean(), "right": correct[m].mean(), "count": int(m.sum())}
        for m in members
    ]


def trade_off(
    confidence: np.ndarray, correct: np.ndarray, promised: float | None
) -> list[tuple[float, int, int]]:
    """(threshold, answered, right), from the lowest threshold up, the `promised` one among them."""
    order = np.argsort(-confidence)
    ranked, right = confidence[order], np.append(0, np.cumsum(correct[order]))
    spread = ranked[np.linspace(0, len(ranked) - 1, _CURVE_POINTS).astype(int)]
    thresholds = np.unique([*spread, *([] if promised is None else [promised])])
    answered = np.searchsorted(-ranked, -thresholds, side="right")
    points = zip(thresholds.tolist(), answered.tolist(), right[answered].tolist(), strict=True)
    return [point for point in points if point[1]]


def _charts(assessment: Assessment) -> dict[str, Any]:
    confidence, correct = assessment.confidence, assessment.correct
    promised = assessment.summary.get("threshold")
    curve = trade_off(confidence, correct, promised)
    lowest = min(right / answered for _, answered, right in curve)
    target = assessment.summary.get("precision")
    floor = min(np.floor(min(lowest, target or 1) * 10 - 1e-9) / 10, 0.9)
    thresholds = [point[0] for point in curve]
    return {
        "bins": reliability(confidence, correct),
        "curve": curve,
        "floor": max(float(floor), 0.0),
        "target": target,
        "start": min(int(np.searchsorted(thresholds, promised or 0)), len(curve) - 1),
    }


def _excerpt(doc: Doc) -> str:
    text = doc[:_SHOWN_CHARACTERS].text
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]} …"


def _case(verdict: Verdict) -> dict[str, Any]:
    item, true = verdict.outcome.item, ", ".join(verdict.true) or "none"
    predicted = ", ".join(verdict.predicted) or "none"
    if isinstance(item, Doc):
        shown: str = _excerpt(item)
    else:
        span = item if isinstance(item, Span) else item.doc[item.i : item.i + 1]
        shown = shading.shade(item.doc, span.start - _CONTEXT, span.end + _CONTEXT)
        predicted = f"{span.text} ({predicted})"
        ents = verdict.outcome.example.reference.ents if isinstance(item, Span) else ()
        under = [e for e in ents if e.start_char < span.end_char and span.start_char < e.end_char]
        true = "; ".join(f"{ent.text} ({ent.label_})" for ent in under) or true
    confidence = verdict.outcome.confidence
    return {"text": shown, "predicted": predicted, "true": true, "confidence": confidence}


def _extremes(assessment: Assessment) -> tuple[list[Any], list[Any]]:
    """The most and the least uncertain texts: cases for a classifier, and else shaded text."""
    if assessment.unit == "texts":
        verdicts = sorted(assessment.verdicts, key=lambda verdict: -verdict.outcome.entropy)
        count = min(_EXAMPLES, (len(verdicts) + 1) // 2)
        return [*map(_case, verdicts[:count])], [*map(_case, verdicts[::-1][:count])]
    docs = {
        id(verdict.outcome.item.doc): verdict.outcome.item.doc for verdict in assessment.verdicts
    }
    ranked = sorted(
        docs.values(), key=lambda doc: -(record_of(doc, assessment.component) or {})["entropy"]
    )
    count = min(_EXAMPLES, (len(ranked) + 1) // 2)
    return [*map(_shaded, ranked[:count])], [*map(_shaded, ranked[::-1][:count])]


def _shaded(doc: Doc) -> Markup:
    """Around its most uncertain token, if it is long."""
    entropies = [max((r["entropy"] for r in t._.uq.values()), default=0) for t in doc]
    start = min(int(np.argmax(entropies)) - _SHOWN_TOKENS // 2, len(doc) - _SHOWN_TOKENS)
    return shading.shade(doc, start, max(start, 0) + _SHOWN_TOKENS)


def _section(assessment: Assessment) -> dict[str, Any]:
    wrong = [verdict for verdict in assessment.verdicts if not verdict.outcome.correct]
    wrong.sort(key=lambda verdict: -verdict.outcome.confidence)
    most, least = _extremes(assessment)
    return {
        "component": assessment.component,
        "figures": assessment.figures,
        "charts": _charts(assessment) if assessment.verdicts else None,
        "mistakes": [_case(verdict) for verdict in wrong[:_MISTAKES]],
        "most": most,
        "least": least,
    }


def report_page(assessments: Sequence[Assessment], about: str, notes: Sequence[str] = ()) -> str:
    """`about` says what was measured. Every value that reaches the template is escaped."""
    files = resources.files(__package__)
    script, style, template = (
        files.joinpath(name).read_text("utf-8") for name in ("page.js", "page.css", "page.html")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(
        sections=[_section(assessment) for assessment in assessments],
        about=about,
        notes=notes,
        wording=wording,
        legend=shading.legend(),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
