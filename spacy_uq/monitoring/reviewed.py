"""The rows that people saw, as a weighted sample of all the traffic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.audits.draw import Audit, random_draws
from ..core.audits.frequent import Census, frequent_rows, most_copies
from ..core.audits.progress import Progress
from ..core.calibration.fitted import Calibration
from ..core.evidence import Evidence
from ..core.predictions import Answers
from ..core.promises.protocol import Tally
from ..core.promises.refusal import CalibrationError
from ..stats.betting import Stakes

# If this share of Docs abstains, as long articles do, there may be none left to audit.
_NEARLY_ALL = 0.9
# A stray is a row that the calibration neither abstains on nor draws. A few are volunteered labels
# or borderline scores. More mean that over this share of the audits are another calibration's.
_FEW_STRAYS, _FOREIGN_SHARE = 2, 0.05
_EXPECTED_ROWS = 5  # It is odd to find no rows of a kind only if at least this many were expected.
NO_AUDIT = (
    "It marks no answers for audit, so people saw only the rows that abstained, and those say "
    "nothing about the answers that it gave. Calibrate it with audit=0.1 (--audit 0.1) on texts "
    "drawn at random, and then have a person check the marked answers too."
)


NO_AUDITED_ROWS = (
    "There are no audits among these rows. Abstained rows alone are the hard cases, and say "
    "nothing about the answers that the model gave. Have a person check the rows whose `audit` is "
    "true."
)


def _numbered(position: int) -> str:
    return f"index {position}"


@dataclass(frozen=True)
class Review:
    """What is known of how the rows reached people, beside what the calibration says."""

    progress: Progress | None = None  # How far the reviewers got. Only a file shows this.
    # False for a component that does not set `doc._.abstain`. Only the draw then says who saw what.
    routes: bool = True
    place: Callable[[int], str] = _numbered  # Names an example in messages.
    # A file's frequent texts. Without it, they are counted in the examples.
    census: Census | None = None

    @property
    def audits_done(self) -> float | None:
        return None if self.progress is None else self.progress.audits

    @property
    def abstained_done(self) -> float | None:
        return None if self.progress is None else self.progress.abstained

    def weights(self, rate: float) -> tuple[float, float]:
        """Return the weights of an audit and of a Doc that abstained, at this rate of audits."""
        chance = (self.abstained_done or 1) * (1 if self.routes else rate)
        return 1 / (rate * (self.audits_done or 1)), 1 / chance

    @property
    def unreviewed_share(self) -> float:
        """The share of the answered texts that are copies of frequent texts with no review."""
        return 0.0 if self.census is None else self.census.unreviewed_share

    def call_for_reviews(self) -> str:
        assert self.census is not None
        named = "; ".join(f"{place} ({count:,} copies)" for place, count in self.census.unreviewed)
        return (
            f"Frequent texts that nobody has reviewed make up {self.unreviewed_share:.1%} of the "
            f"answers. Review one copy of each, which counts for all its copies: {named}."
        )


@dataclass(frozen=True)
class Reviewed:
    """The reviewed Docs, each weighted by the inverse of its chance of having been seen."""

    calibration: Calibration
    review: Review
    evidence: Evidence
    answers: Answers
    abstained: NDArray  # Whether each Doc abstained.
    frequent: NDArray  # Whether each Doc is a copy of a frequent text. All such copies count.
    # The positions of the examples that this calibration would have shown to nobody.
    strays: NDArray

    @classmethod
    def of(cls, evidence: Evidence, calibration: Calibration, review: Review) -> "Reviewed":
        if (audit := calibration.audit) is None:
            raise CalibrationError(NO_AUDIT)
        docs, answers = evidence.docs, calibration.apply(evidence.predictions)
        flags = answers.doc_abstentions(len(docs))
        # People may well look at every Doc that the promised precision does not cover.
        undecided = np.array([flag is None for flag in flags]) & (answers.abstain is not None)
        abstains = flags.astype(bool)
        seen = audit.drawn(docs.text_hash) | (abstains & review.routes)
        of_audit, of_abstained = review.weights(audit.rate)
        weight = np.where(abstains, of_abstained, of_audit)
        if review.census is None:
            frequent = frequent_rows(docs.text_hash, ~abstains, np.where(seen, weight, 1))
        else:
            frequent = review.census.frequent[docs.position]
        seen |= frequent
        strays = docs.position[~seen & ~undecided & review.routes]
        whole = cls(calibration, review, evidence, answers, abstains, frequent, strays)
        weighted = replace(evidence, docs=replace(docs, weight=np.where(frequent, 1, weight)))
        rows = replace(whole, evidence=weighted).of_docs(seen)
        rows.require_confirmations()
        return rows

    @property
    def audit(self) -> Audit:
        assert self.calibration.audit is not None
        return self.calibration.audit

    @property
    def weights(self) -> tuple[float, float]:
        return self.review.weights(self.audit.rate)

    @property
    def positions(self) -> NDArray:
        return self.evidence.docs.position

    @property
    def in_backlog(self) -> NDArray:
        """Mark the Docs from a time when people reviewed only audits, or only abstained rows."""
        if self.review.progress is None:
            return np.zeros(len(self.positions), bool)
        return self.review.progress.backlog[self.positions]

    @property
    def is_audit(self) -> NDArray:
        return ~self.abstained & ~self.frequent

    @property
    def n_audited(self) -> int:
        """The number of different texts that were audited.

        The draw takes all of a text's copies or none.
        """
        return len(np.unique(self.evidence.docs.text_hash[self.is_audit]))

    @property
    def needs_audits(self) -> bool:
        return not (self.evidence.predictions.pooled and self.audit.abstained >= _NEARLY_ALL)

    @property
    def lacks_audits(self) -> bool:
        return not self.n_audited and (self.needs_audits or not len(self.positions))

    @property
    def lacks_abstained(self) -> bool:
        """Whether the Docs that abstained seem not to have been reviewed at all."""
        if self.review.abstained_done is not None:
            return not self.review.abstained_done
        return not self.abstained.any() and self._abstained_expected >= _EXPECTED_ROWS

    @property
    def _abstained_expected(self) -> float:
        (of_audit, of_abstained), share = self.weights, self.audit.abstained
        return self.n_audited * of_audit * share / max(1 - share, 0.01) / of_abstained

    def of_docs(self, kept: NDArray) -> "Reviewed":
        evidence, answers = self.evidence.of_docs(kept), self.answers.of_docs(kept)
        return replace(
            self,
            evidence=evidence,
            answers=answers,
            abstained=self.abstained[kept],
            frequent=self.frequent[kept],
        )

    @cached_property
    def draws(self) -> NDArray:
        """A number for each Doc. The copies of a text that one audit draw took share theirs."""
        text = np.unique(self.evidence.docs.text_hash, return_inverse=True)[1]
        is_certain = self.frequent | (self.abstained & self.review.routes)
        return np.where(is_certain, len(text) + np.arange(len(text)), text)

    @cached_property
    def is_first_of_draw(self) -> NDArray:
        first = np.unique(self.draws, return_index=True)[1]
        return np.isin(np.arange(len(self.draws)), first)

    def weighted(self, tally: Tally) -> Stakes:
        """Sum a tally for each Doc, scaled to the number of predictions that the Doc stands for."""
        weight = self.evidence.docs.weight
        # The promise also covers Docs that abstain, so skip the times when only one kind was
        # reviewed.
        if self.abstained[tally.doc].any():
            weight = weight * ~self.in_backlog
        wrong = np.bincount(tally.doc, 1 - tally.credit.astype(float), len(weight)).clip(0)
        return Stakes(wrong * weight, np.bincount(tally.doc, None, len(weight)) * weight)

    def _stakes_by_doc(self, promise: str, label: str | None) -> Stakes:
        """Scale each Doc's tally to at most 1.

        A bet needs a limit that is set beforehand, so no Doc counts for more than the largest did
        at calibration.
        """
        tally = self.calibration.promises[promise].tally(self.evidence, self.answers, label)
        (answered, abstained), weights = self.audit.largest[promise], self.weights
        limit = max(max(answered, 1) * weights[0], abstained * weights[1])
        wrong, total = self.weighted(tally)
        return Stakes(wrong / np.maximum(total, limit), total / np.maximum(total, limit))

    def stakes(self, promise: str, label: str | None) -> Stakes:
        """Return each Doc's stake, counting every copy of a text as the traffic has them.

        The copies that one draw took are one bet. It is placed at a random one of them, so that
        each stretch of time has its due share. The limit grows to fit the most repeated text.
        """
        draws, census = self.draws, self.review.census
        limit = max(most_copies(draws), 1 if census is None else census.most_copies)
        order = np.argsort(random_draws("copies", self.positions))
        names, first = np.unique(draws[order], return_index=True)
        placed_at = order[first][names.searchsorted(draws)]
        by_doc = self._stakes_by_doc(promise, label)
        return Stakes(*(np.bincount(placed_at, x, len(draws)) / limit for x in by_doc))

    def lenient_stakes(self, promise: str, label: str | None) -> Stakes:
        """Like `stakes`, but count the mistakes of a drawn text only in its first copy.

        That flatters the model. In return the limit stays low, so a fall in quality shows sooner.
        """
        wrong, total = self._stakes_by_doc(promise, label)
        repeated = wrong * ~self.is_first_of_draw
        return Stakes(wrong - repeated, total - repeated)

    @property
    def has_foreign_rows(self) -> bool:
        """Whether there are so many strays that another calibration seems to have chosen rows.

        Of another calibration's audits, a share of `1 - rate` are strays under this one. A file's
        `calibration` column settles who chose its rows, unless there are more such audits than
        our own.
        """
        is_marked = self.review.census is not None
        tolerated = (1 if is_marked else _FOREIGN_SHARE) * (1 - self.audit.rate) * self.n_audited
        return len(self.strays) > max(_FEW_STRAYS, tolerated)

    def require_confirmations(self) -> None:
        """Raise if reviewers wrote only corrections, so that the model would always look wrong."""
        audits = self.is_audit[self.evidence.doc] & self.evidence.under_promise(self.answers)
        mistaken = self.evidence.doc[audits & ~self.evidence.correct(self.answers)]
        count, done = len(np.unique(self.evidence.doc[audits])), self.review.audits_done
        if done is not None and count >= _EXPECTED_ROWS and len(np.unique(mistaken)) == count:
            raise CalibrationError(
                f"All {count:,} audits that are filled in are corrections, so the model always "
                "looks wrong. An empty cell means that nobody looked. Write ok in each audit that "
                "was checked and is right."
            )

    def notes(self) -> Iterator[str]:
        """Yield a sentence for each thing that is odd about the rows."""
        if len(self.strays):
            cause = (
                "There are so many that they probably come from another calibration, and then the "
                "other rows are not a fair sample either. For texts that were drawn at random, use "
                "`evaluate`."
                if self.has_foreign_rows
                else "Labels that people volunteer are not a random sample."
            )
            yield (
                f"Left out {len(self.strays):,} rows that this calibration neither abstains on nor "
                f"marks for audit (first: {self.review.place(int(self.strays[0]))}). {cause}"
            )
        if len(waiting := self.positions[self.in_backlog]):
            yield (
                f"{len(waiting):,} rows are from a time when only audits, or only rows that "
                f"abstained, were reviewed (first: {self.review.place(int(waiting[0]))}). Until "
                "the rest from that time are reviewed, they count only for a classifier's "
                "precision."
            )
        count, expected = int(self.abstained.sum()), self._abstained_expected
        unknown = self.review.abstained_done is None
        if self.lacks_abstained:
            yield "No row that abstained was reviewed, so these rows show only the answered Docs."
        elif unknown and count < expected / 2 and expected >= 8 * _EXPECTED_ROWS:
            yield (
                f"Only {count:,} rows abstained, where the calibration would lead one to expect "
                f"{expected:,.0f}. If some were not reviewed, the sample is biased."
            )
        switches = int((self.abstained[1:] != self.abstained[:-1]).sum())
        if switches < min(count, self.n_audited) / 20:
            yield (
                "The rows seem out of order: those that abstained are apart from the audits. An "
                "alarm and a change can be trusted only in rows that are in order of time."
            )
