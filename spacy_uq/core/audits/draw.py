"""The random draw of answers for a person to audit, and the calibration id that seeds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from ..predictions import Answers
from ..promises.protocol import Trial
from ..saving import saved_as

_NEVER_BY_CHANCE = 1e-5
_NEARLY_ALL = 0.9


def name_of(parts: Iterable[bytes], rate: float) -> str:
    """Make a calibration's id from a hash of `parts` and the audit rate.

    The id starts with a letter, so that no spreadsheet takes it for a number. It ends with the
    rate, so that an exported file is enough to show how its rows were drawn.
    """
    return f"c{blake2b(b''.join(parts), digest_size=6).hexdigest()}-{rate!r}"


def rate_in(name: str) -> float:
    """Read the audit rate from a calibration's id."""
    return float(name.partition("-")[2])


def random_draws(name: str, text_hashes: NDArray) -> NDArray:
    """Map each text's hash to a repeatable random number from 0 to 1.

    A text is audited if its number is below the rate. The numbers depend on the calibration's id,
    `name`. So no text escapes auditing for ever, and rows that were drawn under a different
    calibration can be recognised.
    """
    salt = np.frombuffer(blake2b(name.encode(), digest_size=8).digest(), "<u8")
    mixed = text_hashes.astype("<i8").view("<u8") ^ salt
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def abstaining_docs(answers: Answers, n_docs: int) -> NDArray:
    """Mark the Docs whose `abstain` is True, which all go to a person."""
    return answers.doc_abstentions(n_docs).astype(bool)


@saved_as("audit")
@dataclass(frozen=True)
class Audit:
    """What a calibration needs in order to draw audits, and later to judge the reviewed rows."""

    name: str
    abstained: float  # The share of the calibration's Docs that abstained.
    # For each promise, the most items that it counted in any one Doc: first among the answered
    # Docs, and then among those that abstained.
    largest: Mapping[str, Sequence[int]]
    # Nothing reads this. Calibrations in format 2 were saved with it, and must still open.
    earlier_texts: NDArray = field(default_factory=lambda: np.zeros(0, "<u4"))

    @classmethod
    def of(cls, rate: float, trial: Trial, promises: Mapping, about: str) -> "Audit":
        """Set up auditing at `rate`, for `promises` that have already been applied to `trial`.

        `about` goes into the id, so that two requests on the same sample get different ids.
        """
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
        """Tell whether these texts over-represent the audit draw, and so are not a random sample.

        If nearly all of them were drawn, the answer is False. Such a file may hold the audits and
        the same share of the abstentions, which is a fair sample. Its few other rows are frequent
        texts.
        """
        from scipy.stats import binom

        drawn = self.drawn(np.unique(text_hashes))
        is_chance = binom.sf(drawn.sum() - 1, len(drawn), self.rate) >= _NEVER_BY_CHANCE
        return bool(drawn.mean() < _NEARLY_ALL and not is_chance)
