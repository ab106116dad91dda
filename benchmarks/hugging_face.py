"""Two Hugging Face models through `uq_huggingface`: promises on random halves, and speed."""

import random
from collections.abc import Callable
from typing import Any

from spacy.scorer import get_ner_prf
from spacy.training import Example

from spacy_uq import calibrate
from spacy_uq.core.calibration.request import Request
from spacy_uq.pipeline.storage.loading import open_pipeline

from .large_models import BERT_NER, SST2, kept_pipeline
from .promises import examples_of
from .runs import Workspace, kept
from .scoring import predicted
from .splits import evidence_of, halves, judged_runs, mean_of, outcomes, without_features
from .tables import figure, table
from .timing import least_cpu_seconds

CORPORA = ("conll2003", "yelp_polarity")
_SENTIMENTS = {"NEGATIVE": "negative", "POSITIVE": "positive"}
_TIMED_SENTENCES = 120


def train(workspace: Workspace) -> None:
    """The models come trained."""


def _judged(workspace: Workspace, model: str, corpus: str, request: Request) -> dict[str, Any]:
    def compute() -> dict[str, Any]:
        nlp = kept_pipeline(model, workspace.models)
        examples = examples_of(nlp, workspace, corpus, "test")
        evidence = without_features(evidence_of(nlp, examples, request))
        right, found, true = evidence.right.sum(), len(evidence), len(evidence.truths)
        runs = judged_runs(evidence, request, halves(len(evidence.docs)))
        return {"f1": 2 * right / (found + true), "runs": runs}

    return kept(workspace.models / "hugging_face" / f"{corpus}.json", compute)


def _row(workspace: Workspace, model: str, corpus: str, request: Request) -> list[str]:
    found = _judged(workspace, model, corpus, request)
    runs = found["runs"]
    return [
        f"`{model}`",
        figure(found["f1"], 1, 100),
        f"{mean_of(runs, 'raw_ece')} → {mean_of(runs, 'ece')}",
        mean_of(runs, "auroc"),
        outcomes(runs, "precision"),
        mean_of(runs, "precision", "answered", digits=1, scale=100),
    ]


def promises(workspace: Workspace) -> str:
    rows = [
        _row(workspace, BERT_NER, "conll2003", Request({"precision": 0.95})),
        _row(workspace, SST2, "yelp_polarity", Request({"precision": 0.95}, 0.1, _SENTIMENTS)),
    ]
    header = ["Model", "F1 or accuracy", "ECE", "Error AUROC", "Made / short / broken"]
    return table([*header, "Answered, %"], rows)


def raw_text(workspace: Workspace) -> str:
    """On every fourth article, since each way of cutting the text is a run of the model."""
    nlp, docs = kept_pipeline(BERT_NER, workspace.models), workspace.docs("conll2003", "test")[::4]

    def f1(raw: bool) -> str:
        return figure(get_ner_prf(predicted(nlp, docs, raw=raw))["ents_f"], 1, 100)

    row = [f1(False), f1(True)]
    nlp.add_pipe("sentencizer", first=True)
    header = ["F1 on the corpus's tokens and sentences", "On raw text", "After a sentencizer"]
    return table(header, [[*row, f1(True)]])


def _words_a_second(workspace: Workspace) -> dict[str, float]:
    """From strings to entities. Ours is calibrated."""
    from transformers import pipeline

    docs = workspace.docs("conll2003", "test")
    sentences = random.Random(0).sample([s for doc in docs for s in doc.sents], _TIMED_SENTENCES)
    texts = [sentence.text for sentence in sentences]
    ours = open_pipeline(f"hf:{BERT_NER}")
    calibrate(ours, [Example(ours.make_doc(s.text), s.as_doc()) for s in sentences[:30]])
    theirs: Callable = pipeline("token-classification", BERT_NER, aggregation_strategy="first")
    theirs(texts[0])
    rivals = {
        "`uq_huggingface`": lambda: list(ours.pipe(texts)),
        "`transformers.pipeline`, batches of 8": lambda: theirs(texts, batch_size=8),
        "The same, with the texts sorted by length": lambda: theirs(
            sorted(texts, key=len), batch_size=8
        ),
    }
    words = sum(map(len, sentences))
    return {name: words / seconds for name, seconds in least_cpu_seconds(rivals, 2).items()}


def speed(workspace: Workspace) -> str:
    found = kept(workspace.timings / "hugging_face.json", lambda: _words_a_second(workspace))
    return table([f"`{BERT_NER}`", "Words a second"], [[x, f"{n:.0f}"] for x, n in found.items()])


def report(workspace: Workspace) -> str:
    return "\n".join([promises(workspace), raw_text(workspace), speed(workspace)])
