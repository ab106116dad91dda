"""The report: one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..stats.guarantees import NEVER
from . import shading, wording
from .assessment import Assessment
from .cascade import evaluated_part
from .cases import cases_of
from .redaction import redaction_part

_CURVE_POINTS, _BINS = 400, 10
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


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
    """List (threshold, number answered, number right), from the lowest threshold up.

    The `promised` threshold is always one of the points.
    """
    order = np.argsort(-confidence)
    ranked, right = confidence[order], np.append(0, np.cumsum(correct[order]))
    spread = ranked[np.linspace(0, len(ranked) - 1, _CURVE_POINTS).astype(int)]
    thresholds = np.unique([*spread, *([] if promised is None else [promised])])
    answered = np.searchsorted(-ranked, -thresholds, side="right")
    points = zip(thresholds.tolist(), answered.tolist(), right[answered].tolist(), strict=True)
    return [point for point in points if point[1]]


def _charts(assessment: Assessment) -> dict[str, Any]:
    answers, rows = assessment.in_use, assessment.rows
    confidence, correct = answers.answerable[rows], assessment.evidence.correct(answers)[rows]
    # A precision by label has no one line to draw.
    promised, target = (assessment.summary.get(key) for key in ("threshold", "precision"))
    if isinstance(target, Mapping):
        promised = target = None
    offered = confidence > NEVER
    curve = trade_off(confidence[offered], correct[offered], promised) if offered.any() else []
    lowest = min((right / answered for _, answered, right in curve), default=1)
    floor = min(np.floor(min(lowest, target or 1) * 10 - 1e-9) / 10, 0.9)
    thresholds = [point[0] for point in curve]
    answered = ~np.array(answers.abstentions(), bool)[rows]
    return {
        "bins": reliability(assessment.confidence, assessment.correct),
        "curve": curve,
        "as_set": [int(answered.sum()), int(correct[answered].sum())],
        "withheld": int((~offered).sum()),
        "floor": max(float(floor), 0.0),
        "target": target,
        "start": min(int(np.searchsorted(thresholds, promised or 0)), len(curve) - 1),
    }


def _learning(assessment: Assessment) -> dict[str, Any] | None:
    if not assessment.curve:
        return None
    points = sorted(assessment.curve.items())
    (half, before), (most, now) = points[-2:]
    lowest = min(score for _, score in points)
    is_one_label = assessment.evidence.predictions.task == "textcat"
    return {
        "points": points,
        "most": most,
        "floor": max(min(float(np.floor(lowest * 10 - 1e-9)) / 10, 0.9), 0.0),
        "measure": "accuracy" if is_one_label else "uncalibrated micro-F1",
        "last_step": {"half": half, "before": before, "now": now},
    }


def _section(assessment: Assessment) -> dict[str, Any]:
    return {
        "component": assessment.component,
        "figures": assessment.figures,
        "charts": _charts(assessment) if len(assessment.correct) else None,
        "learning": _learning(assessment),
        "cascade": assessment.cascade and evaluated_part(assessment.cascade),
        "redaction": redaction_part(assessment),
        **cases_of(assessment)._asdict(),
    }


def report_page(
    assessments: Sequence[Assessment],
    about: str,
    notes: Sequence[str] = (),
    cascades: Sequence[Mapping[str, Any]] = (),
    may_drift: bool = True,
) -> str:
    """Render the report. `about` says what was measured.

    Pass `may_drift=False` for rows that were split off the calibration's own file, which cannot
    drift.
    """
    sections = [_section(assessment) for assessment in assessments]
    parts = {"cascades": cascades, "about": about, "notes": notes, "legend": shading.legend()}
    return rendered("page.html", sections=sections, may_drift=may_drift, **parts)


def policy_hash(source: str) -> str:
    """The hash by which a Content-Security-Policy allows one inline script or style."""
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def rendered(template_name: str, **values: Any) -> str:
    """Render a template with its style and script inlined. Every value is HTML-escaped."""
    files = resources.files(__package__)
    script, style = (files.joinpath(name).read_text("utf-8") for name in ("page.js", "page.css"))
    return _TEMPLATES.get_template(template_name).render(
        **values,
        wording=wording,
        style=Markup(style),
        script=Markup(script),
        script_hash=policy_hash(script),
    )
