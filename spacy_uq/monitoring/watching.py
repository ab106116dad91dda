"""`spacy_uq.monitor`."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..core.calibration.fitted import Calibration
from ..core.calibration.request import check_share
from ..core.copies import text_hashes
from ..core.promises.refusal import CalibrationError
from ..pipeline.judging.collect import Collector, batches, scores_of, set_customers, validated
from ..pipeline.sources.protocol import Source, choose_sources, routes
from ..pipeline.sources.redactor import predictions_of
from .alarms import Monitoring
from .reviewed import NO_AUDIT, Review, Reviewed
from .shares import shares_from_reviews
from .traffic import DocFigures, Traffic


def calibrated_sources(
    nlp: Language, components: str | Iterable[str] | None
) -> dict[str, tuple[Source, Calibration]]:
    sources = choose_sources(nlp, components)
    if gone := [name for name, source in sources.items() if source.calibration.is_withdrawn]:
        raise CalibrationError(f"The promises of {', '.join(gone)} are withdrawn: calibrate again.")
    found = {name: (x, own) for name, x in sources.items() if (own := x.calibration.current())}
    if not found:
        raise CalibrationError(
            f"{' and '.join(sources)} has no calibration to monitor. Calibrate it first."
        )
    return found


def watching(nlp: Language, source: Source, calibration: Calibration) -> Collector:
    """Make a collector for the evidence that the promises are checked on."""
    if calibration.audit is None:
        raise CalibrationError(f"Cannot monitor {source.name} on reviewed rows. {NO_AUDIT}")
    return Collector(nlp, source, calibration.detail, calibration.label_map)


def monitoring_of(
    collector: Collector, review: Review, alpha: float, components: int
) -> Monitoring:
    name, calibration = collector.source.name, collector.source.calibration.current()
    if (evidence := collector.evidence()) is None or calibration is None:
        raise CalibrationError(
            f"Cannot monitor {name}: none of the {collector.n_examples} examples is annotated."
        )
    if collector.only_predictions:
        warnings.warn(
            f"Every annotation is {name}'s own prediction. Unless a person has checked them, the "
            "figures mean nothing.",
            stacklevel=3,
        )
    return Monitoring(Reviewed.of(evidence, calibration, review), alpha, components)


def traffic_of(
    nlp: Language, source: Source, calibration: Calibration, texts: Iterable[str | Doc]
) -> Traffic:
    positions, hashes, parts = [], [], []

    def docs() -> Iterable[Doc]:
        for position, text in enumerate(texts):
            if len(doc := text if isinstance(text, Doc) else nlp.make_doc(text)):
                positions.append(position)
                hashes.append(text_hashes([doc.text])[0])
                yield doc

    for scores in scores_of(nlp, source, docs()):
        predictions = predictions_of(scores, calibration.detail, nlp, source)
        parts.append(DocFigures.of(calibration, predictions, scores.profile()))
    if not parts:
        raise ValueError("There is no text to monitor.")
    return Traffic(calibration, DocFigures.joined(parts), np.array(positions), np.array(hashes))


def _on_examples(
    nlp: Language,
    found: dict[str, tuple[Source, Calibration]],
    examples: Any,
    alpha: float,
    groups: Iterable[Any] | None,
) -> dict[str, Monitoring]:
    audited = {name: pair for name, pair in found.items() if pair[1].audit} or found
    collectors = {name: watching(nlp, *pair) for name, pair in audited.items()}
    for batch in batches(validated(examples, "spacy_uq.monitor")):
        for collector in collectors.values():
            collector.add(batch)
    set_customers(collectors.values(), groups)
    judged = {x: each for x, each in collectors.items() if each.evidence() is not None}
    return {
        name: monitoring_of(each, Review(routes=routes(nlp, each.source)), alpha, len(judged))
        for name, each in (judged or collectors).items()
    }


def monitor(
    nlp: Language,
    reviewed: Iterable[Example] | Iterable[str | Doc],
    alpha: float = 0.05,
    *,
    components: Sequence[str] | None = None,
    groups: Iterable[Any] | None = None,
) -> dict[str, dict[str, Any]]:
    """Whether the promises still hold, by component name.

    reviewed: the examples that people saw under this calibration, in order of time: those that
        abstained, and those that were marked for audit. Add every copy of a text that is above 1%
        of the traffic, whether or not it was marked; one review serves for them all.
    alpha: the chance of ever raising a false alarm, however often this is called as rows are
        added, and of the interval ever missing a steady precision.
    groups: each example's customer or thread, as in `calibrate`. They widen the interval if
        mistakes cluster in them.

    Returns the `precision` delivered, between `low` and `high`; how many Docs were `audited`;
    whether any promise is `broken`; and `broken_at`, the alarm's index in `reviewed`. Each promise
    has its own under `promises`. A classifier's `shares` are each label's share of the traffic.
    Unlabelled texts or Docs give only `traffic`: drift, strange texts and the share answered,
    which cannot show a broken promise.
    """
    check_share("alpha", alpha)
    if isinstance(reviewed, str | Doc | Example):
        raise TypeError("monitor takes many examples or texts, not one.")
    found = calibrated_sources(nlp, components)
    rest: Any = iter(reviewed)
    items = chain(first := list(islice(rest, 1)), rest)
    if first and isinstance(first[0], str | Doc):
        texts = list(items) if len(found) > 1 else items
        return {x: {"traffic": traffic_of(nlp, *pair, texts).figures} for x, pair in found.items()}
    monitored = _on_examples(nlp, found, items, alpha, groups)
    figures: dict[str, dict[str, Any]] = {
        name: each.figures | {"shares": shares_from_reviews(each.rows)}
        for name, each in monitored.items()
    }
    for name, each in figures.items():
        for note in each["notes"]:
            warnings.warn(f"{name}: {note}", stacklevel=2)
    return figures
