"""`spacy_uq.calibrate`: one path for every component."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ...cascades.collectors import WeighingCollector
from ...cascades.component import WEIGHT, Cascade
from ...core.audits.draw import name_of
from ...core.calibration.fitted import Calibration, features_of
from ...core.calibration.fitting import MIN_PREDICTIONS, fit_calibration
from ...core.calibration.novelty import Bank
from ...core.calibration.request import Request
from ...core.calibration.summary import Summary
from ...core.evidence import Evidence, customer_numbers
from ...core.predictions import KINDS, ClassPredictions, Detail
from ...core.promises.protocol import Level
from ...core.promises.refusal import CalibrationError, require
from ...monitoring.repair import continued, fit_repair
from ...monitoring.reviewed import NO_AUDIT, Review
from ..judging.collect import Collector, batches, scores_of, validated
from ..sources.protocol import Source, choose_sources, routes

_REFERENCE_TEXTS = 50_000
_ASK_FOR_LESS = "To repair its other promises and give this one up, ask for those alone."
Reference = Sequence[str | Doc]


def calibrate(
    nlp: Language,
    examples: Iterable[Example],
    *,
    components: Iterable[str] | None = None,
    coverage: Level | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    redact: Level | None = None,
    max_novelty: float | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    reference: Iterable[str | Doc | Example] | None = None,
    audit: float | None = None,
    reviewed: bool = False,
    groups: Iterable[Any] | None = None,
) -> dict[str, Summary]:
    """Fit the uq components in place, on examples that neither trained nor chose the model.

    coverage: the share of texts whose `label_set` holds the true label.
    precision: the share of answers that are right, among those where `abstain` is False.
    recall: the share of true entities that are in `doc._.candidates`.
    redact: the share of true mentions that `doc._.redactions` hides whole.
    max_novelty: a classifier also abstains on a text that is stranger than this share of the
        examples. Precision is tested on both rules together.
    risk: the chance that a promise of precision, recall or redaction may fail.
    label_map: what the examples call the model's labels, such as {"PERSON": "PER"}.
    reference: the known texts that `novelty` is measured against; by default, those of the last
        calibration that was given any, or else the examples.
    audit: the share of the Docs that do not abstain which `doc._.audit` marks for a person.
    reviewed: repair the current calibration. The examples are those that it showed to people, in
        order of time: the Docs that abstained and the audits. Each is weighted by its chance of
        being seen, and if they show a change, only those after it are used. What is not asked for
        stays as it was: the promises, `max_novelty`, `audit` and `label_map`.
    groups: each example's customer or thread, or None where it has none. The promises then allow
        for mistakes that cluster in a group.

    Each promise also takes a dict with a level for each label: the model's labels for coverage,
    and the examples' for the others.

    Returns a summary by component name. Raises CalibrationError, and changes nothing, if the
    examples cannot support a promise. Every promise holds only for text like the examples.
    """
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(risk, label_map, max_novelty, audit, **levels)
    sources = choose_sources(nlp, components)
    request.check_tasks([source.task for source in sources.values()])
    request.check_labels({label for source in sources.values() for label in source.labels})
    if reviewed and reference is not None:
        raise ValueError("A repair keeps the known texts of novelty, so it takes no reference.")
    known = None if reference is None else _texts_of_reference(reference)
    jobs = {
        name: Job.of(nlp, source, request, Review(routes=routes(nlp, source)) if reviewed else None)
        for name, source in sources.items()
    }
    for batch in batches(validated(examples, "spacy_uq.calibrate")):
        for job in jobs.values():
            job.collector.add(batch)
    if groups is not None:
        customers = customer_numbers(groups)
        for job in jobs.values():
            if len(customers) != (count := job.collector.n_examples):
                raise ValueError(f"groups has {len(customers)} items, for {count} examples.")
            job.collector.about_examples = {"customer": customers}
    return dict(zip(jobs, fit_and_install(list(jobs.values()), known), strict=True))


@dataclass(frozen=True)
class Job:
    """One source's calibration, or with a `review` its repair, while its evidence is gathered."""

    collector: Collector
    request: Request
    review: Review | None

    @classmethod
    def of(cls, nlp: Language, source: Source, request: Request, review: Review | None) -> "Job":
        if review is None:
            return cls(collector_for(nlp, source, request), request, None)
        source.host.move_to(nlp)
        if (earlier := source.calibration.current()) is None or earlier.audit is None:
            why = NO_AUDIT if earlier else "It has no calibration to tell who saw which rows."
            raise CalibrationError(f"Cannot repair {source.name}. {why}")
        request = continued(request.for_task(source.task), earlier)
        collector = collector_for(nlp, source, request)
        collector.detail |= earlier.detail
        if isinstance(collector, WeighingCollector):  # another weight would have shown other rows
            collector.weights = [earlier.tuned[WEIGHT]]
        return cls(collector, request, review)

    def fit(self, reference: Reference | None) -> Calibration:
        """Raises CalibrationError unless every promise can be made."""
        try:
            calibration = fit_collected(self.collector, self.request, reference, self.review)
            summary = Summary(calibration.summary)
            if refusals := list(summary.refusals()):
                about = [summary["repair"], *summary["notes"]] if self.review else []
                remedy = [_ASK_FOR_LESS] if self.review and calibration.promises else []
                mismatch = summary.label_mismatch()
                raise CalibrationError(" ".join([*about, *refusals, *remedy, *mismatch]))
        except CalibrationError as error:
            name = self.collector.source.name
            raise CalibrationError(f"Cannot calibrate {name}. {error}") from None
        return calibration


