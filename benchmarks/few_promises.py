"""Whether `train`'s out-of-fold promises hold on fresh rows, and what it does with new intents."""

import functools
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import spacy
from spacy.tokens import Doc

import spacy_uq
from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.models.few_shot import encodings
from spacy_uq.models.pretrained.checkpoint import Checkpoint

from .few_labels import folder_of, write_table
from .runs import Workspace, kept
from .tables import table

CORPORA = ("hwu64",)
_SIZES, _DRAWS, _INTENTS = (600,), 40, 12
_UNKNOWN_TEXTS, _DRIFT_TEXTS, _STRANGE_SHARE = 1000, 500, 0.1


@contextmanager
def encoding_each_text_once(kept: encodings.Encodings | None = None) -> Iterator[None]:
    """The frozen encoder is the same in every draw, and is most of the time."""
    with (
        encodings.reusing({} if kept is None else kept),
        mock.patch.object(Checkpoint, "load", functools.cache(Checkpoint.load)),
    ):
        yield


def _draw(workspace: Workspace, docs: list[Doc], size: int, seed: int) -> dict[str, Any]:
    rng, folder = random.Random(seed), folder_of(workspace)
    intents = set(rng.sample(sorted(docs[0].cats), _INTENTS))
    shuffled = rng.sample(docs, len(docs))
    known = [doc for doc in shuffled if top_label(doc) in intents]
    unknown = [doc.text for doc in shuffled if top_label(doc) not in intents][:_UNKNOWN_TEXTS]
    rows = write_table(folder / "draw.csv", known[:size])
    (told,) = commands.train(rows, folder / "draw", precision=0.95, force=True).values()
    nlp, fresh = spacy.load(folder / "draw"), known[size:]
    (figures,) = commands.evaluate(nlp, write_table(folder / "fresh.csv", fresh)).values()
    usual, strange = (
        [doc.text for doc in fresh[:_DRIFT_TEXTS]],
        round(_STRANGE_SHARE * _DRIFT_TEXTS),
    )

    def drifted(texts: list[str]) -> bool:
        return spacy_uq.check_drift(nlp, texts)["uq_textcat"]["drifted"]

    return figures["promises"] | {
        "accuracy": figures["accuracy"],
        "reported_accuracy": told["accuracy"],
        "unknown_answered": np.mean([doc._.abstain is False for doc in nlp.pipe(unknown)]),
        "caught": drifted(usual[strange:] + unknown[:strange]),
        "false_alarm": drifted(usual),
    }


def _draws(workspace: Workspace, size: int) -> list[dict[str, Any]]:
    docs = [doc for split in ("train", "dev", "test") for doc in workspace.docs("hwu64", split)]
    draws = (functools.partial(_draw, workspace, docs, size, seed) for seed in range(_DRAWS))
    folder = folder_of(workspace) / "draws"
    return [kept(folder / f"{size}-{seed}.json", draw) for seed, draw in enumerate(draws)]


def train(workspace: Workspace) -> None:
    with encoding_each_text_once():
        for size in _SIZES:
            _draws(workspace, size)


def _column(draws: list[dict[str, Any]]) -> dict[str, object]:
    made = [draw for draw in draws if "precision" in draw]
    precision = [draw["precision"] for draw in made]
    coverage = [draw["coverage"]["measured"] for draw in draws if "coverage" in draw]
    return {
        f"Draws, of {len(draws)}, that promise 95% precision": len(made),
        "Of those, under 95% on fresh rows": sum(p["measured"] < 0.95 for p in precision),
        "Under it by more than sampling noise": sum(p["verdict"] == "broken" for p in precision),
        "Mean precision": f"{np.mean([p['measured'] for p in precision]):.1%}",
        "Fresh rows answered": f"{np.mean([p['answered'] for p in precision]):.1%}",
        "Mean coverage, with 95% promised": f"{np.mean(coverage):.1%}",
        "Accuracy in the report, and on fresh rows": " and ".join(
            f"{np.mean([d[key] for d in draws]):.1%}" for key in ("reported_accuracy", "accuracy")
        ),
        "Texts of other intents answered": f"{np.mean([d['unknown_answered'] for d in made]):.1%}",
        "Draws where `check_drift` catches 10% of them": sum(draw["caught"] for draw in draws),
        "Draws where it raises a false alarm": sum(draw["false_alarm"] for draw in draws),
    }


def report(workspace: Workspace) -> str:
    columns = [_column(_draws(workspace, size)) for size in _SIZES]
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    return table(["", *(f"{size} rows" for size in _SIZES)], rows)
