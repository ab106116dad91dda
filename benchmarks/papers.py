"""The papers' own set-ups on CoNLL-2003, beside their drafts and the published figures."""

from .runs import Run, Workspace
from .scoring import test_scores
from .sequence import against_draft
from .tables import figure, table

CORPORA = ("conll2003",)
# About three epochs. The published 100 take a day on a CPU.
_SHORTENED = {"training.max_steps": 3001, "training.eval_frequency": 1000}
UANET = Run("paper-uanet", "paper/uanet.cfg", "conll2003", _SHORTENED, vectors=True)
DOCL_NER = Run("paper-docl_ner", "paper/docl_ner.cfg", "conll2003", _SHORTENED, vectors=True)
_PUBLISHED = ((UANET, "90.83 / 91.60"), (DOCL_NER, "– / 92.13"))


def train(workspace: Workspace) -> None:
    for run, _ in _PUBLISHED:
        workspace.train(run)


def report(workspace: Workspace) -> str:
    rows = []
    for run, published in _PUBLISHED:
        draft, cost = against_draft(workspace, run), workspace.cost(run) or {}
        rows.append(
            [
                run.title,
                figure(draft["draft_f1"], 2, 100),
                figure(test_scores(workspace, run)["ents_f"], 2, 100),
                f"{draft['fixed']} / {draft['broken']}",
                published,
                f"{cost['cpu_minutes']:.0f} min",
            ]
        )
    header = ["Config", "Its draft", "F1", "Tokens fixed / broken", "Published draft / whole"]
    return table([*header, "Training"], rows)
