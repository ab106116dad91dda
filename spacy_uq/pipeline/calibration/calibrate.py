"""`spacy_uq.calibrate`: one path for every component."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example, validate_examples

from ...stats import biluo
from ...stats.novelty import fit_novelty
from ..sources.token_scores import TextScores, TokenScores
from ..sources.upstream import run_before
from ..training.targets import Task, labels_in
from . import drift
from .entities import entity_evidence, fit_entities
from .request import MIN_PREDICTIONS, CalibrationError, Fit, Request, Summary, require
from .state import Calibratable
from .tags import fit_entity_tags, fit_tags, tag_evidence
from .texts import fit_texts, text_evidence

_REFERENCE_TEXTS = 50_000


def calibrate(
    nlp: Language,
    examples: Iterable[Example],
    *,
    components: Iterable[str] | None = None,
    coverage: float | Mapping[str, float] | None = None,
    precision: float | None = None,
    recall: float | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    reference: Iterable[str | Doc | Example] | None = None,
) -> dict[str, Summary]:
    """Fit the uq components in place, on examples that neither trained nor chose the model.

    coverage: the share of texts whose `label_set` holds the true label; or one for each label.
    precision: the share of answers that are right, among those where `abstain` is False.
    recall: the share of true entities that are in `doc._.candidates`.
    risk: the chance that the precision or recall promise may fail.
    label_map: what the examples call the model's labels, such as {"PERSON": "PER"}.
    reference: the known texts that `novelty` is measured against; by default, the examples.

    Returns a summary by component name. Raises CalibrationError, and changes nothing, if the
    examples cannot support a promise. Every promise holds only for text like the examples.
    """
    request = Request(coverage, precision, recall, risk, dict(label_map or {}))
    examples = list(examples)
    validate_examples(examples, "spacy_uq.calibrate")
    pipes = _choose(nlp, components)
    for pipe in pipes.values():
        # A sourced component still knows its old pipeline.
        pipe.calibration.nlp, pipe.calibration.vocab = nlp, nlp.vocab
    request.check_tasks([pipe.task for pipe in pipes.values()])
    request.check_labels({label for pipe in pipes.values() for label in pipe.labels})
    known_texts = None if reference is None else _reference_docs(nlp, reference)
    results = {}
    for name, pipe in pipes.items():
        try:
            results[name] = _fit(nlp, name, pipe, examples, request, known_texts)
        except CalibrationError as error:
            raise CalibrationError(f"Cannot calibrate {name}. {error}") from None
    for name, (fit, summary) in results.items():
        fit.update(
            summary=dict(summary), labels=list(pipes[name].labels), label_map=request.label_map
        )
        pipes[name].calibration.adopt(fit, pipes[name])
    return {name: summary for name, (_, summary) in results.items()}


def _choose(nlp: Language, names: Iterable[str] | None) -> dict[str, Calibratable]:
    everything: dict[str, object] = dict(nlp.pipeline)
    pipes = {name: pipe for name, pipe in everything.items() if isinstance(pipe, Calibratable)}
    if not pipes:
        raise ValueError(
            f"None of {nlp.pipe_names} is a spacy-uq component. For a stock ner or textcat, first "
            'call nlp.add_pipe("uq_confidence", config={"component": its name}).'
        )
    if names is None:
        return pipes
    # uq_confidence also answers to the name that its records are filed under.
    aliases = {getattr(pipe, "component", name): name for name, pipe in pipes.items()}
    chosen = [aliases.get(name, name) for name in ([names] if isinstance(names, str) else names)]
    if not chosen or not set(chosen) <= pipes.keys():
        raise ValueError(f"components must name some of {list(pipes)}: got {chosen}.")
    return {name: pipes[name] for name in chosen}


def _reference_docs(nlp: Language, reference: Iterable[str | Doc | Example]) -> list[Doc]:
    if isinstance(reference, str | Doc):
        raise TypeError("reference takes many texts, not one.")
    items = [item.predicted if isinstance(item, Example) else item for item in reference]
    items = [item for item in items if len(item)]
    require(len(items), MIN_PREDICTIONS, "non-empty texts", "reference")
    kept = np.sort(np.random.default_rng(0).permutation(len(items))[:_REFERENCE_TEXTS])
    return [nlp.make_doc(x) if isinstance(x := items[i], str) else x for i in kept.tolist()]


def _is_annotated(doc: Doc, task: Task) -> bool:
    if task in ("ner", "tagger"):
        return doc.has_annotation("ENT_IOB" if task == "ner" else "TAG")
    return any(doc.cats.values()) if task == "textcat" else bool(doc.cats)


def predict_examples(
    nlp: Language, name: str, pipe: Calibratable, examples: Sequence[Example]
) -> tuple[list, list[Example]]:
    """Raw scores for the examples that are annotated for the component, and those examples."""
    usable = [eg for eg in examples if len(eg.x) and len(eg.y) and _is_annotated(eg.y, pipe.task)]
    # Entities are compared by character offset, so both sides need the same text.
    same = (eg.x if pipe.task != "ner" or eg.x.text == eg.y.text else eg.y for eg in usable)
    docs = run_before(nlp, name, same)
    return pipe.predict(docs), [Example(doc, eg.y) for doc, eg in zip(docs, usable, strict=True)]


def _fit(
    nlp: Language,
    name: str,
    pipe: Calibratable,
    examples: Sequence[Example],
    request: Request,
    reference: Sequence[Doc] | None,
) -> tuple[Fit, Summary]:
    scores, usable = predict_examples(nlp, name, pipe, examples)
    by_token = pipe.task in ("ner", "tagger")
    require(len(usable), 1 if by_token else MIN_PREDICTIONS, "annotated examples", "Calibration")
    found = labels_in(usable, pipe.task)
    covered = request.covered(pipe.labels, found)
    if by_token:
        fit, summary = _fit_tokens(pipe, scores, usable, found, covered, request)
    else:
        known = None if reference is None else pipe.predict(run_before(nlp, name, reference))
        fit, summary = _fit_classifier(pipe, scores, usable, covered, request, known)
    summary.update(
        examples=len(usable),
        skipped=len(examples) - len(usable),
        uncalibrated_labels=[pipe.labels[i] for i in np.flatnonzero(~covered).tolist()],
        unknown_labels=sorted(found.difference(request.in_data(pipe.labels))),
        promises=[key for key in ("coverage", "precision", "recall") if key in summary],
    )
    return fit, summary


def _fit_classifier(
    pipe: Calibratable,
    scores: Sequence[TextScores],
    examples: Sequence[Example],
    covered: np.ndarray,
    request: Request,
    reference: Sequence[TextScores] | None,
) -> tuple[Fit, Summary]:
    exclusive, names = pipe.task == "textcat", request.in_data(pipe.labels)
    probs = np.concatenate([part.measures.probs for part in scores])
    evidence = text_evidence(probs, [example.reference for example in examples], names, exclusive)
    fit, summary = fit_texts(evidence, pipe.labels, covered, request, exclusive)
    fit["novelty"], baseline = fit_novelty(
        np.concatenate([part.features for part in scores]),
        np.concatenate([part.measures.entropy for part in scores]),
        None if reference is None else np.concatenate([part.features for part in reference]),
    )
    fit["drift"] = drift.bounded(drift.text_signals(scores, baseline))
    return fit, summary


def _fit_tokens(
    pipe: Calibratable,
    scores: Sequence[TokenScores],
    examples: Sequence[Example],
    found: set[str],
    covered: np.ndarray,
    request: Request,
) -> tuple[Fit, Summary]:
    entities = pipe.task == "ner"
    tags = tag_evidence(scores, examples, request.in_data(pipe.labels), found, entities=entities)
    if entities:
        evidence = entity_evidence(scores, examples, pipe.labels, request)
        fit, summary = fit_entities(evidence, covered, request)
        fit |= fit_entity_tags(tags, covered)
        predicted = sum(len(biluo.entities(part.tags).start) for part in scores)
        summary["unjudged"] = predicted - summary["predictions"]
        summary["unknown_entities"] = sum(len(eg.y.ents) for eg in examples) - len(
            evidence.wanted.doc
        )
    else:
        fit, summary = fit_tags(tags, covered, request)
    fit["drift"] = drift.bounded(drift.token_signals(scores))
    return fit, summary
