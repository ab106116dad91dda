"""The shipped classifier configs, unchanged, on intents and on multi-label data."""

from scripts.corpora import hold_out, write_splits

from .runs import Run, Workspace
from .scoring import test_scores
from .tables import figure, table

CORPORA = ("clinc150", "goemotions")
_FEW = "clinc150_10_a_label"


def _stock(factory: str, corpus: str, eval_frequency: int) -> Run:
    # The default table of 262,144 rows is very slow to train with this many labels.
    overrides = {
        f"components.{factory}.model.length": 32768,
        "training.eval_frequency": eval_frequency,
    }
    return Run(f"stock-bow-{corpus}", f"stock:{factory}", corpus, overrides)


DEFAULT = Run("textcat-clinc150", "textcat.cfg", "clinc150")
FROZEN = Run("frozen-clinc150", "textcat_frozen.cfg", "clinc150")
INTENTS = {
    "CLINC150": [
        DEFAULT,
        FROZEN,
        Run("trf-clinc150", "textcat_trf.cfg", "clinc150"),
        _stock("textcat", "clinc150", 400),
    ],
    "CLINC150, 10 examples a label": [
        Run(f"frozen-{_FEW}", "textcat_frozen.cfg", _FEW),
        _stock("textcat", _FEW, 200),
    ],
}
EMOTIONS = [
    Run("textcat-goemotions", "textcat_multilabel.cfg", "goemotions"),
    _stock("textcat_multilabel", "goemotions", 800),
]


def write_few_examples(workspace: Workspace) -> None:
    """Ten training and five dev examples a label; the whole test split."""
    if not workspace.split(_FEW, "test").exists():
        train, dev, test = (workspace.docs("clinc150", split) for split in ("train", "dev", "test"))
        splits = {"train": hold_out(train, 0.1)[1], "dev": hold_out(dev, 0.25)[1], "test": test}
        write_splits(splits, workspace.corpora / _FEW)


def train(workspace: Workspace) -> None:
    write_few_examples(workspace)
    for runs in (*INTENTS.values(), EMOTIONS):
        for run in runs:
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
        [[name, *_row(workspace, run, columns)] for name, runs in INTENTS.items() for run in runs],
    )
    columns = {"macro_auroc": share, "cats_macro_f": percent, "cats_micro_f": percent}
    emotions = table(
        ["Corpus", "Config", "Macro AUROC", "Macro-F1", "Micro-F1", "Training"],
        [["GoEmotions", *_row(workspace, run, columns)] for run in EMOTIONS],
    )
    return f"{intents}\n{emotions}"
