"""Which parts of UANet matter: variants of one small network, each trained briefly."""

from typing import Any

from .runs import Run, Workspace
from .scoring import test_scores
from .sequence import against_draft
from .tables import figure, table

CORPORA = ("conll2003",)
MODEL = "components.uanet_ner.model"
_SHORT = {"training.max_steps": 1000, "training.eval_frequency": 1000, "corpora.dev.limit": 100}
_CHANGES: dict[str, dict[str, Any]] = {
    "Both stages": {},
    "Refiner without memory": {f"{MODEL}.refiner.memory_size": 0},
    "Refiner without labels or memory": {
        f"{MODEL}.refiner.memory_size": 0,
        f"{MODEL}.refiner.read_labels": False,
        f"{MODEL}.refiner.read_states": False,
    },
    "Draft with softmax": {f"{MODEL}.refiner": None},
    "Draft with a CRF": {f"{MODEL}.refiner": None, f"{MODEL}.crf": True},
    "Relative Transformer alone": {
        f"{MODEL}.refiner": None,
        f"{MODEL}.encoder": {
            "@architectures": "spacy-uq.RelativeTransformer.v1",
            "width": 128,
            "heads": 4,
            "depth": 2,
        },
    },
    "Variational LSTM": {
        f"{MODEL}.encoder": {"@architectures": "spacy-uq.VariationalBiLSTM.v1", "hidden_width": 128}
    },
    "IntNet": {f"{MODEL}.tok2vec.characters": {"@architectures": "spacy-uq.IntNet.v1"}},
}
VARIANTS = {
    title: Run(
        f"ablation-{title.lower().replace(' ', '_')}",
        "paper/uanet_small.cfg",
        "conll2003",
        _SHORT | changes,
        vectors=True,
    )
    for title, changes in _CHANGES.items()
}


def train(workspace: Workspace) -> None:
    for run in VARIANTS.values():
        workspace.train(run)


def report(workspace: Workspace) -> str:
    rows = []
    for title, run in VARIANTS.items():
        scores = test_scores(workspace, run)
        refines = run.overrides.get(f"{MODEL}.refiner", True) is not None
        draft = against_draft(workspace, run)["draft_f1"] if refines else None
        rows.append(
            [
                title,
                figure(scores["ents_f"], 1, 100),
                figure(draft, 1, 100),
                figure(scores["ents_error_auroc"], 3),
            ]
        )
    return table(["Variant", "F1", "F1 of its draft", "Error AUROC"], rows)
