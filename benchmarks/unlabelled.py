"""What unlabelled texts, the labels' names and weak labels add to `train`, and what they cost."""

import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from spacy.language import Language
from spacy.tokens import Doc

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.copies import Outline
from spacy_uq.files.rows import Row
from spacy_uq.models.few_shot.architecture import head_of, views
from spacy_uq.training.all_files import TrainingFiles, read_all_files
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.model_choice import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from spacy_uq.training.random_rows import MOST_AUC, separability
from spacy_uq.training.run import train_and_calibrate

from .few_promises import encoding_each_text_once
from .runs import Workspace, kept
from .tables import figure, table

_INTENTS = ("hwu64", "clinc150")
# The texts taken from train and from test, of corpora whose classes are not topics.
_OTHERS = {"germeval18": (1100, 500), "yelp_polarity": (800, 300), "goemotions": (2000, 800)}
CORPORA = (*_INTENTS, *_OTHERS)
_LABELLED, _DRAWS, _WEAK_ROWS, _WRONG_SHARE = 300, 3, 3000, 0.2
_TIMED_TEXTS, _SINGLES, _ROUNDS, _MANY_ROWS = 300, 60, 5, 1_000_000
Record = dict[str, Any]


def _folder(workspace: Workspace) -> Path:
    (folder := workspace.models / "unlabelled").mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def keeping_encodings(workspace: Workspace) -> Iterator[None]:
    """Encode each text once, on disk for later runs, and search it for near-copies once."""
    path = _folder(workspace) / "encodings.pt"
    keys, states = torch.load(path, weights_only=True) if path.exists() else ([], [])
    encodings = dict(zip(map(bytes.fromhex, keys), states, strict=True))
    try:
        outlines = mock.patch.object(Outline, "of", cache(Outline.of))
        with encoding_each_text_once(encodings), outlines:
            yield
    finally:
        if len(encodings) > len(keys):
            torch.save(([key.hex() for key in encodings], torch.stack([*encodings.values()])), path)


def _write(workspace: Workspace, name: str, records: Iterable[Record]) -> Path:
    with (path := _folder(workspace) / f"{name}.jsonl").open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)
    return path


@cache
def _records(workspace: Workspace, corpus: str, split: str) -> list[Record]:
    def record(doc: Doc) -> Record:
        if corpus == "goemotions":
            return {"text": doc.text, "labels": [name for name in doc.cats if doc.cats[name]]}
        return {"text": doc.text, "label": top_label(doc)}

    docs = workspace.docs(corpus, split)
    if corpus in _OTHERS:
        random.Random(0).shuffle(docs := list(docs))
        docs = docs[: _OTHERS[corpus][split == "test"]]
    return list(map(record, docs))


def _drawn(workspace: Workspace, corpus: str, seed: int) -> tuple[list[Record], list[Record]]:
    """The labelled rows of one draw, and the rest of the training file."""
    rows = list(_records(workspace, corpus, "train"))
    random.Random(seed).shuffle(rows)
    return rows[:_LABELLED], rows[_LABELLED:]


def _train(
    workspace: Workspace,
    corpus: str,
    labelled: Sequence[Record] = (),
    unlabelled: Sequence[Record] = (),
    weak: Sequence[Record] = (),
) -> tuple[Language, float | None]:
    """Do what `train` does, but for saving. Gives the pipeline and the accuracy that it reports.

    Naming the default encoder skips the trial of a model without one.
    """
    labels = None
    if corpus in _INTENTS:
        labels = _folder(workspace) / "labels.txt"
        labels.write_text("\n".join(sorted(workspace.docs(corpus, "train")[0].cats)), "utf-8")
    texts = [{"text": row["text"]} for row in unlabelled]
    given = {"labelled": labelled, "unlabelled": texts, "weak": weak}
    paths = {name: [_write(workspace, name, rows)] for name, rows in given.items() if rows}
    data = read_all_files(TrainingFiles(**paths, labels=labels), {}, None, model="model", seed=0)
    options = ModelOptions(lang="en", encoder=ENGLISH_ENCODER)
    if corpus == "germeval18":
        options = ModelOptions(lang="de", encoder=MULTILINGUAL_ENCODER)
    result = train_and_calibrate(data, options, Request({}))
    correct = result.scored.evidence.correct(result.scored.answers)
    return result.nlp, float(correct.mean()) if len(correct) else None