def fit_and_install(jobs: Sequence[Job], reference: Reference | None = None) -> list[Summary]:
    """All of them, or none."""
    fitted = _with_one_draw([job.fit(reference) for job in jobs])
    return [install(job.collector.source, each) for job, each in zip(jobs, fitted, strict=True)]


def _with_one_draw(fitted: list[Calibration]) -> list[Calibration]:
    """Components that are calibrated together audit the same Docs."""
    names = [each.audit.name.encode() for each in fitted if each.audit]

    def renamed(each: Calibration) -> Calibration:
        if each.audit is None:
            return each
        audit = replace(each.audit, name=name_of(names, each.audit.rate))
        return replace(each, audit=audit, summary={**each.summary, "calibration": audit.name})

    return list(map(renamed, fitted))


def collector_for(nlp: Language, source: Source, request: Request) -> Collector:
    """One that gathers all that `request` needs."""
    source.host.move_to(nlp)
    detail = request.for_task(source.task).detail | Detail(tokens=True)
    if isinstance(source, Cascade):
        return WeighingCollector(nlp, source, detail, request.label_map)
    return Collector(nlp, source, detail, request.label_map)


def fit_collected(
    collector: Collector,
    request: Request,
    reference: Reference | None = None,
    review: Review | None = None,
) -> Calibration:
    """With whichever promises the evidence can carry; its summary names those refused."""
    if (evidence := collector.evidence()) is None:
        raise CalibrationError(f"None of the {collector.n_examples} examples is annotated for it.")
    if collector.only_predictions:
        raise CalibrationError(
            "Every example's annotation is a spacy-uq model's own prediction, and none has been "
            "corrected. Calibrate on labels that people have given."
        )
    _require_one_label(evidence)
    if review is None:
        refuse_if_reviewed(collector, "For a promise that holds, pass reviewed=True (--reviewed).")
        calibration = fit_calibration(evidence, request, _bank(collector, reference))
    else:
        earlier = collector.source.calibration.current()
        assert earlier is not None
        calibration = fit_repair(evidence, request, earlier, review)
    return collector.completed(calibration, evidence)


def refuse_if_reviewed(collector: Collector, remedy: str) -> None:
    """For examples that are being taken for a random sample."""
    source, evidence = collector.source, collector.evidence()
    audit = earlier.audit if (earlier := source.calibration.current()) else None
    if audit and evidence is not None and audit.chose(evidence.docs.text_hash):
        raise CalibrationError(
            f"These are rows that {source.name} sent for review, among which the hard cases are "
            f"too common. {remedy}"
        )


def install(source: Source, calibration: Calibration) -> Summary:
    """In place of the source's earlier calibration, whose other promises end with a warning."""
    earlier = source.calibration.current()
    promised = {} if earlier is None else earlier.promises
    lost = {name: each.level for name, each in promised.items() if name not in calibration.promises}
    if lost:
        named = " and ".join(f"{name}={level}" for name, level in lost.items())
        warnings.warn(
            f"{source.name} no longer promises {named}: a calibration replaces the one before. To "
            "keep a promise, ask for it again.",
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
    if isinstance(source, Cascade) and source.agreement and not source.keeps_answers(calibration):
        lost["agreement"] = source.agreement
        warnings.warn(
            f"{source.name} withdraws its promise of agreement={source.agreement}: fitted to these "
            "labels, it is more often right and no longer always follows the strong model.",
            stacklevel=5,
        )
    summary = {**calibration.summary, "lost_promises": lost}
    source.calibration.store(replace(calibration, summary=summary))
    return Summary(summary)


def _require_one_label(evidence: Evidence) -> None:
    if evidence.predictions.task == "textcat":
        doc, names = evidence.truths.doc, evidence.truths.name
        for first in np.flatnonzero(np.bincount(doc) > 1)[:1]:
            raise CalibrationError(
                f"It takes one label a text, but example {evidence.docs.position[first] + 1} has "
                f"{names[doc == first].tolist()}."
            )


def _texts_of_reference(reference: Iterable[str | Doc | Example]) -> Reference:
    if isinstance(reference, str | Doc):
        raise TypeError("reference takes many texts, not one.")
    items = [item.predicted if isinstance(item, Example) else item for item in reference]
    items = [item for item in items if len(item)]
    require(len(items), MIN_PREDICTIONS, "non-empty texts", "reference")
    return items


def _bank(collector: Collector, reference: Reference | None) -> Bank | None:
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
