"""spaCy's usual scores, with calibration error and error AUROC beside them."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from spacy.scorer import Scorer, get_ner_prf
from spacy.training import Example
from spacy.util import registry

from ...stats.metrics import calibration_error, error_auroc
from ..training.targets import labels_in
from .outcomes import Outcome, entity_outcomes, tag_outcomes, text_outcomes


def _honesty(prefix: str, outcomes: Iterable[Outcome], *, by_entropy: bool) -> dict[str, Any]:
    found = list(outcomes)
    correct = [outcome.correct for outcome in found]
    doubt = [outcome.entropy if by_entropy else -outcome.confidence for outcome in found]
    return {
        f"{prefix}_ece": calibration_error([outcome.confidence for outcome in found], correct),
        f"{prefix}_error_auroc": error_auroc(doubt, correct),
    }


def text_honesty(examples: Iterable[Example], component: str) -> dict[str, Any]:
    return _honesty("cats", text_outcomes(examples, component), by_entropy=True)


def entity_honesty(examples: Iterable[Example], component: str) -> dict[str, Any]:
    return _honesty("ents", entity_outcomes(examples, component), by_entropy=False)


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
    return scores | text_honesty(annotated, component)


def score_entities(
    examples: Iterable[Example], *, component: str, labels: Sequence[str], **_: Any
) -> dict[str, Any]:
    examples = list(examples)
    _warn_of_unseen(component, labels, labels_in(examples, "ner"))
    return get_ner_prf(examples) | entity_honesty(examples, component)


def score_tags(
    examples: Iterable[Example], *, component: str, labels: Sequence[str], **_: Any
) -> dict[str, Any]:
    examples = list(examples)
    _warn_of_unseen(component, labels, labels_in(examples, "tagger"))
    outcomes = tag_outcomes(examples, component, labels)
    return Scorer.score_token_attr(examples, "tag") | _honesty("tag", outcomes, by_entropy=False)


@registry.scorers("spacy-uq.TextcatScorer.v1")
def make_textcat_scorer() -> Callable:
    return partial(score_texts, exclusive=True)


@registry.scorers("spacy-uq.MultilabelScorer.v1")
def make_multilabel_scorer() -> Callable:
    return partial(score_texts, exclusive=False)


@registry.scorers("spacy-uq.EntityScorer.v1")
def make_entity_scorer() -> Callable:
    return score_entities


@registry.scorers("spacy-uq.TagScorer.v1")
def make_tag_scorer() -> Callable:
    return score_tags
