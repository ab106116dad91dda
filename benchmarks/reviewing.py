"""`spacy-uq review`: how well it finds wrong labels, and how many labels it saves."""

import functools
import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import f1_score
from spacy.language import Language
from spacy.util import load_config

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.labelling.worth_labelling import worth_labelling
from spacy_uq.pipeline.sources.protocol import sources_of
from spacy_uq.training.loop import fit

from .runs import ROOT, Run, Workspace, kept
from .scoring import load
from .tables import figure, table

CORPORA = ("ag_news", "clinc150")
TEXTCAT = Run("short-ag_news", "textcat.cfg", "ag_news", {"training.max_steps": 2000})
_SEEDS, _FLIPPED = range(3), 0.05
_ROUND, _EPOCHS = 750, 15
_REVIEWED = range(_ROUND, 4501, _ROUND)
_RANDOM = (3000, 4500, 6000)


def _wrong_labels(workspace: Workspace) -> str:
    nlp, docs = load(workspace.best(TEXTCAT)), workspace.docs("ag_news", "test")
    labels, texts = list(docs[0].cats), [doc.text for doc in docs]
    probs = np.array([[doc.cats[label] for label in labels] for doc in nlp.pipe(texts)])
    count, shares = round(_FLIPPED * len(docs)), {}
    for seed in _SEEDS:
        rng = np.random.default_rng(seed)
        given = np.array([labels.index(top_label(doc)) for doc in docs])
        flipped = rng.choice(len(docs), count, replace=False)
        given[flipped] = (given[flipped] + rng.integers(1, len(labels), count)) % len(labels)
        with tempfile.TemporaryDirectory() as folder:
            data, output = Path(folder, "data.json"), Path(folder, "flagged.json")
            rows = [{"id": i, "text": texts[i], "label": labels[x]} for i, x in enumerate(given)]
            data.write_text(json.dumps(rows))
            commands.review(nlp, data, output, top=count)
            found = {"`review`": [row["input"]["id"] for row in json.loads(output.read_bytes())]}
        for method in ("self_confidence", "normalized_margin"):
            quality = get_label_quality_scores(given, probs, method=method)
            found[f"cleanlab, `{method}`"] = np.argsort(quality)[:count].tolist()
        for name, flagged in found.items():
            shares[name, seed] = np.isin(flipped, flagged).mean()
    rows_of = [[name, figure([shares[name, s] for s in _SEEDS], 1, 100)] for name in found]
    return table(["Ranking", f"Flipped, among the top {count}, %"], rows_of)


def _rows(workspace: Workspace, split: str) -> list[Row]:
    return [Row(split, doc.text, [top_label(doc)]) for doc in workspace.docs("clinc150", split)]


def _trained(rows: Sequence[Row], seed: int) -> Language:
    """For a fixed number of epochs, so that no further labels are spent on a dev set."""
    config, steps = load_config(ROOT / "configs/textcat.cfg"), max(300, _EPOCHS * len(rows) // 64)
    config["system"]["seed"] = seed
    config["training"].update(max_steps=steps, eval_frequency=steps)
    data = Dataset("", "textcat", list(rows), [])
    return fit(config, data, data.subset(rows[:50]), -1)


def _loop(workspace: Workspace, seed: int) -> dict[str, list[float]]:
    """Test macro-F1 at each number of labels. Both ways start from the same random round."""
    pool, test = _rows(workspace, "train"), _rows(workspace, "test")
    random.Random(seed).shuffle(pool)

    def f1(nlp: Language) -> float:
        predicted = [top_label(doc) for doc in nlp.pipe(row.text for row in test)]
        return f1_score([(row.labels or [""])[0] for row in test], predicted, average="macro")

    labelled, reviewed = pool[:_ROUND], []
    for count in _REVIEWED:
        nlp = _trained(labelled, seed)
        reviewed.append(f1(nlp))
        if count < _REVIEWED[-1]:
            labelled += [
                item.row
                for item in worth_labelling(nlp, sources_of(nlp)["uq_textcat"], pool, _ROUND)
            ]
    return {"review": reviewed, "random": [f1(_trained(pool[:n], seed)) for n in _RANDOM]}


def _loops(workspace: Workspace) -> list[dict[str, list[float]]]:
    return [
        kept(workspace.models / f"labelling-{seed}.json", functools.partial(_loop, workspace, seed))
        for seed in _SEEDS
    ]


def _labels_saved(workspace: Workspace) -> str:
    loops, rows = _loops(workspace), []
    for i, count in enumerate(_RANDOM):
        goals = [loop["random"][i] for loop in loops]
        needed = np.array(
            [
                np.interp(goal, np.maximum.accumulate(loop["review"]), _REVIEWED, right=np.nan)
                for goal, loop in zip(goals, loops, strict=True)
            ]
        )
        fewer = figure((1 - needed / count).tolist(), 0, 100)
        rows.append([figure(goals, 1, 100), f"{count:,}", figure(needed.tolist(), 0), fewer])
    return table(["Macro-F1 to reach", "Random labels", "Labels by `review`", "Fewer, %"], rows)


def train(workspace: Workspace) -> None:
    workspace.train(TEXTCAT)
    _loops(workspace)


def report(workspace: Workspace) -> str:
    return f"{_wrong_labels(workspace)}\n{_labels_saved(workspace)}"
