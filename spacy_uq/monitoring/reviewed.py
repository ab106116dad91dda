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

_NEARLY_ALL = 0.9  # of Docs: where so many abstain, as articles do, there may be none to audit
# A stray is a row that the calibration neither abstains on nor draws. A few are volunteered labels
# or borderline scores. More mean that over this share of the audits are another calibration's.
_FEW_STRAYS, _FOREIGN_SHARE = 2, 0.05
_EXPECTED_ROWS = 5  # of a kind, before it is odd that there are none
NO_AUDIT = (
    "It marks no answers for audit, so people saw only what it abstained on, and abstained rows "
    "alone say nothing of the answers that it gives. Calibrate it with audit=0.1 (--audit 0.1) on "
    "texts drawn at random, and have the marked ones checked too."
)


def _numbered(position: int) -> str:
    return f"index {position}"


@dataclass(frozen=True)
class Review:
    """What is known of how the rows reached people, beside what the calibration says."""

    progress: Progress | None = None  # if a file shows it; its backlog is for each example
    # False for a component that does not set `doc._.abstain`. Only the draw then says who saw what.
    routes: bool = True
    place: Callable[[int], str] = _numbered  # of an example, for messages
    census: Census | None = None  # if a file shows it; or else the examples are counted

    @property
    def audits_done(self) -> float | None:
        return None if self.progress is None else self.progress.audits

    @property
    def abstained_done(self) -> float | None:
        return None if self.progress is None else self.progress.abstained

    def weights(self, rate: float) -> tuple[float, float]:
        """Of an audit, and of a Doc that abstained, at that rate of audits."""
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
            f"answers. Fill in one copy of each, which stands for them all: {named}."
        )


@dataclass(frozen=True)
class Reviewed:
    """Each Doc is weighted by the inverse of its chance of having been seen."""

    calibration: Calibration
    review: Review
    evidence: Evidence
    answers: Answers
    abstained: NDArray  # for each Doc
    frequent: NDArray  # the copies of frequent texts, which are all counted. The rest are audits.
    strays: NDArray  # the positions of examples that this calibration would have shown to nobody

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
        """The Docs from a time when people reviewed only one of the two kinds."""
        if self.review.progress is None:
            return np.zeros(len(self.positions), bool)
        return self.review.progress.backlog[self.positions]

    @property
    def is_audit(self) -> NDArray:
        return ~self.abstained & ~self.frequent

    @property
    def n_audited(self) -> int:
        """In different texts, since the draw takes all of a text's copies or none."""
        return len(np.unique(self.evidence.docs.text_hash[self.is_audit]))

    @property
    def needs_audits(self) -> bool:
        return not (self.evidence.predictions.pooled and self.audit.abstained >= _NEARLY_ALL)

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

    def since(self, position: int) -> "Reviewed":
        return self.of_docs(self.positions >= position)

    @cached_property
    def draws(self) -> NDArray:
        """For each Doc, a number that it shares with those that the same draw sent for review."""
        text = np.unique(self.evidence.docs.text_hash, return_inverse=True)[1]
        is_certain = self.frequent | (self.abstained & self.review.routes)
        return np.where(is_certain, len(text) + np.arange(len(text)), text)

    @cached_property
    def is_first_of_draw(self) -> NDArray:
        first = np.unique(self.draws, return_index=True)[1]
        return np.isin(np.arange(len(self.draws)), first)

    def weighted(self, tally: Tally) -> Stakes:
        """For each Doc, in the number of predictions in all the traffic that it stands for."""
        weight = self.evidence.docs.weight
        if self.abstained[tally.doc].any():  # so it takes both kinds
            weight = weight * ~self.in_backlog
        wrong = np.bincount(tally.doc, 1 - tally.credit.astype(float), len(weight)).clip(0)
        return Stakes(wrong * weight, np.bincount(tally.doc, None, len(weight)) * weight)

    def _stakes_by_doc(self, promise: str, label: str | None) -> Stakes:
        """A bet needs a limit that is set beforehand, so no Doc counts for more than the largest
        at calibration did.
        """
        tally = self.calibration.promises[promise].tally(self.evidence, self.answers, label)
        (answered, abstained), weights = self.audit.largest[promise], self.weights
        limit = max(max(answered, 1) * weights[0], abstained * weights[1])
        wrong, total = self.weighted(tally)
        return Stakes(wrong / np.maximum(total, limit), total / np.maximum(total, limit))

    def stakes(self, promise: str, label: str | None) -> Stakes:
        """For each Doc, with every copy counted, as the traffic has them.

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
        """As `stakes`, but the mistakes in a text that was drawn count only in its first copy.

        That flatters the model. In return the limit stays low, so a fall shows sooner.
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
        """People who write only where the model is wrong would make it look wrong every time."""
        audits = self.is_audit[self.evidence.doc] & self.evidence.under_promise(self.answers)
        mistaken = self.evidence.doc[audits & ~self.evidence.correct(self.answers)]
        count, done = len(np.unique(self.evidence.doc[audits])), self.review.audits_done
        if done is not None and count >= _EXPECTED_ROWS and len(np.unique(mistaken)) == count:
            raise CalibrationError(
                f"All {count:,} audits that are filled in are corrections, and the others are "
                "empty, which means that nobody looked. That sample is biased: write ok in each "
                "one that was checked and is right."
            )

    def notes(self) -> Iterator[str]:
        """What is odd about the rows."""
        if len(self.strays):
            cause = (
                "So many suggest that they come from another calibration, and then the rest are no "
                "fair sample either. For texts that were drawn at random, use `evaluate`."
                if self.has_foreign_rows
                else "A label that was volunteered is no random sample."
            )
            yield (
                f"Left out {len(self.strays):,} rows that this calibration neither abstains on nor "
                f"marks for audit (first: {self.review.place(int(self.strays[0]))}). {cause}"
            )
        if len(waiting := self.positions[self.in_backlog]):
            yield (
                f"{len(waiting):,} rows are from a time when only audits, or only rows that "
                f"abstained, were reviewed (first: {self.review.place(int(waiting[0]))}). They "
                "count only for a classifier's precision until the others are done."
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
