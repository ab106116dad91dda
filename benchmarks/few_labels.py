"""`spacy-uq train` on a few hundred labels, beside SetFit and TF-IDF: accuracy and time.

SetFit runs in an environment of its own, whose interpreter SETFIT_PYTHON names.
"""

import csv
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import spacy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline, make_union
from spacy.tokens import Doc

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.training.model_choice import ENGLISH_ENCODER

from .command_line import write_conll
from .contrastive import tune
from .runs import Workspace, kept, measured
from .tables import figure, table

CORPORA = ("clinc150", "hwu64", "germeval18", "wnut17")
_FEW_SHOT = [(corpus, f"train_{shots}") for corpus in ("clinc150", "hwu64") for shots in (5, 10)]
_GERMAN = ("germeval18", "train_1000")
_TIMED = ("hwu64", "train_10")
_LARGE_ENCODER = "sentence-transformers/all-mpnet-base-v2"
_SINGLES, _ROUNDS = 200, 2


def folder_of(workspace: Workspace) -> Path:
    return workspace.models / "few_labels"


def write_table(path: Path, docs: Sequence[Doc]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *((d.text, top_label(d)) for d in docs)])
    return path


def _docs(workspace: Workspace, corpus: str, split: str) -> list[Doc]:
    if (corpus, split) == _GERMAN:
        return random.Random(0).sample(workspace.docs(corpus, "train"), 1000)
    return workspace.docs(corpus, split)


def _file(workspace: Workspace, corpus: str, split: str) -> Path:
    path = folder_of(workspace) / f"{corpus}-{split}.csv"
    return path if path.exists() else write_table(path, _docs(workspace, corpus, split))


def _ours(workspace: Workspace, name: str, corpus: str, split: str, **options: Any) -> dict:
    model = folder_of(workspace) / f"{name}-{corpus}-{split}"

    def run() -> dict[str, float]:
        (left_out,) = commands.train(
            _file(workspace, corpus, split), model, force=True, **options
        ).values()
        (test,) = commands.evaluate(model, _file(workspace, corpus, "test")).values()
        return {key: test[key] for key in ("accuracy", "macro_f1")} | {
            "reported": left_out["accuracy"]
        }

    return kept(model.with_suffix(".json"), run)


def _tuned(workspace: Workspace, corpus: str, split: str) -> dict:
    encoder = folder_of(workspace) / f"tuned-encoder-{corpus}-{split}"
    if not (encoder / "tokenizer.json").exists():
        rows = [(doc.text, top_label(doc)) for doc in _docs(workspace, corpus, split)]
        tune(ENGLISH_ENCODER, rows, encoder)
    return _ours(workspace, "tuned", corpus, split, encoder=str(encoder))


def _tfidf(workspace: Workspace, corpus: str, split: str) -> dict:
    def run() -> dict[str, float]:
        train, test = (_docs(workspace, corpus, part) for part in (split, "test"))
        features = make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
        )
        model = make_pipeline(features, LogisticRegression(C=10, class_weight="balanced"))
        model.fit([doc.text for doc in train], list(map(top_label, train)))
        pairs = list(map(top_label, test)), model.predict([doc.text for doc in test])
        return {"accuracy": accuracy_score(*pairs), "macro_f1": f1_score(*pairs, average="macro")}

    return kept(folder_of(workspace) / f"tfidf-{corpus}-{split}.json", run)


