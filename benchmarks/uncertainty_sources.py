"""Does each part of the entropy rise with its own cause: noisy labels, or little data?"""

import random
from collections.abc import Sequence

from spacy.tokens import Doc

from scripts.corpora import hold_out, top_label

from .comparison import MODES, N_SAMPLES
from .epochs import fit, predict
from .runs import Workspace, kept
from .tables import figure, table

CORPORA = ("dbpedia",)
_NOISY, _MISTAKEN_FOR = "Film", "Album"
_CLASSES = (_NOISY, _MISTAKEN_FOR, "WrittenWork", "Artist", "Company")
_CONDITIONS = ("clean", "flipped", "tenth")


def _flip_a_fifth(docs: Sequence[Doc]) -> list[Doc]:
    flipped = list(docs)
    members = [i for i, doc in enumerate(docs) if top_label(doc) == _NOISY]
    for i in random.Random(0).sample(members, len(members) // 5):
        flipped[i] = docs[i].copy()
        flipped[i].cats |= {_NOISY: 0.0, _MISTAKEN_FOR: 1.0}
    return flipped


def _measure(workspace: Workspace, mode: str, condition: str) -> dict[str, dict[str, float]]:
    def compute() -> dict[str, dict[str, float]]:
        train, dev, test = (
            [doc for doc in workspace.docs(CORPORA[0], split) if top_label(doc) in _CLASSES]
            for split in ("train", "dev", "test")
        )
        if condition == "flipped":
            train, dev = _flip_a_fifth(train), _flip_a_fifth(dev)
        elif condition == "tenth":
            train = hold_out(train, 0.1)[1] * 5  # repeated, so that ten epochs are enough steps
        nlp, _ = fit("textcat.cfg", {"components.uq_textcat.mode": mode}, train, dev, seed=0)
        measures = predict(nlp.get_pipe("uq_textcat"), test, N_SAMPLES)
        del measures["probs"]
        noisy = [top_label(doc) == _NOISY for doc in test]
        return {
            "class": {key: float(values[noisy].mean()) for key, values in measures.items()},
            "all": {key: float(values.mean()) for key, values in measures.items()},
        }

    return kept(workspace.models / "uncertainty_sources" / f"{mode}-{condition}.json", compute)


def train(workspace: Workspace) -> None:
    for mode in MODES:
        for condition in _CONDITIONS:
            _measure(workspace, mode, condition)


def report(workspace: Workspace) -> str:
    rows = []
    for condition, texts, title in (
        ("flipped", "class", f"A fifth of {_NOISY} labelled {_MISTAKEN_FOR}"),
        ("tenth", "all", "A tenth of the data"),
    ):
        for mode in MODES:
            before, after = (_measure(workspace, mode, c)[texts] for c in ("clean", condition))
            changes = [
                f"{figure(before[key], 4)} → {figure(after[key], 4)}" if key in before else "–"
                for key in ("entropy", "aleatoric", "epistemic")
            ]
            rows.append([title, mode, *changes])
    return table(["Change", "Mode", "Entropy", "Aleatoric", "Epistemic"], rows)
