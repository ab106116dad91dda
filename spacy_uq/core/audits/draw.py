"""The random share of answers that a person checks, and the name of the calibration behind them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from ..predictions import Answers
from ..promises.protocol import Trial
from ..saving import saved_as

_REMEMBERED_TEXTS = 1_000_000
_NEVER_BY_CHANCE = 1e-5
_NEARLY_ALL = 0.9


def name_of(parts: Iterable[bytes], rate: float) -> str:
    """A calibration's id. It starts with a letter, so that no spreadsheet takes it for a number,
    and ends with the rate, so that a file alone shows how its rows were drawn.
    """
    return f"c{blake2b(b''.join(parts), digest_size=6).hexdigest()}-{rate!r}"


def rate_in(name: str) -> float:
    return float(name.partition("-")[2])


def random_draws(name: str, text_hashes: NDArray) -> NDArray:
    """A number from 0 to 1 for each text's hash. A text is drawn if that is below the rate.

    Each calibration draws afresh, so no text escapes for good, and another's rows stand out.
    """
    salt = np.frombuffer(blake2b(name.encode(), digest_size=8).digest(), "<u8")
    mixed = text_hashes.astype("<i8").view("<u8") ^ salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def abstaining_docs(answers: Answers, n_docs: int) -> NDArray:
    """A mask of the Docs whose `abstain` is True, which all go to a person."""
    return answers.doc_abstentions(n_docs).astype(bool)


def _short(text_hashes: NDArray) -> NDArray:
    return text_hashes.astype("<i8").astype("<u4")


@saved_as("audit")
@dataclass(frozen=True)
class Audit:
    name: str
    abstained: float  # the share of the calibration's Docs
    # By promise: the most that one of them put at stake, if it was answered and if it abstained.
    largest: Mapping[str, Sequence[int]]
    # Short hashes of the texts that this repair and those before it were given.
    earlier_texts: NDArray = field(default_factory=lambda: np.zeros(0, "<u4"))

    @classmethod
    def of(cls, rate: float, trial: Trial, promises: Mapping, about: str) -> "Audit":
        """`promises` have been applied to `trial`. `about` tells apart requests on one sample."""
        evidence, answers = trial.evidence, trial.answers[-1]
        abstains, largest = abstaining_docs(answers, len(evidence.docs)), {}
        for name, promise in promises.items():
            sizes = np.bincount(promise.tally(evidence, answers, None).doc, None, len(abstains))
            largest[name] = [int(sizes[some].max(initial=0)) for some in (~abstains, abstains)]
        # Rounded, so that the same calibration on another processor draws the same audits.
        texts, confidences = evidence.docs.text_hash, answers.confidence.round(2)
        parts = about.encode(), texts.tobytes(), confidences.tobytes()
        abstained = float(np.average(abstains, weights=evidence.docs.weight))
        return cls(name_of(parts, rate), abstained, largest)

    @property
    def rate(self) -> float:
        return rate_in(self.name)

    def drawn(self, text_hashes: NDArray) -> NDArray:
        return random_draws(self.name, text_hashes) < self.rate

    def chose(self, text_hashes: NDArray) -> bool:
        """Whether far more of these texts were drawn than a random sample would hold.

        If nearly all were, they may be the audits with the same share of what abstained, which is
        fair. The few others are then frequent texts.
        """
        from scipy.stats import binom

        drawn = self.drawn(np.unique(text_hashes))
        is_chance = binom.sf(drawn.sum() - 1, len(drawn), self.rate) >= _NEVER_BY_CHANCE
        return bool(drawn.mean() < _NEARLY_ALL and not is_chance)

    def came_earlier(self, text_hashes: NDArray) -> NDArray:
        return np.isin(_short(text_hashes), self.earlier_texts)

    def texts_with(self, text_hashes: NDArray) -> NDArray:
        """`earlier_texts`, for the repair that follows this calibration."""
        return np.append(self.earlier_texts, _short(text_hashes))[-_REMEMBERED_TEXTS:]