def accuracy(nlp: Language, docs: Sequence[Doc]) -> float:
    """What `evaluate` gives as the accuracy, without its other figures, which take far longer."""
    pipe: Any = nlp.pipeline[0][1]
    network = head_of(pipe.model).module
    best = (network.process(views(pipe.model, docs)).mean + network.base_rates).argmax(dim=1)
    return statistics.mean(doc.cats[pipe.labels[i]] for doc, i in zip(docs, best, strict=True))


def _test_score(workspace: Workspace, corpus: str, nlp: Language) -> float:
    if corpus in _INTENTS:
        return accuracy(nlp, workspace.docs(corpus, "test"))
    test = _write(workspace, "test", _records(workspace, corpus, "test"))
    (figures,) = commands.evaluate(nlp, test).values()
    return figures["f1" if corpus == "goemotions" else "accuracy"]


def _tested(workspace: Workspace, name: str, corpus: str, *rows: Sequence[Record]) -> Record:
    def run() -> Record:
        model, reported = _train(workspace, corpus, *rows)
        return {"score": _test_score(workspace, corpus, model), "reported": reported}

    return kept(_folder(workspace) / f"{corpus}-{name}.json", run)


def _mean(results: Iterable[Record], key: str = "score") -> str:
    return figure(statistics.mean(result[key] for result in results), 1, 100)


def _from_labels(workspace: Workspace, corpus: str, *, with_texts: bool) -> list[Record]:
    draws = (_drawn(workspace, corpus, seed) for seed in range(_DRAWS))
    return [
        _tested(workspace, f"{with_texts}-{seed}", corpus, labelled, rest if with_texts else ())
        for seed, (labelled, rest) in enumerate(draws)
    ]


def _accuracy_table(workspace: Workspace) -> str:
    rows = []
    for corpus in CORPORA:
        names = ["–", "–"]
        if corpus in _INTENTS:
            inboxes = {"names": (), "names-texts": _records(workspace, corpus, "train")}
            names = [_mean([_tested(workspace, x, corpus, (), inboxes[x])]) for x in inboxes]
        alone, both = (_from_labels(workspace, corpus, with_texts=x) for x in (False, True))
        reported = "–" if corpus == "goemotions" else _mean(both, "reported")
        rows.append([corpus, *names, _mean(alone), _mean(both), reported])
    titles = ["Names alone", "With texts", f"{_LABELLED} labels", "With texts", "Its own report"]
    return table(["", *titles], rows)


def _with_mistakes(rows: Sequence[Record], seed: int) -> list[Record]:
    """Give a fifth of the rows the label whose texts are most like those of their true label."""
    labels = sorted({row["label"] for row in rows})
    texts = [" ".join(row["text"] for row in rows if row["label"] == label) for label in labels]
    vectors = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    nearest = ((vectors @ vectors.T).toarray() - np.eye(len(labels))).argmax(axis=1)
    mistaken_for = {label: labels[other] for label, other in zip(labels, nearest, strict=True)}
    wrong = set(random.Random(seed).sample(range(len(rows)), round(_WRONG_SHARE * len(rows))))
    return [
        row | {"label": mistaken_for[row["label"]]} if i in wrong else row
        for i, row in enumerate(rows)
    ]


def _weak_table(workspace: Workspace) -> str:
    results = []
    for seed in range(_DRAWS):
        labelled, rest = _drawn(workspace, "hwu64", seed)
        weak = _with_mistakes(rest[:_WEAK_ROWS], seed)
        results.append(_tested(workspace, f"weak-{seed}", "hwu64", labelled, (), weak))
    alone = _mean(_from_labels(workspace, "hwu64", with_texts=False))
    row = [figure(1 - _WRONG_SHARE, 1, 100), alone, _mean(results), _mean(results, "reported")]
    return table(["Weak labels", f"{_LABELLED} true labels", "Both", "Its own report"], [row])


