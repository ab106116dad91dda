"""Which texts or sentences a cascade sends on, and the promise of agreement that this keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.calibration.request import check_share
from ..core.evidence import Docs
from ..core.promises.refusal import MIN_DOCS, CalibrationError, Refusal, shortage
from ..core.rows import Rows
from ..core.saving import saved_as
from ..core.words import share
from ..stats.guarantees import GRID, NEVER
from ..stats.rates import Rates, Sampling, estimate, rates_at

SEND_ALL = 2.0  # No draft reaches this threshold, so every text is sent on.
ALWAYS = np.inf  # The sureness of a row that no threshold sends on.
_THRESHOLDS = np.append(SEND_ALL, GRID)
_ROUNDING = 1e-5
_CURVE_SHARES = np.linspace(0, 1, 41)


@dataclass(frozen=True, kw_only=True, eq=False)
class Units(Rows):
    """A row for each text or sentence. One is sent on if its sureness is under the threshold."""

    sureness: NDArray  # The fast model's confidence.
    size: NDArray  # This is 1 for a text, and the number of words for a sentence.
    answered: NDArray  # Whether the strong model answered.
    failed: NDArray

    def share_under(self, threshold: float) -> float:
        return float(self.size[self.sureness < threshold].sum() / max(self.size.sum(), 1))

    def threshold_for(self, budget: float) -> float:
        """Find the threshold that sends on the largest share within `budget`."""
        order = np.argsort(self.sureness)
        count = int((self.size[order].cumsum() <= budget * self.size.sum() + 1e-9).sum())
        if budget >= 1:
            return SEND_ALL
        # Put it midway between two values, so that rounding cannot move a text across it.
        ranked = self.sureness[order][: count + 1].clip(max=SEND_ALL)
        gaps = np.flatnonzero(np.diff(ranked) > _ROUNDING)
        return float(ranked[gaps[-1] : gaps[-1] + 2].mean()) if len(gaps) else 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Rows):
    """A row for each text, or for each entity that either model found.

    A failure of the strong model counts as a disagreement, since failures may fall on hard texts.
    """

    sureness: NDArray  # The fast model's confidence in the row's text or sentence.
    agreed: NDArray
    draft_only: NDArray  # Marks an entity that disappears if its sentence is sent on.
    of_entities: bool
    units: Units
    docs: Docs

    @property
    def sampling(self) -> Sampling:
        return self.docs.sampling(self.doc, self.of_entities)

    @property
    def without_training_texts(self) -> "Comparison":
        return self.of_docs(~self.docs.trained_on)

    def rates(self, thresholds: NDArray) -> list[Rates]:
        """Give the share of rows that agree at each threshold.

        For entities this is Jaccard's index, from which `as_agreement` computes F1.
        """
        differing = rates_at(
            thresholds,
            self.sampling,
            counted_from=np.where(self.draft_only, self.sureness, ALWAYS),
            right_from=np.where(self.agreed, NEVER, self.sureness),
        )
        return [each._replace(rate=1 - each.rate) for each in differing]

    def as_agreement(self, rate: float) -> float:
        return 2 * rate / (1 + rate) if self.of_entities else rate

    def as_rate(self, agreement: float) -> float:
        return agreement / (2 - agreement) if self.of_entities else agreement

    def agreement_at(self, threshold: float) -> tuple[float | None, ...]:
        """Estimate the agreement at a threshold, with the two ends of a 95% interval."""
        sent = self.sureness < threshold
        rows = ~(sent & self.draft_only)
        found = estimate((self.agreed | sent)[rows], self.sampling.take(rows))
        return (None,) * 3 if found is None else tuple(map(self.as_agreement, found))


@dataclass(frozen=True)
class RoutingRequest:
    """What the caller asks: a level of agreement, or a share to send on."""

    agreement: float | None
    budget: float | None
    risk: float

    @classmethod
    def of(cls, agreement: float | None, budget: float | None, risk: float) -> "RoutingRequest":
        if agreement is not None and budget is not None:
            raise ValueError("Give agreement or budget, not both: either one determines the other.")
        if budget is not None and not 0 <= budget <= 1:
            raise ValueError(f"budget must be a share from 0 to 1, such as 0.2: got {budget}.")
        if agreement is not None:
            check_share("agreement", agreement)
        check_share("risk", risk)
        return cls(0.98 if agreement is None and budget is None else agreement, budget, risk)


@saved_as("routing")
@dataclass(frozen=True)
class Routing:
    threshold: float
    agreement: float | None  # The promised level.
    figures: Mapping[str, Any]


def _threshold_for(level: float, risk: float, given: Comparison) -> float:
    """Find the lowest threshold that is shown to keep the agreement (Learn then Test).

    Thresholds are tested in order, starting from sending everything on, until one fails.

    Training texts may recur in use, so the level must hold both without them and with them.
    """
    comparison = given.without_training_texts
    sampling = comparison.sampling
    rates, min_docs = comparison.rates(_THRESHOLDS), MIN_DOCS if sampling.pooled else 1
    if given.docs.trained_on.any():
        rates += given.rates(_THRESHOLDS)

    def count_safe(level: float, growth: float) -> int:
        if sampling.n_groups * growth < min_docs:
            return 0
        target = comparison.as_rate(level)
        passes = np.max([each.p_values(target, growth) for each in rates], axis=0) <= risk
        return int(np.logical_and.accumulate(passes).sum())

    if count := count_safe(level, 1):
        return float(_THRESHOLDS[count - 1])
    asked, n_texts = f"agreement={level} at risk={risk:.3g}", len(np.unique(comparison.docs.group))
    cause = f"{n_texts:,} different texts are too few to show {asked}."
    if any(each.by_customer and each.design_effect[-1] > 1 for each in rates):
        cause += " The models differ most on a few customers, which makes the sample worth less."
    if sampling.n_groups < min_docs:
        cause = shortage(sampling.n_groups, min_docs, "Docs with entities", asked)
    elif (best := comparison.as_agreement(rates[0].rate[0])) < 1:
        cause = (
            f"{asked} cannot be shown. Even with every sentence sent on, agreement is {best:.1%}, "
            "because some of the strong model's entities overlap or do not fit the fast model's "
            "tokens."
        )
    refusal = Refusal.after_search("", level, n_texts, lambda *at: count_safe(*at) > 0)
    if refusal.attainable:
        cause += f" These texts can support {refusal.attainable}."
    if refusal.more_labels:
        cause += f" It would take about {refusal.more_labels:,} more texts, which need no labels."
    raise CalibrationError(f"{cause} Or give a budget (--budget), which makes no promise.")


def fit_routing(given: Comparison, request: RoutingRequest) -> Routing:
    """Choose the threshold. Raises CalibrationError if the texts cannot support the promise."""
    comparison = given.without_training_texts
    units = comparison.units
    if request.agreement is None:
        threshold = units.threshold_for(request.budget or 0)
    else:
        threshold = _threshold_for(request.agreement, request.risk, given)
    steps = np.unique([threshold, *map(units.threshold_for, _CURVE_SHARES)])[::-1]
    along = comparison.rates(steps)[0].rate.tolist()
    curve = zip(map(units.share_under, steps), map(comparison.as_agreement, along), strict=True)
    figures = {
        "unit": "words" if comparison.of_entities else "texts",
        "texts": len(comparison.docs),
        "trained_on": int(given.docs.trained_on.sum()),
        "budget": request.budget,
        "risk": request.risk,
        "threshold": threshold,
        "sent": units.share_under(threshold),
        **dict(zip(("measured", "low", "high"), comparison.agreement_at(threshold), strict=True)),
        "failed": int(units.failed.sum()),
        "curve": sorted(map(list, set(curve))),
    }
    return Routing(threshold, request.agreement, figures)


def speed_in_words(figures: Mapping[str, Any]) -> str:
    speeds = figures["words_a_second"]
    words = ", and ".join(
        f"{'The' if name == 'fast' else 'the'} {name} model read {speed:,.0f} words a second"
        for name, speed in speeds.items()
        if speed is not None
    )
    if figures["sent"] and all(speeds.values()):
        cost = speeds["strong"] / speeds["fast"] + figures["sent"]
        words += f". So the cascade should be about {1 / cost:.1f} times as fast as the strong one"
    return words


class RoutingSummary(dict[str, Any]):
    """A dict of plain values that prints as sentences. docs/commands.md explains the keys."""

    def lines(self) -> Iterator[str]:
        by_f1 = " (by F1)" if self["unit"] == "words" else ""
        who = f"On {self['texts']:,} texts, the fast model alone"
        if self["sent"]:
            who = "The cascade then"
            sent = f"{self['sent']:.1%} of the {self['unit']}"
            yield (
                f"The cascade was fitted on {self['texts']:,} texts, where {sent} are sent on to "
                "the strong model."
            )
        if self["measured"] is not None:
            yield (
                f"{who} agrees with the strong model at {self['measured']:.1%}{by_f1}. On other "
                f"text like this, expect between {self['low']:.1%} and {self['high']:.1%}."
            )
        if by_f1:
            yield (
                "That is with the strong model reading one sentence at a time, and for the labels "
                "that the fast model has."
            )
        if self["agreement"] is None:
            yield "No agreement is promised."
        else:
            caveat = " It is approximate, as a Doc has many entities." if by_f1 else ""
            yield (
                f"Made: a promise of {share(self['agreement'])} agreement{by_f1} on text like "
                f"these, unless they were a misleading sample (a {share(self['risk'])} risk at "
                f"most).{caveat}"
            )
        if self["trained_on"]:
            yield (
                f"Left out {self['trained_on']:,} texts that one of the models was trained on. "
                "Such texts may recur in use, so a promise must also hold with them."
            )
        if self["failed"]:
            what = "sentences" if by_f1 else "texts"
            yield f"The strong model failed on {self['failed']:,} {what}, which count as differing."
        yield f"{speed_in_words(self)}."

    def __repr__(self) -> str:
        return "\n".join(self.lines())
