"""`spacy_uq.calibrate`. It is above the jobs, because with `reviewed=True` it is a repair."""

from collections.abc import Iterable, Mapping
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from .core.calibration.fitting import MIN_PREDICTIONS
from .core.calibration.request import Request
from .core.calibration.summary import Summary
from .core.promises.protocol import Level
from .core.promises.refusal import require
from .monitoring.repair_job import RepairJob
from .monitoring.reviewed import Review
from .pipeline.calibration.calibrate import (
    CalibrationJob,
    Reference,
    collector_for,
    fit_and_install,
)
from .pipeline.judging.collect import batches, set_customers, validated
from .pipeline.sources.protocol import choose_sources, routes


def calibrate(
    nlp: Language,
    examples: Iterable[Example],
    *,
    components: Iterable[str] | None = None,
    coverage: Level | None = None,
    precision: Level | None = None,
    label_precision: Level | None = None,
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
    label_precision: for multi-label, the share of the `labels` given that are right. The less
        sure ones are held back.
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

    Each promise also takes a dict with a level for each label, under the examples' names.

    Returns a summary by component name. Raises CalibrationError, and changes nothing, if the
    examples cannot support a promise. Every promise holds only for text like the examples.
    """
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(
        risk, label_map, max_novelty, audit, label_precision=label_precision, **levels
    )
    sources = choose_sources(nlp, components)
    request.check_tasks([source.task for source in sources.values()])
    request.check_labels({label for source in sources.values() for label in source.labels})
    if reviewed and reference is not None:
        raise ValueError(
            "reviewed=True repairs a calibration, and keeps the texts that novelty is measured "
            "against. Leave out reference."
        )
    known = None if reference is None else _texts_of_reference(reference)
    jobs: dict[str, CalibrationJob] = {}
    for name, source in sources.items():
        if reviewed:
            jobs[name] = RepairJob.of(nlp, source, request, Review(routes=routes(nlp, source)))
        else:
            jobs[name] = CalibrationJob(collector_for(nlp, source, request), request)
    for batch in batches(validated(examples, "spacy_uq.calibrate")):
        for job in jobs.values():
            job.collector.add(batch)
    set_customers((job.collector for job in jobs.values()), groups)
    return dict(zip(jobs, fit_and_install(list(jobs.values()), known), strict=True))


def _texts_of_reference(reference: Iterable[str | Doc | Example]) -> Reference:
    if isinstance(reference, str | Doc):
        raise TypeError("reference takes many texts, not one.")
    items = [item.predicted if isinstance(item, Example) else item for item in reference]
    items = [item for item in items if len(item)]
    require(len(items), MIN_PREDICTIONS, "non-empty texts", "reference")
    return items
