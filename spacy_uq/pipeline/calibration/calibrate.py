"""Fitting a calibration on collected evidence and installing it, for any component."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from ...core.audits.draw import name_of
from ...core.calibration.fitted import Calibration, features_of
from ...core.calibration.fitting import fit_calibration
from ...core.calibration.novelty import Bank
from ...core.calibration.request import Request
from ...core.calibration.summary import Summary
from ...core.evidence import Evidence
from ...core.predictions import KINDS, ClassPredictions, Detail
from ...core.promises.refusal import CalibrationError
from ..judging.collect import Collector, scores_of
from ..sources.protocol import Source

_REFERENCE_TEXTS = 50_000
Reference = Sequence[str | Doc]


@dataclass(frozen=True)
class CalibrationJob:
    """One source's calibration, while its evidence is gathered. A repair is a subclass."""

    collector: Collector
    request: Request

    def fit(self, reference: Reference | None) -> Calibration:
        """Fit the calibration. Raises CalibrationError unless every promise can be made."""
        try:
            calibration = self.fit_what_is_attainable(reference)
            summary = Summary(calibration.summary)
            if list(summary.refusals()):
                reasons = [*self.explain_refusal(calibration), *summary.label_mismatch()]
                raise CalibrationError(" ".join(reasons))
        except CalibrationError as error:
            name = self.collector.source.name
            raise CalibrationError(f"Cannot calibrate {name}. {error}") from None
        return calibration

    def fit_what_is_attainable(self, reference: Reference | None) -> Calibration:
        return fit_collected(self.collector, self.request, reference)

    def explain_refusal(self, calibration: Calibration) -> list[str]:
        return list(Summary(calibration.summary).refusals())


def fit_and_install(
    jobs: Sequence[CalibrationJob], reference: Reference | None = None
) -> list[Summary]:
    """Fit and install every calibration. If any is refused, none is installed."""
    fitted = [job.fit(reference) for job in jobs]
    return install_together([job.collector.source for job in jobs], fitted)


def install_together(sources: Sequence[Source], fitted: list[Calibration]) -> list[Summary]:
    """Install the calibrations of one pipeline's sources."""
    return list(map(install, sources, _with_one_draw(fitted)))


def _with_one_draw(fitted: list[Calibration]) -> list[Calibration]:
    """Give the calibrations one audit name, so that their components draw the same Docs."""
    names = [each.audit.name.encode() for each in fitted if each.audit]

    def renamed(each: Calibration) -> Calibration:
        if each.audit is None:
            return each
        audit = replace(each.audit, name=name_of(names, each.audit.rate))
        return replace(each, audit=audit, summary={**each.summary, "calibration": audit.name})

    return list(map(renamed, fitted))


def collector_for(
    nlp: Language, source: Source, request: Request, earlier: Calibration | None = None
) -> Collector:
    """Make a collector that gathers all that `request` needs.

    With an `earlier` calibration, it predicts as the source did under that calibration.
    """
    source.host.move_to(nlp)
    detail = request.for_task(source.task).detail | Detail(tokens=True)
    if earlier is not None:
        detail |= earlier.detail
    kind = source.collector_class("calibration" if earlier is None else "repair")
    return kind(nlp, source, detail, request.label_map)


def labelled_evidence(collector: Collector) -> Evidence:
    """Return the collector's evidence. Raises CalibrationError if it has no usable true labels."""
    if (evidence := collector.evidence()) is None:
        raise CalibrationError(
            f"None of the {collector.n_examples} examples is annotated for its task, which is "
            f"{collector.source.task}."
        )
    if collector.only_predictions:
        raise CalibrationError(
            "Every example's annotation is a spacy-uq model's own prediction, and none has been "
            "corrected. Calibrate on labels that people have given."
        )
    _require_one_label(evidence)
    return evidence


def fit_collected(
    collector: Collector, request: Request, reference: Reference | None = None
) -> Calibration:
    """Fit whichever promises the evidence can carry. The summary names those that are refused."""
    evidence = labelled_evidence(collector)
    refuse_if_reviewed(collector, "For a promise that holds, pass reviewed=True (--reviewed).")
    calibration = fit_calibration(evidence, request, _bank(collector, reference))
    return collector.completed(calibration, evidence)


def refuse_if_reviewed(collector: Collector, remedy: str) -> None:
    """Raise CalibrationError if the examples are rows sent for review, and not a random sample."""
    source, evidence = collector.source, collector.evidence()
    audit = earlier.audit if (earlier := source.calibration.current()) else None
    if audit and evidence is not None and audit.chose(evidence.docs.text_hash):
        raise CalibrationError(
            f"These are rows that {source.name} sent for review. They are not a random sample, "
            f"because the hard cases are too common among them. {remedy}"
        )


def install(source: Source, calibration: Calibration) -> Summary:
    """Replace the source's calibration, and warn of each promise or setting that this ends."""
    earlier = source.calibration.current()
    promised = {} if earlier is None else earlier.promises
    lost = {name: each.level for name, each in promised.items() if name not in calibration.promises}
    if lost:
        named = " and ".join(f"{name}={level}" for name, level in lost.items())
        warnings.warn(
            f"{source.name} no longer promises {named}, because a new calibration replaces the old "
            "one. To keep a promise, ask for it again.",
            stacklevel=5,
        )
    if earlier and (earlier.max_novelty or 1) < 1 and calibration.max_novelty is None:
        warnings.warn(
            f"{source.name} no longer abstains on strange text. To keep that, pass "
            f"max_novelty={earlier.max_novelty} again.",
            stacklevel=5,
        )
    if earlier and earlier.audit and "audit" not in calibration.summary:
        warnings.warn(
            f"{source.name} no longer marks Docs for audit. To keep that, pass "
            f"audit={earlier.audit.rate} again.",
            stacklevel=5,
        )
    for note in calibration.summary.get("notes", ()):
        warnings.warn(f"{source.name}: {note}", stacklevel=5)
    for ended in source.promises_ended_by(calibration):
        lost[ended.name] = ended.level
        warnings.warn(
            f"{source.name} withdraws its promise of {ended.name}={ended.level}: {ended.reason}",
            stacklevel=5,
        )
    summary = {**calibration.summary, "lost_promises": lost}
    source.calibration.store(replace(calibration, summary=summary))
    return Summary(summary)


def _require_one_label(evidence: Evidence) -> None:
    if evidence.predictions.task == "textcat":
        doc, names = evidence.truths.doc, evidence.truths.name
        if len(several := np.flatnonzero(np.bincount(doc) > 1)):
            first = several[0]
            raise CalibrationError(
                "This classifier takes one label for each text, but example "
                f"{evidence.docs.position[first] + 1} has {names[doc == first].tolist()}. Keep one "
                "of them, or use a multi-label classifier."
            )


def _bank(collector: Collector, reference: Reference | None) -> Bank | None:
    """Choose the known texts for novelty. None means the calibration examples themselves."""
    nlp, source = collector.nlp, collector.source
    if not issubclass(KINDS[source.task], ClassPredictions):
        return None
    if reference is None:
        earlier = source.calibration.current()
        bank = earlier.novelty.bank if earlier and earlier.novelty else None
        return bank if bank and bank.is_of_reference else None
    kept = np.sort(np.random.default_rng(0).permutation(len(reference))[:_REFERENCE_TEXTS])
    docs = (nlp.make_doc(x) if isinstance(x := reference[i], str) else x for i in kept.tolist())
    features = [features_of(part.predictions(Detail())) for part in scores_of(nlp, source, docs)]
    found = [some for some in features if some is not None]
    return Bank.of_reference(np.concatenate(found)) if found else None
