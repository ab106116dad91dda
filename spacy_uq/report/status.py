"""How one component is doing in use: the figures of `monitor`, and the same in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from ..core.promises import PROMISES
from ..core.words import noun
from ..monitoring.alarms import Monitoring
from ..monitoring.shares import shares_from_reviews, shares_of_traffic
from ..monitoring.traffic import Traffic
from .wording import Figures, drift_result, percent

BLIND_SPOT = (
    "Unlabelled text cannot show whether a promise holds. Answers can go wrong with no drift, "
    "for example when the right label changes, and drift can be harmless. To test a promise, "
    "have people check the audits."
)
REMEDY = (
    "To repair the promise, run `spacy-uq calibrate` on these rows. Until then, have people "
    "check the model's answers."
)
_QUOTED_CHARACTERS = 200
_SHARES_PRINTED = 10


def excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]} …"


@dataclass
class Status:
    component: str
    notes: Sequence[str] = ()  # Warnings about the file.
    monitoring: Monitoring | None = None
    traffic: Traffic | None = None
    traffic_places: Sequence[str] = ()
    traffic_texts: Sequence[str] = field(default=(), repr=False)  # Empty for a redactor.
    traffic_waiting: NDArray | None = None  # Marks the texts that reviewers have yet to reach.

    def _placed(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Add the place in the file beside each index into the reviewed rows."""
        assert self.monitoring is not None
        place, placed = self.monitoring.rows.review.place, dict(figures)
        for event in ("broken", "changed"):
            at = figures[f"{event}_at"]
            placed[f"{event}_place"] = None if at is None else place(at)
        for key in {"promises", "per_label"} & figures.keys():
            placed[key] = {name: self._placed(inner) for name, inner in figures[key].items()}
        return placed

    def _shares(self, monitoring: Monitoring) -> dict[str, Any]:
        """Estimate each label's share, and count the texts that the shares are of."""
        rows = monitoring.rows
        if self.traffic is None or rows.evidence.predictions.pooled:
            return {"shares": shares_from_reviews(rows), "shares_of": None}
        predicted = self.traffic.predicted
        if self.traffic_waiting is not None:
            # Reviews of one time say nothing of a topic that came up at another.
            predicted = predicted.take(~self.traffic_waiting[self.traffic.positions])
        return {"shares": shares_of_traffic(rows, predicted), "shares_of": len(predicted.hashes)}

    @cached_property
    def figures(self) -> dict[str, Any]:
        """All the figures, as values that JSON can hold. docs/commands.md explains the keys."""
        figures = self._placed(self.monitoring.figures) if self.monitoring else {}
        if self.monitoring is not None:
            figures |= self._shares(self.monitoring)
        figures["notes"] = [*self.notes, *figures.get("notes", ())]
        if self.traffic is not None:
            texts = self.traffic_texts
            strangest = [
                {"place": self.traffic_places[at], "text": texts[at] if texts else None}
                for at in self.traffic.figures["strangest"]
            ]
            figures["traffic"] = self.traffic.figures | {"strangest": strangest}
        return figures


def headline(figures: Figures) -> str:
    if "promises" not in figures:
        drifted = (figures["traffic"]["drift"] or {}).get("drifted")
        return (
            "The texts have drifted."
            if drifted
            else "Nothing is labelled, so no promise is tested."
        )
    if broken := [name for name, promise in figures["promises"].items() if promise["broken"]]:
        return f"Alarm: the promise of {' and '.join(map(noun, broken))} is broken."
    if figures["unreviewed"]:
        return "Not known: frequent texts are waiting for a review."
    return "No alarm: no promise has been shown to be broken."


def _delivered(title: str, promise: Figures) -> str:
    if promise["low"] is None:
        return f"{title}: not measured, as no reviewed row tests it."
    between = f"between {percent(promise['low'])} and {percent(promise['high'])}"
    if promise["measured"] is None:
        delivered = f"anywhere {between} until the frequent texts are reviewed"
    else:
        delivered = f"{percent(promise['measured'])} delivered ({between})"
    said = f"{title}: {delivered}, {percent(promise['promised'])} promised."
    if promise["floor"] not in (None, promise["promised"]):
        said += (
            " That promise holds on average, so an alarm is raised only below "
            f"{percent(promise['floor'])}."
        )
    if promise["broken"]:
        said += (
            f" It was shown to be broken at {promise['broken_place']}. The trouble seems to start "
            f"at {promise['changed_place']}, and {percent(promise['since_change'])} has been "
            "delivered since then."
        )
    return said


def promise_lines(name: str, promise: Figures) -> Iterator[str]:
    yield _delivered(PROMISES[name].title, promise)
    for label, own in promise.get("per_label", {}).items():
        if own["broken"] or len(promise["per_label"]) <= 6:
            yield _delivered(f"For {label}", own)


def counts(figures: Figures) -> str:
    return (
        f"From {figures['audited']:,} audits and {figures['abstained']:,} rows that abstained, "
        f"under calibration {figures['calibration']}."
    )


def shares_heading(figures: Figures) -> str:
    if (count := figures["shares_of"]) is None:
        return (
            "Each label's share of the traffic, with a 95% interval, from the reviewed rows "
            "alone. For narrower intervals, give `monitor` the whole of `predict`'s output."
        )
    texts = f"these {count:,} texts"
    if count < figures["traffic"]["texts"]:
        texts = f"the {count:,} texts from times that the reviewers have covered"
    return f"Each label's share of {texts}, corrected by the reviews, with a 95% interval."


def share_lines(figures: Figures) -> Iterator[str]:
    yield shares_heading(figures)
    shares = list(figures["shares"].items())
    for label, own in shares[:_SHARES_PRINTED]:
        share, low, high = (percent(own[key]) for key in ("share", "low", "high"))
        yield f"  {label}: {share} ({low} to {high})"
    if more := len(shares[_SHARES_PRINTED:]):
        yield f"  --json and --html have {more:,} more."


def traffic_lines(traffic: Figures) -> Iterator[str]:
    if traffic["answered"] is not None:
        yield (
            f"The model answers {percent(traffic['answered'])} of the {traffic['unit']}, against "
            f"{percent(traffic['answered_expected'])} at calibration. "
            f"{percent(traffic['to_review'])} of these {traffic['texts']:,} texts go to a person."
        )
    if (test := traffic["drift"]) is None:
        yield "Drift was not tested. The test needs 20 texts."
    else:
        yield drift_result(test)
    yield (
        f"{percent(traffic['strange'])} of the texts are strange (unlike the calibration texts), "
        f"where {percent(traffic['strange_expected'], 0)} would be usual."
        + (" The strangest:" if traffic["strangest"] else "")
    )


def paragraphs(component: str, figures: Figures) -> Iterator[str]:
    """Describe one component's status, in paragraphs for the terminal."""
    yield f"{component}: {headline(figures)}"
    if promises := figures.get("promises"):
        lines = [line for item in promises.items() for line in promise_lines(*item)]
        lines.append(counts(figures))
        if figures["broken"]:
            lines.append(REMEDY)
        yield "\n".join(lines)
    if figures.get("shares"):
        yield "\n".join(share_lines(figures))
    if traffic := figures.get("traffic"):
        quotes = (
            f"  {x['place']}: {excerpt(x['text'] or '(not shown)')}" for x in traffic["strangest"]
        )
        yield "\n".join([*traffic_lines(traffic), *quotes])
    if not promises:
        yield BLIND_SPOT
