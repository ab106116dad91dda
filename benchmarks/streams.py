"""Traffic as arrays: the Docs that a calibration shows to people, and what it delivers."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spacy_uq.core.audits.draw import abstaining_docs
from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence, joined_evidence
from spacy_uq.core.promises.refusal import CalibrationError
from spacy_uq.core.rows import Rows
from spacy_uq.monitoring.alarms import Monitoring
from spacy_uq.monitoring.repair import continued, fit_repair
from spacy_uq.monitoring.reviewed import Review, Reviewed


def _reordered(table: Any, new_number: NDArray) -> Any:
    table = table.take(np.argsort(new_number[table.doc], kind="stable"))
    inner = {f.name: x for f in fields(table) if isinstance(x := getattr(table, f.name), Rows)}
    inner = {name: _reordered(rows, new_number) for name, rows in inner.items()}
    return replace(table, doc=new_number[table.doc], **inner)


def in_order(evidence: Evidence, docs: NDArray) -> Evidence:
    """Those Docs, none of them twice, as a stream."""
    kept = np.isin(np.arange(len(evidence.docs)), docs)
    stream = _reordered(evidence.of_docs(kept), np.argsort(docs))
    return replace(stream, docs=replace(stream.docs, position=np.arange(len(docs))))


def resampled(evidence: Evidence, count: int, rng: np.random.Generator) -> Evidence:
    """Traffic for which `evidence` is the whole population. Each draw stands for a new text."""
    times = np.bincount(rng.integers(len(evidence.docs), size=count), minlength=len(evidence.docs))
    drawn = joined_evidence([evidence.of_docs(times > i) for i in range(times.max())])
    hashes = rng.integers(2**62, size=count).astype(drawn.docs.text_hash.dtype)
    docs = replace(drawn.docs, text_hash=hashes, group=hashes)
    return in_order(replace(drawn, docs=docs), rng.permutation(count))


def shown(calibration: Calibration, traffic: Evidence) -> Evidence:
    """The Docs that abstain or are marked for audit. They keep their positions."""
    assert calibration.audit is not None
    abstains = abstaining_docs(calibration.apply(traffic.predictions), len(traffic.docs))
    return traffic.of_docs(abstains | calibration.audit.drawn(traffic.docs.text_hash))


def watched(calibration: Calibration, seen: Evidence, alpha: float = 0.05) -> dict[str, Any]:
    return Monitoring(Reviewed.of(seen, calibration, Review()), alpha).figures


def repaired(calibration: Calibration, seen: Evidence) -> Calibration | None:
    """With the same promises. None if it is refused."""
    try:
        new = fit_repair(seen, continued(Request(), calibration), calibration, Review())
    except CalibrationError:
        return None
    return None if new.summary["refused"] else new


def delivered(calibration: Calibration, traffic: Evidence) -> dict[str, Any]:
    """The figures of its precision, from every label."""
    answers = calibration.apply(traffic.predictions)
    return calibration.promises["precision"].check(traffic, answers).figures
