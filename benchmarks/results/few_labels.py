"""A classifier from names and a few hundred labels, with and without unlabelled texts."""

from typing import Any

from ..runs import Workspace
from ..tables import figure, table
from .intents import CORPUS, intents, labels_of, texts_of
from .keeping import encoding_once, kept_result
from .peers import tf_idf_classifier, vector_classifier

CORPORA = (CORPUS,)
SIZES, DRAWS = (200, 600), 3


@kept_result
def with_texts(workspace: Workspace, size: int, seed: int) -> dict[str, Any]:
    corpus = intents(workspace)
    inbox = corpus.inbox(seed)
    return corpus.tested(corpus.trained(inbox[:size], inbox=inbox))


@kept_result
def labels_alone(workspace: Workspace, size: int, seed: int) -> dict[str, Any]:
    corpus = intents(workspace)
    return corpus.tested(corpus.trained(corpus.inbox(seed)[:size]))


def _peers_rows(workspace: Workspace, size: int, seed: int) -> tuple[list[str], list[str]]:
    """The labelled texts and their labels. A peer also gets each label's name as an example."""
    corpus = intents(workspace)
    rows, names = corpus.inbox(seed)[:size], list(corpus.pool.labels)
    texts = [name.replace("_", " ") for name in names] + texts_of(rows)
    return texts, names + (labels_of(rows).tolist() if rows else [])


@kept_result
def plain_encoder(workspace: Workspace, size: int, seed: int) -> dict[str, Any]:
    corpus, (texts, labels) = intents(workspace), _peers_rows(workspace, size, seed)
    model = vector_classifier().fit(corpus.plain_vectors(texts), labels)
    guesses = model.predict(corpus.plain_vectors(texts_of(corpus.test.rows)))
    return {"accuracy": corpus.accuracy(guesses)}


@kept_result
def tf_idf(workspace: Workspace, size: int, seed: int) -> dict[str, Any]:
    corpus, model = intents(workspace), tf_idf_classifier()
    model.fit(*_peers_rows(workspace, size, seed))
    return {"accuracy": corpus.accuracy(model.predict(texts_of(corpus.test.rows)))}


_WAYS = {
    "`train --labels --unlabelled`": with_texts,
    "`train --labels`": labels_alone,
    "The same encoder, with logistic regression": plain_encoder,
    "TF-IDF, with logistic regression": tf_idf,
}


def _accuracies(workspace: Workspace) -> dict[str, list[list[float]]]:
    draws = {0: [0]} | dict.fromkeys(SIZES, list(range(DRAWS)))
    return {
        title: [[way(workspace, size, seed)["accuracy"] for seed in draws[size]] for size in draws]
        for title, way in _WAYS.items()
    }


def train(workspace: Workspace) -> None:
    with encoding_once(workspace, CORPUS):
        _accuracies(workspace)


def report(workspace: Workspace) -> str:
    found = _accuracies(workspace)
    rows = [[title, *(figure(x, 1, 100) for x in by_size)] for title, by_size in found.items()]
    header = ["Accuracy, %", "Names alone", *(f"{size} labels" for size in SIZES)]
    return f"""
HWU64 has 64 intents. Every model gets their names and some random labelled texts, in {DRAWS} draws,
and is scored on the test set. The unlabelled texts are the rest of the training file.

{table(header, rows)}
The gain comes from the unlabelled texts. Without them, `train` is about level with the plain
encoder.
"""