def _check_table(workspace: Workspace) -> str:
    records = _records(workspace, "hwu64", "train")
    labels = [label for label, _ in Counter(row["label"] for row in records).most_common()]
    length = np.quantile([len(row["text"]) for row in records], 0.25)
    ways: dict[str, Callable[[Record], bool]] = {
        "At random": lambda row: True,
        "From half of the labels": lambda row: row["label"] in labels[::2],
        "From a quarter of the labels": lambda row: row["label"] in labels[::4],
        "The shortest quarter": lambda row: len(row["text"]) <= length,
        'By a search for "what"': lambda row: "what" in row["text"],
    }

    def auc(is_eligible: Callable[[Record], bool], count: int, seed: int) -> float:
        shuffled = random.Random(seed).sample(records, len(records))
        chosen = [Row("", row["text"]) for row in shuffled[::-1] if is_eligible(row)][:count]
        return separability(chosen, [Row("", row["text"]) for row in shuffled]) or 0.5

    def cell(is_eligible: Callable[[Record], bool], count: int) -> str:
        aucs = [auc(is_eligible, count, seed) for seed in range(_DRAWS)]
        return f"{statistics.mean(aucs):.2f} ({sum(each > MOST_AUC for each in aucs)})"

    def run() -> list[list[str]]:
        return [[name, cell(way, 50), cell(way, _LABELLED)] for name, way in ways.items()]

    titles = [f"AUC (draws refused, of {_DRAWS})", "50 rows", f"{_LABELLED} rows"]
    return table(titles, kept(_folder(workspace) / "check.json", run))


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _costs(workspace: Workspace) -> dict[str, Record]:
    """Time the two models of one draw in alternating rounds. No encoding is reused for that."""
    labelled, rest = _drawn(workspace, "clinc150", 0)
    with keeping_encodings(workspace):
        inboxes = {"None": (), f"{len(rest):,}": rest}
        models = {
            name: _train(workspace, "clinc150", labelled, x)[0] for name, x in inboxes.items()
        }
    texts = [row["text"] for row in _records(workspace, "clinc150", "test")]
    timed = random.Random(0).sample(texts, _TIMED_TEXTS)
    costs: dict[str, Record] = {}
    for name, nlp in models.items():
        nlp(timed[0])
        pipe: Any = nlp.pipeline[0][1]
        size = len(pipe.to_bytes(exclude=["vocab"])) / 1e6
        costs[name] = {"size": size, "batch": [], "single": []}
    for _ in range(_ROUNDS):
        for name, nlp in models.items():
            costs[name]["batch"].append(len(timed) / _seconds(partial(list, nlp.pipe(timed))))
            costs[name]["single"] += [1e3 * _seconds(partial(nlp, x)) for x in timed[:_SINGLES]]
    return costs


def _sampling_seconds(workspace: Workspace) -> float:
    """Read and sample a million rows, each joined from two of CLINC150's texts, and check them."""
    labelled, rest = _drawn(workspace, "clinc150", 0)
    rng, texts = random.Random(0), [row["text"] for row in rest]
    many = ({"text": " ".join(rng.choices(texts, k=2))} for _ in range(_MANY_ROWS))
    inbox = _write(workspace, "many", many)
    files = TrainingFiles([_write(workspace, "labelled", labelled)], unlabelled=[inbox])
    seconds = _seconds(lambda: read_all_files(files, {}, None, model="model", seed=0))
    inbox.unlink()
    return seconds


def _cost_table(workspace: Workspace) -> str:
    folder, median = _folder(workspace), statistics.median
    rows = [
        [name, f"{x['size']:.0f}", f"{median(x['batch']):.0f}", f"{median(x['single']):.1f}"]
        for name, x in kept(folder / "costs.json", partial(_costs, workspace)).items()
    ]
    seconds = kept(folder / "sampling.json", partial(_sampling_seconds, workspace))
    return (
        table(["Unlabelled texts", "MB", "Texts a second", "One text, ms"], rows)
        + f"\nSampling {_MANY_ROWS:,} rows took {seconds:.0f} seconds.\n"
    )


def train(workspace: Workspace) -> None:
    with keeping_encodings(workspace):
        for part in (_accuracy_table, _weak_table):
            part(workspace)


def report(workspace: Workspace) -> str:
    parts = _accuracy_table, _weak_table, _check_table, _cost_table
    return "\n".join(part(workspace) for part in parts)
