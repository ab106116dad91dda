"""`spacy_uq.calibrate`: one path for every component."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples

from ...core.calibration import Calibration, features_of
from ...core.evidence import Evidence
from ...core.fitting import MIN_PREDICTIONS, fit_calibration
from ...core.novelty import Bank
from ...core.predictions import KINDS, ClassPredictions, Detail
from ...core.promises.protocol import Level
from ...core.promises.refusal import CalibrationError, require
from ...core.request import Request
from ...core.summary import Summary
from ..components.cascade import Cascade
from ..judging.collect import Collector, batches, scores_of
from ..judging.collect_chain import WeighingCollector
from ..sources.protocol import Source, choose_sources

_REFERENCE_TEXTS = 50_000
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

    Each promise also takes a dict with a level for each label: the model's labels for coverage,
    and the examples' for the others.

    Returns a summary by component name. Raises CalibrationError, and changes nothing, if the
    examples cannot support a promise. Every promise holds only for text like the examples.
    """
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(risk, label_map, max_novelty, **levels)
    sources = choose_sources(nlp, components)
    request.check_tasks([source.task for source in sources.values()])
    request.check_labels({label for source in sources.values() for label in source.labels})
    known = None if reference is None else _texts_of_reference(reference)
    collectors = {name: collector_for(nlp, source, request) for name, source in sources.items()}
    for batch in batches(_validated(examples)):
        for collector in collectors.values():
            collector.add(batch)
    fitted = {name: fit_or_refuse(each, request, known) for name, each in collectors.items()}
    return {name: install(sources[name], calibration) for name, calibration in fitted.items()}


def collector_for(nlp: Language, source: Source, request: Request) -> Collector:
    """One that gathers all that `request` needs."""
    source.host.move_to(nlp)
    detail = request.for_task(source.task).detail | Detail(tokens=True)
    if isinstance(source, Cascade):
        return WeighingCollector(nlp, source, detail, request.label_map)
    return Collector(nlp, source, detail, request.label_map)


def fit_collected(
    collector: Collector, request: Request, reference: Reference | None = None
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
    calibration = fit_calibration(evidence, request, _bank(collector, reference))
    return collector.completed(calibration, evidence)


def fit_or_refuse(
    collector: Collector, request: Request, reference: Reference | None = None
) -> Calibration:
    """Raises CalibrationError unless every promise can be made."""
    try:
        calibration = fit_collected(collector, request, reference)
        if refusals := " ".join(Summary(calibration.summary).refusals()):
            raise CalibrationError(refusals)
    except CalibrationError as error:
        raise CalibrationError(f"Cannot calibrate {collector.source.name}. {error}") from None
    return calibration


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
            stacklevel=4,
        )
    if earlier and (earlier.max_novelty or 1) < 1 and calibration.max_novelty is None:
        warnings.warn(
            f"{source.name} no longer abstains on strange text. To keep that, pass "
            f"max_novelty={earlier.max_novelty} again.",
            stacklevel=4,
        )
    if isinstance(source, Cascade) and source.agreement and not source.keeps_answers(calibration):
        lost["agreement"] = source.agreement
        warnings.warn(
            f"{source.name} withdraws its promise of agreement={source.agreement}: fitted to these "
            "labels, it is more often right and no longer always follows the strong model.",
            stacklevel=4,
        )
    summary = {**calibration.summary, "lost_promises": lost}
    source.calibration.store(replace(calibration, summary=summary))
    return Summary(summary)


def _validated(examples: Iterable[Example]) -> Iterable[Example]:
    for example in examples:
        validate_examples([example], "spacy_uq.calibrate")
        yield example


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
