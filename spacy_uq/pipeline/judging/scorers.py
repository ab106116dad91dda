"""spaCy's usual scores, with calibration error and error AUROC beside them."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.training import Example
from spacy.util import registry

from ...core.evidence import Docs
from ...core.judge import judge
from ...core.predictions import ClassPredictions, Task
from ...stats.metrics import calibration_error, error_auroc
from ..annotation.attributes import record_of
from .gold import gold_reader, labels_in
from .recorded import RECORDED

_PREFIXES: dict[Task, str] = {
    "textcat": "cats",
    "textcat_multilabel": "cats",
    "ner": "ents",
    "tagger": "tag",
}


def honesty(
    examples: Sequence[Example],
    component: str,
    task: Task,
    labels: Sequence[str],
    span_group: str | None = None,
) -> dict[str, float | None]:
    """Compute the calibration error and error AUROC of `component`'s scores on the Docs."""
    prefix = _PREFIXES[task] if span_group is None else f"spans_{span_group}"
    keys, gold = (f"{prefix}_ece", f"{prefix}_error_auroc"), gold_reader(task, span_group)
    scored = [eg for eg in examples if gold.can_judge(eg) and record_of(eg.x, component)]
    if not scored:
        return dict.fromkeys(keys)
    predictions = RECORDED[task]([example.x for example in scored], component, tuple(labels))
    evidence = judge(predictions, gold.read(scored), Docs.distinct(len(scored)))
    doubt = (
        predictions.entropy
        if isinstance(predictions, ClassPredictions)
        else -predictions.confidence
    )
    rows, right = evidence.judged, evidence.right[evidence.judged]
    values = calibration_error(predictions.confidence[rows], right), error_auroc(doubt[rows], right)
    return dict(zip(keys, values, strict=True))


def _warn_of_unseen(component: str, labels: Sequence[str], found: set[str]) -> None:
    if unseen := sorted(found.difference(labels)):
        warnings.warn(
            f"{component} never saw the labels {unseen} in training, so it cannot predict them. "
            "Add training examples of them, or correct them in the evaluation data.",
            stacklevel=2,
        )


def score_texts(
    examples: Iterable[Example],
    *,
    component: str,
    labels: Sequence[str],
    exclusive: bool,
    **cfg: Any,
) -> dict[str, Any]:
    examples = list(examples)
    found = {label for eg in examples for label, value in eg.reference.cats.items() if value}
    _warn_of_unseen(component, labels, found)
    # Stock scoring would count a text with no annotation as a mistake.
    annotated = [example for example in examples if example.reference.cats]
    scores = Scorer.score_cats(
        annotated, "cats", labels=labels, multi_label=not exclusive, threshold=cfg.get("threshold")
    )
    task: Task = "textcat" if exclusive else "textcat_multilabel"
    return scores | honesty(annotated, component, task, labels)


def score_entities(
    examples: Iterable[Example], *, component: str, labels: Sequence[str], **_: Any
) -> dict[str, Any]:
    examples = list(examples)
    _warn_of_unseen(component, labels, labels_in(examples, "ner"))
    return get_ner_prf(examples) | honesty(examples, component, "ner", labels)


def score_tags(
    examples: Iterable[Example], *, component: str, labels: Sequence[str], **_: Any
) -> dict[str, Any]:
    examples = list(examples)
    _warn_of_unseen(component, labels, labels_in(examples, "tagger"))
    scores = Scorer.score_token_attr(examples, "tag")
    return scores | honesty(examples, component, "tagger", labels)


SCORERS: dict[Task, Callable[..., dict[str, Any]]] = {
    "textcat": partial(score_texts, exclusive=True),
    "textcat_multilabel": partial(score_texts, exclusive=False),
    "ner": score_entities,
    "tagger": score_tags,
}


@registry.scorers("spacy-uq.TextcatScorer.v1")
def make_textcat_scorer() -> Callable:
    return SCORERS["textcat"]


@registry.scorers("spacy-uq.MultilabelScorer.v1")
def make_multilabel_scorer() -> Callable:
    return SCORERS["textcat_multilabel"]


@registry.scorers("spacy-uq.EntityScorer.v1")
def make_entity_scorer() -> Callable:
    return score_entities


@registry.scorers("spacy-uq.TagScorer.v1")
def make_tag_scorer() -> Callable:
    return score_tags
