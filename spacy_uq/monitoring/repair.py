"""A new calibration from the rows that people saw under the last one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.audits.draw import random_draws
from ..core.calibration.drift import DriftBaseline
from ..core.calibration.fitted import Calibration
from ..core.calibration.fitting import fit_calibration
from ..core.calibration.request import Request
from ..core.evidence import Evidence
from ..core.promises import REDACT
from ..core.promises.protocol import Tally
from ..core.promises.refusal import CalibrationError, require
from ..stats.betting import Stakes
from ..stats.change import Series, last_change
from .alarms import watches_of
from .reviewed import NO_AUDITED_ROWS, Review, Reviewed

MIN_AUDITS = 10
# The significance level for a change in each series. A false change only wastes the earlier rows,
# but a missed one can make the promise false.
_CHANGE_ALPHA = 0.02
_SUREST_SHARES = (1, 2 / 3, 1 / 3)
# If the betting test's wealth reaches this, which is well short of an alarm, a repair drops the
# rows from before the trouble began.
_SUSPICION = 5.0


def continued(request: Request, earlier: Calibration) -> Request:
    """Fill in whatever the request leaves out from the earlier calibration."""
    levels = request.levels or {name: promise.level for name, promise in earlier.promises.items()}
    return replace(
        request,
        levels=levels,
        label_map=request.label_map or earlier.label_map,
        max_novelty=request.max_novelty or earlier.max_novelty,
        audit=earlier.audit.rate if request.audit is None and earlier.audit else request.audit,
    )


def _onset_of_trouble(rows: Reviewed) -> int:
    """Return the latest position at which trouble began, among the promises now in doubt, or 0."""
    onsets = [0]
    for by_label in watches_of(rows, 1 / _SUSPICION, 1).values():
        for watch in by_label.values():
            if watch.wealth is not None and watch.wealth.log_total[-1] >= -np.log(watch.alpha):
                row = watch.wealth.onset(len(watch.positions) - 1)
                onsets.append(int(watch.positions[row]) if row else 0)
    return max(onsets)


def _mistakes_among_the_surest(rows: Reviewed) -> Iterator[Stakes]:
    """Yield the mistakes among all answers, the surest two thirds and the surest third.

    A stricter threshold relies on the surest answers, and a rise among them would be lost in the
    total.
    """
    evidence, answers = rows.evidence, rows.answers
    judged, right = evidence.under_promise(answers), evidence.correct(answers)
    order = np.flatnonzero(judged)[np.argsort(-answers.confidence[judged], kind="stable")]
    reached = evidence.weight[order].cumsum()
    for share in _SUREST_SHARES:
        some = order[reached <= share * reached.max(initial=0)]
        yield rows.weighted(Tally(evidence.doc[some], right[some]))


def start_of_today(rows: Reviewed) -> int:
    """Return the position of the first example after the last change, or 0.

    A change is a rise in mistakes, or a move in the share that abstains. The first test picks rows
    for looking bad and the second reads no label, so neither flatters the rows that are left.
    """
    rows = rows.of_docs(rows.is_first_of_draw)
    fair = 1.0 - rows.in_backlog
    series = [
        Series(Stakes(rows.abstained * fair, fair), False),
        *(Series(mistakes, True) for mistakes in _mistakes_among_the_surest(rows)),
        *(Series(rows.lenient_stakes(name, None), True) for name in rows.calibration.promises),
    ]
    row = last_change(series, _CHANGE_ALPHA)
    return max(int(rows.positions[row]) if row else 0, _onset_of_trouble(rows))


def _require_fair_sample(rows: Reviewed) -> None:
    """Raise CalibrationError unless the rows, once weighted, can stand for all the traffic."""
    if rows.review.unreviewed_share:
        raise CalibrationError(rows.review.call_for_reviews())
    if rows.has_foreign_rows:
        raise CalibrationError(
            f"{len(rows.strays):,} of these rows neither abstain nor are marked for audit (first: "
            f"{rows.review.place(int(rows.strays[0]))}), so they come from another calibration, "
            "and their chance of being seen is unknown. Pass only the rows that this calibration "
            "sent for review or, if they were drawn at random, leave out reviewed=True."
        )
    if rows.lacks_audits:
        raise CalibrationError(NO_AUDITED_ROWS)
    if rows.lacks_abstained:
        raise CalibrationError(
            "None of the rows that abstained was reviewed. Audits alone are the easy cases, and a "
            "threshold that was set on them would let the hard ones through."
        )


def _even_sample(evidence: Evidence) -> Evidence:
    """Thin out the Docs that were likelier to be seen, until all had the same chance."""
    docs = evidence.docs
    return evidence.of_docs(
        random_draws("even", docs.text_hash ^ docs.position) * docs.weight.max() < docs.weight
    )


def _require_same_secrets(earlier: Calibration, repaired: Calibration) -> None:
    """Raise if a redactor would stop hiding a label only because these rows happen to lack it."""
    if REDACT not in earlier.promises or REDACT not in repaired.promises:
        return
    old, new = (set(each.summary["redacted_labels"]) for each in (earlier, repaired))
    if isinstance(repaired.promises[REDACT].level, float) and (lost := sorted(old - new)):
        raise CalibrationError(
            f"The redactor hides {lost}, but these rows mention none, so the repair could not "
            "learn to hide them. Review more rows, or give redact a level for each label that is "
            "still to be hidden."
        )


def _fit(rows: Reviewed, request: Request) -> Calibration:
    if rows.needs_audits:
        require(rows.n_audited, MIN_AUDITS, "audits", "A repair")
    require(len(rows.positions), MIN_AUDITS, "reviewed rows", "A repair")
    # Keep the novelty. A text that the model never learnt is still strange, even if it is common.
    earlier = rows.calibration
    repaired = fit_calibration(rows.evidence, request, novelty=earlier.novelty)
    _require_same_secrets(earlier, repaired)
    even = _even_sample(rows.evidence)
    profile = repaired.drift_profile(even.docs.profile, even.predictions)
    return replace(repaired, drift=DriftBaseline.of(profile))


def fit_repair(
    evidence: Evidence, request: Request, earlier: Calibration, review: Review
) -> Calibration:
    """Fit a calibration for the traffic since the last change that the reviewed rows show."""
    given = Reviewed.of(evidence, earlier, review)
    _require_fair_sample(given)
    start = start_of_today(given)
    rows = given.of_docs(~given.in_backlog & (given.positions >= start))
    used = f"{len(rows.positions):,} reviewed rows, {rows.n_audited:,} of them audits"
    said = f"The repair uses all {used}, as they show no change."
    if start:
        said = (
            f"The rows show a change at {review.place(start)}, so the repair uses the last {used}."
        )
    try:
        repaired = _fit(rows, request)
    except CalibrationError as error:
        raise CalibrationError(" ".join([said, *given.notes(), str(error)])) from None
    summary: dict[str, Any] = {
        "reviewed": len(evidence.docs),
        "used": len(rows.positions),
        "audited": rows.n_audited,
        "changed_at": start or None,
        "repair": said,
        "notes": list(given.notes()),
    }
    return replace(repaired, summary={**repaired.summary, **summary})