def _setfit(workspace: Workspace, job: str, corpus: str, split: str, again: bool = False) -> dict:
    model = folder_of(workspace) / f"setfit-{corpus}-{split}"
    result = model / f"{job}.json"
    if again or not result.exists():
        if job != "train":
            _setfit(workspace, "train", corpus, split)
        if not (python := os.environ.get("SETFIT_PYTHON")):
            raise SystemExit("Set SETFIT_PYTHON to the Python of an environment that has setfit.")
        rows = _file(workspace, corpus, split if job == "train" else "test")
        script = Path(__file__).with_name("setfit_peer.py")
        # Isolated, or this folder's modules would hide the packages of the same names.
        command = [python, "-I", str(script), job, str(rows), str(model), f"--singles={_SINGLES}"]
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    return json.loads(result.read_text("utf-8"))


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def timings(workspace: Workspace) -> dict:
    """Neither side's imports are counted. Prediction is from strings, in alternating rounds."""

    def run() -> dict[str, dict[str, float]]:
        importlib.import_module("transformers.models.bert.modeling_bert")
        importlib.import_module("transformers.models.auto.tokenization_auto")
        model, rows = folder_of(workspace) / "timed", _file(workspace, *_TIMED)
        training = _seconds(lambda: commands.train(rows, model, force=True))
        nlp, texts = spacy.load(model), [doc.text for doc in workspace.docs(_TIMED[0], "test")]
        list(nlp.pipe(texts[:32]))
        ours, theirs = [], []
        for _ in range(_ROUNDS):
            singles = (_seconds(partial(nlp, text)) for text in texts[:_SINGLES])
            ours.append(
                {
                    "texts_a_second": len(texts) / _seconds(lambda: list(nlp.pipe(texts))),
                    "single_seconds": statistics.median(singles),
                }
            )
            theirs.append(_setfit(workspace, "speed", *_TIMED, again=True))

        def mean(rounds: list[dict]) -> dict[str, float]:
            return {key: statistics.mean(each[key] for each in rounds) for key in rounds[0]}

        return {
            "spacy-uq": mean(ours) | {"seconds": training},
            "SetFit": mean(theirs) | _setfit(workspace, "train", *_TIMED),
        }

    return kept(folder_of(workspace) / "timings.json", run)


def entities(workspace: Workspace) -> dict:
    folder = folder_of(workspace)
    model = folder / "wnut17"

    def run() -> dict[str, float]:
        for split in ("train", "test"):
            write_conll(folder / f"wnut17-{split}.conll", workspace.docs("wnut17", split))
        arguments = ["train", str(folder / "wnut17-train.conll"), "-o", str(model), "--force"]
        cost = measured([sys.executable, "-m", "spacy_uq", *arguments], folder / "wnut17.log")
        (test,) = commands.evaluate(model, folder / "wnut17-test.conll").values()
        return cost | {"f1": test["f1"]}

    return kept(folder / "wnut17.json", run)


def accuracy_table(workspace: Workspace) -> str:
    def cells(result: Callable[..., dict], key: str = "accuracy", only: str = "") -> list[str]:
        """The slow rivals run `only` on the files with that in their names."""
        found = (result(*case)[key] if only in "-".join(case) else None for case in _FEW_SHOT)
        return [figure(value, 1, 100) for value in found]

    def german(result: dict) -> str:
        return figure(result["macro_f1"], 1, 100)

    default = partial(_ours, workspace, "default")
    scratch = partial(_ours, workspace, "scratch", encoder="none")
    large = partial(_ours, workspace, "large", encoder=_LARGE_ENCODER)
    tfidf = partial(_tfidf, workspace)
    rows = [
        ["`train`", *cells(default), german(default(*_GERMAN, lang="de"))],
        ["Its own report, out of fold", *cells(default, "reported"), "–"],
        ["`train --encoder` with `all-mpnet-base-v2`", *cells(large, only="train_10"), "–"],
        [
            "MiniLM, tuned contrastively first",
            *cells(partial(_tuned, workspace), only="-".join(_TIMED)),
            "–",
        ],
        ["`train --encoder none`", *cells(scratch), german(scratch(*_GERMAN, lang="de"))],
        ["TF-IDF and logistic regression", *cells(tfidf), german(tfidf(*_GERMAN))],
        ["SetFit", *cells(partial(_setfit, workspace, "score")), "–"],
    ]
    names = [f"{corpus.upper()}, {split[6:]} a label" for corpus, split in _FEW_SHOT]
    return table(["", *names, "GermEval, macro-F1"], rows)


def train(workspace: Workspace) -> None:
    accuracy_table(workspace)
    entities(workspace)


def report(workspace: Workspace) -> str:
    times = [
        [
            name,
            f"{t['seconds']:.1f}",
            f"{t['texts_a_second']:.0f}",
            f"{t['single_seconds'] * 1e3:.1f}",
        ]
        for name, t in timings(workspace).items()
    ]
    wnut = entities(workspace)
    return "\n".join(
        [
            accuracy_table(workspace),
            table(["", "Training, s", "Texts a second", "One text, ms"], times),
            f"WNUT-17: F1 {wnut['f1'] * 100:.1f}, in {wnut['cpu_minutes']:.1f} CPU minutes.\n",
        ]
    )
