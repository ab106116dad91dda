"""Both default configs beside stock spaCy: accuracy, honesty and training cost."""

from collections.abc import Iterator

from .runs import Run, Workspace
from .scoring import test_scores
from .tables import figure, table

CORPORA = ("ag_news", "conll2003")
TEXTCAT = Run("textcat-ag_news", "textcat.cfg", "ag_news")
STOCK_TEXTCAT = Run(
    "stock-bow-ag_news", "stock:textcat", "ag_news", {"training.eval_frequency": 800}
)
NER = Run("ner-vectors-conll2003-0", "ner.cfg", "conll2003", vectors=True)
NER_FAST = Run("ner-fast-vectors-conll2003-0", "ner_fast.cfg", "conll2003", vectors=True)
STOCK_NER = Run(
    "stock-ner-vectors-conll2003",
    "stock:ner",
    "conll2003",
    {"components.tok2vec.model.embed.include_static_vectors": True},
    vectors=True,
)


def train(workspace: Workspace) -> None:
    for run in (TEXTCAT, STOCK_TEXTCAT, NER, STOCK_NER):
        workspace.train(run)


def _rows(workspace: Workspace, titles: dict[str, Run], prefix: str, raw: bool) -> Iterator[list]:
    for title, run in titles.items():
        scores, cost = test_scores(workspace, run, raw=raw), workspace.cost(run) or {}
        yield [
            title,
            figure(scores["cats_macro_f" if prefix == "cats" else "ents_f"], 1, 100),
            figure(scores.get(f"{prefix}_ece"), 3),
            figure(scores.get(f"{prefix}_error_auroc"), 3),
            f"{cost['cpu_minutes']:.1f} min, {cost['peak_gb']:.1f} GB",
        ]


def report(workspace: Workspace) -> str:
    rows = []
    classifiers = {"`uq_textcat`": TEXTCAT, "stock `textcat`": STOCK_TEXTCAT}
    recognisers = {"`uanet_ner`": NER, "stock `ner`": STOCK_NER}
    for corpus, titles, prefix, raw in (
        ("AG News", classifiers, "cats", False),
        ("CoNLL-2003, its tokens and sentences", recognisers, "ents", False),
        ("CoNLL-2003, raw text", recognisers, "ents", True),
    ):
        rows += [[corpus, *row] for row in _rows(workspace, titles, prefix, raw)]
    header = ["Test set", "Component", "F1", "ECE", "Error AUROC", "Training"]
    return table(header, rows)
