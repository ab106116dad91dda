"""`spacy-uq review`: how well it finds wrong labels."""

import json
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores

from scripts.corpora import top_label
from spacy_uq import commands

from .runs import Run, Workspace
from .scoring import load
from .tables import figure, table

CORPORA = ("ag_news",)
TEXTCAT = Run("short-ag_news", "textcat.cfg", "ag_news", {"training.max_steps": 2000})
_SEEDS, _FLIPPED = range(3), 0.05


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


def train(workspace: Workspace) -> None:
    workspace.train(TEXTCAT)


def report(workspace: Workspace) -> str:
    return _wrong_labels(workspace)
