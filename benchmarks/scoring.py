"""Scores of a trained run, computed once and kept beside it."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from sklearn.metrics import roc_auc_score
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example

from scripts.corpora import top_label
from spacy_uq.stats.entropy import entropy
from spacy_uq.stats.metrics import calibration_error, error_auroc

from .runs import Run, Workspace, kept


@functools.lru_cache(maxsize=1)
def load(path: Path) -> Language:
    return spacy.load(path)


def unannotated(nlp: Language, doc: Doc, *, raw: bool) -> Doc:
    """The raw text through the tokenizer, or else the corpus's own tokens and sentences."""
    if raw:
        return nlp.make_doc(doc.text)
    return Doc(
        nlp.vocab,
        words=[token.text for token in doc],
        spaces=[bool(token.whitespace_) for token in doc],
        sent_starts=[token.is_sent_start for token in doc],
    )


def predicted(nlp: Language, docs: Sequence[Doc], *, raw: bool) -> list[Example]:
    results = nlp.pipe([unannotated(nlp, doc, raw=raw) for doc in docs])
    return [Example(result, doc) for result, doc in zip(results, docs, strict=True)]


def _text_scores(examples: Sequence[Example], *, exclusive: bool) -> dict[str, Any]:
    """From `doc.cats` alone, so that stock classifiers are judged exactly as ours."""
    labels = list(examples[0].reference.cats)
    probs = np.array([[eg.predicted.cats[label] for label in labels] for eg in examples])
    scores = Scorer.score_cats(examples, "cats", labels=labels, multi_label=not exclusive)
    if not exclusive:
        truth = [[eg.reference.cats[label] for label in labels] for eg in examples]
        return scores | {"macro_auroc": roc_auc_score(truth, probs, average="macro")}
    correct = [top_label(eg.predicted) == top_label(eg.reference) for eg in examples]
    return scores | {
        "accuracy": np.mean(correct),
        "cats_ece": calibration_error(probs.max(axis=1), correct),
        "cats_error_auroc": error_auroc(entropy(probs), correct),
    }


def score(nlp: Language, examples: Sequence[Example]) -> dict[str, Any]:
    name, pipe = nlp.pipeline[-1]
    if "textcat" in name:
        return _text_scores(examples, exclusive="multilabel" not in name)
    return pipe.score(examples)  # type: ignore[attr-defined]


def test_scores(
    workspace: Workspace, run: Run, *, raw: bool = False, corpus: str | None = None
) -> dict[str, Any]:
    corpus = corpus or run.corpus

    def compute() -> dict[str, Any]:
        nlp = load(workspace.best(run))
        return score(nlp, predicted(nlp, workspace.docs(corpus, "test"), raw=raw))

    name = f"test-{corpus}-raw.json" if raw else f"test-{corpus}.json"
    return kept(workspace.models / run.name / name, compute)
