"""Judging a promise on fresh texts, by one rule for us and for our peers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example

from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Docs, Evidence
from spacy_uq.core.promises.protocol import verdict_on
from spacy_uq.pipeline.judging.collect import Collector
from spacy_uq.pipeline.sources.protocol import sources_of
from spacy_uq.stats.rates import estimate

from ..tables import figure

# How one promise did: its "verdict", and figures such as the share "answered". None if refused.
Outcome = dict[str, Any] | None


def evidence_of(nlp: Language, examples: Iterable[Example], request: Request) -> Evidence:
    """Run the pipeline's last source over the examples, and judge its predictions."""
    *_, source = sources_of(nlp).values()
    evidence = Collector(nlp, source, request.detail).add_all(examples).evidence()
    assert evidence is not None
    return evidence


def random_parts(total: int, size: int, count: int) -> Iterator[NDArray]:
    """Yield `count` masks, each of which marks `size` random items of `total`."""
    for seed in range(count):
        yield np.random.default_rng(seed).permutation(total) < size


def precision_outcome(
    fresh: Evidence, right: NDArray, answered: NDArray | None, level: float
) -> Outcome:
    """Judge the `answered` predictions. Entities of one Doc count as related, and no others do."""
    if answered is None:
        return None
    sampling = Docs.distinct(len(fresh.docs)).sampling(
        fresh.doc[answered], fresh.predictions.pooled
    )
    measured = estimate(right[answered], sampling)
    return {
        "verdict": verdict_on(level, measured),
        "measured": measured and measured.value,
        "answered": answered.mean(),
    }


def our_precision(calibration: Calibration | None, fresh: Evidence, level: float) -> Outcome:
    if calibration is None or "precision" not in calibration.promises:
        return None
    answers = calibration.apply(fresh.predictions)
    assert answers.abstain is not None
    answered = fresh.under_promise(answers) & ~answers.abstain
    return precision_outcome(fresh, fresh.correct(answers), answered, level)


def counts(outcomes: Iterable[Outcome]) -> str:
    """Count the promises that were made, that fell short, and that did so by more than noise."""
    verdicts = [outcome["verdict"] for outcome in outcomes if outcome]
    broken = verdicts.count("broken")
    return f"{len(verdicts)}/{verdicts.count('within noise') + broken}/{broken}"


def share_answered(outcomes: Sequence[Outcome]) -> float:
    """The mean share of predictions that are answered. A refused promise answers nothing."""
    return sum(outcome["answered"] for outcome in outcomes if outcome) / len(outcomes)


def precision_cells(outcomes: Sequence[Outcome]) -> list[str]:
    return [counts(outcomes), percent(share_answered(outcomes))]


def percent(shares: float | Iterable[float]) -> str:
    """Write a share, or the mean of several, as a percentage."""
    mean = np.mean(list(shares)) if isinstance(shares, Iterable) else shares
    return f"{figure(float(mean), 1, 100)}%"
