"""`uq_textcat` beside stock `textcat` on AG News, and what each mode costs in time."""

import random
import statistics
from functools import cache, partial

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import load_config, load_model_from_config, minibatch

from spacy_uq import calibrate

from ..runs import ROOT, Run, Workspace
from ..scoring import test_scores, unannotated
from ..tables import figure, table
from ..timing import alternating, median_seconds, pipe_seconds
from .keeping import kept_result

CORPORA = ("ag_news",)
STEPS = 3000
TEXTCAT = Run("textcat-ag_news", "textcat.cfg", "ag_news", {"training.max_steps": STEPS})
STOCK = Run("stock-bow-ag_news", "stock:textcat", "ag_news", {"training.eval_frequency": 800})
_CALIBRATION_TEXTS, _TIMED_TEXTS, _TEXTS_FOR_MC = 2500, 2048, 256
_BRIEF_STEPS, _BATCH = 20, 64


def train(workspace: Workspace) -> None:
    for run in (TEXTCAT, STOCK):
        workspace.train(run)
        test_scores(workspace, run, raw=True)


@kept_result
def words_a_second(workspace: Workspace) -> dict[str, float]:
    """Time both from raw text. Ours is calibrated first, as it would be in use."""
    pipelines = {run.name: spacy.load(workspace.best(run)) for run in (TEXTCAT, STOCK)}
    ours, dev = pipelines[TEXTCAT.name], workspace.docs("ag_news", "dev")[:_CALIBRATION_TEXTS]
    calibrate(ours, [Example(ours.make_doc(x.text), x) for x in dev], precision=0.95, coverage=0.95)
    docs = workspace.docs("ag_news", "test")

    texts: list = [doc.text for doc in docs]
    seconds = median_seconds(pipelines, lambda _: texts, rounds=3)
    return {name: sum(map(len, docs)) / seconds[name] for name in seconds}


@cache
def _briefly_trained(workspace: Workspace, mode: str) -> Language:
    """A model's speed hardly depends on how well it has learnt."""
    config = load_config(ROOT / "configs" / "textcat.cfg", {"components.uq_textcat.mode": mode})
    nlp = load_model_from_config(config, auto_fill=True)
    docs = random.Random(0).sample(workspace.docs("ag_news", "dev"), _BRIEF_STEPS * _BATCH)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    optimizer = nlp.initialize(lambda: examples)
    for batch in minibatch(examples, _BATCH):
        nlp.update(batch, sgd=optimizer)
    return nlp


@kept_result
def time_against_plain(workspace: Workspace, mode: str) -> float:
    """The median ratio over alternating rounds. Tokenising, which would hide it, is left out."""
    pipelines = {name: _briefly_trained(workspace, name) for name in (mode, "plain")}
    docs = workspace.docs("ag_news", "test")[: _TEXTS_FOR_MC if mode == "mc" else _TIMED_TEXTS]

    def tokenised(nlp: Language) -> list[Doc]:
        return list(map(partial(unannotated, nlp, raw=False), docs))

    times = alternating(pipelines, tokenised, 5 if mode == "mc" else 21, pipe_seconds)
    return statistics.median(a / b for a, b in zip(times[mode], times["plain"], strict=True))


def _row(workspace: Workspace, title: str, run: Run) -> list[str]:
    scores = test_scores(workspace, run, raw=True)
    return [
        title,
        figure(scores["accuracy"], 1, 100),
        figure(scores["cats_ece"], 3),
        figure(scores["cats_error_auroc"], 3),
        f"{round(words_a_second(workspace)[run.name], -3):,.0f}",
    ]


def report(workspace: Workspace) -> str:
    scores = table(
        ["Component", "Accuracy, %", "ECE", "Error AUROC", "Words/s"],
        [_row(workspace, "`uq_textcat`", TEXTCAT), _row(workspace, "Stock `textcat`", STOCK)],
    )
    cvae, aleatoric, mc = (time_against_plain(workspace, x) for x in ("cvae", "aleatoric", "mc"))
    n_train, n_test = (f"{len(workspace.docs('ag_news', x)):,}" for x in ("train", "test"))
    return f"""
Both components train on {n_train} AG News texts and are tested on {n_test}, in one run each. Ours
is `textcat.cfg`, stopped at {STEPS:,} steps. The stock one is the bag of words that
`spacy init config` writes.

{scores}
**ECE** is the mean gap between confidence and accuracy, here before any calibration. **Error
AUROC** is the chance that a mistake looks less sure than a right answer. Speeds include tokenising.

Without tokenising, the mode `cvae` takes {cvae:.2f} times as long as `plain`, `aleatoric`
{aleatoric:.2f} times, and `mc` {mc:.0f} times.
"""
