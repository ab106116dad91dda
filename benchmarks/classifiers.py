"""The shipped classifier configs, unchanged, on intents and on multi-label data."""

from .runs import Run, Workspace
from .scoring import test_scores
from .tables import figure, table

CORPORA = ("clinc150", "goemotions")


def _stock(factory: str, corpus: str, eval_frequency: int) -> Run:
    # The default table of 262,144 rows is very slow to train with this many labels.
    overrides = {
        f"components.{factory}.model.length": 32768,
        "training.eval_frequency": eval_frequency,
    }
    return Run(f"stock-bow-{corpus}", f"stock:{factory}", corpus, overrides)


DEFAULT = Run("textcat-clinc150", "textcat.cfg", "clinc150")
INTENTS = [
    DEFAULT,
    Run("trf-clinc150", "textcat_trf.cfg", "clinc150"),
    _stock("textcat", "clinc150", 400),
]
EMOTIONS = [
    Run("textcat-goemotions", "textcat_multilabel.cfg", "goemotions"),
    _stock("textcat_multilabel", "goemotions", 800),
]


def train(workspace: Workspace) -> None:
    for run in (*INTENTS, *EMOTIONS):
        workspace.train(run)


def _row(workspace: Workspace, run: Run, columns: dict[str, tuple[int, int]]) -> list[str]:
    scores, cost = test_scores(workspace, run), workspace.cost(run) or {}
    figures = [figure(scores[key], *style) for key, style in columns.items()]
    return [run.title, *figures, f"{cost['cpu_minutes']:.1f} min"]


def report(workspace: Workspace) -> str:
    percent, share = (1, 100), (3, 1)
    columns = {
        "accuracy": percent,
        "cats_macro_f": percent,
        "cats_ece": share,
        "cats_error_auroc": share,
    }
    intents = table(
        ["Corpus", "Config", "Accuracy", "Macro-F1", "ECE", "Error AUROC", "Training"],
        [["CLINC150", *_row(workspace, run, columns)] for run in INTENTS],
    )
    columns = {"macro_auroc": share, "cats_macro_f": percent, "cats_micro_f": percent}
    emotions = table(
        ["Corpus", "Config", "Macro AUROC", "Macro-F1", "Micro-F1", "Training"],
        [["GoEmotions", *_row(workspace, run, columns)] for run in EMOTIONS],
    )
    return f"{intents}\n{emotions}"
