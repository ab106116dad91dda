"""`uq_textcat` beside stock `textcat` on AG News, and what each mode costs in time."""

import random
import statistics
from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, load_config, load_model_from_config, minibatch
from thinc.api import Config

from spacy_uq import calibrate
from spacy_uq.files.write.output import Output

from ..runs import ROOT, Run, Workspace
from ..scoring import predicted, score, unannotated
from ..scoring import test_scores as scores_of_run
from ..tables import figure, table
from ..timing import alternating, median_seconds, pipe_seconds
from .keeping import folder_of, kept_result

CORPORA = ("ag_news",)
STEPS = 3000
TEXTCAT = Run("textcat-ag_news", "textcat.cfg", "ag_news", {"training.max_steps": STEPS})
_FROM_INIT = Run("init-textcat-ag_news", "stock:uq_textcat", "ag_news")
_BATCH, _BRIEF_STEPS = 64, 20  # textcat.cfg also has batches of 64.
_CALIBRATION_TEXTS, _TIMED_TEXTS, _TEXTS_FOR_MC = 2500, 2048, 256
_OURS, _STOCK = "`uq_textcat`", "Stock `textcat`"


def _fitted(config: Config, docs: Sequence[Doc], steps: int) -> Language:
    """Train for a fixed number of steps, which saves the time of scoring checkpoints."""
    fix_random_seed(0)
    nlp = load_model_from_config(config, auto_fill=True)
    examples = [Example(doc, doc) for doc in docs]
    optimizer = nlp.initialize(lambda: examples[: _BRIEF_STEPS * _BATCH])
    epochs = chain.from_iterable(random.sample(examples, len(examples)) for _ in count())
    for batch in islice(minibatch(epochs, _BATCH), steps):
        nlp.update(batch, sgd=optimizer)
    return nlp


def _models(workspace: Workspace) -> dict[str, Path]:
    """Return where the two models are, and first train those that are missing."""
    workspace.train(TEXTCAT)
    if not (stock := folder_of(workspace) / "stock-textcat").exists():
        config = init_config(lang="en", pipeline=["textcat"], optimize="efficiency")
        with Output(stock, force=True, source="-", folder=True).folder() as folder:
            _fitted(config, workspace.docs("ag_news", "train"), STEPS).to_disk(folder)
    return {_OURS: workspace.best(TEXTCAT), _STOCK: stock}


@kept_result
def test_scores(workspace: Workspace) -> dict[str, Any]:
    docs, scores = workspace.docs("ag_news", "test"), {}
    for title, path in _models(workspace).items():
        nlp = spacy.load(path)
        scores[title] = score(nlp, predicted(nlp, docs, raw=False))
    return scores


def train(workspace: Workspace) -> None:
    test_scores(workspace)
    workspace.train(_FROM_INIT)


@kept_result
def words_a_second(workspace: Workspace) -> dict[str, float]:
    """Time both from raw text. Ours is calibrated first, as it would be in use."""
    pipelines = {title: spacy.load(path) for title, path in _models(workspace).items()}
    ours, dev = pipelines[_OURS], workspace.docs("ag_news", "dev")[:_CALIBRATION_TEXTS]
    calibrate(ours, [Example(ours.make_doc(x.text), x) for x in dev], precision=0.95, coverage=0.95)
    docs = workspace.docs("ag_news", "test")[:_TIMED_TEXTS]
    texts: list = [doc.text for doc in docs]
    seconds = median_seconds(pipelines, lambda _: texts, rounds=5)
    return {title: sum(map(len, docs)) / seconds[title] for title in seconds}


@cache
def _briefly_trained(workspace: Workspace, mode: str) -> Language:
    """A model's speed hardly depends on how well it has learnt."""
    config = load_config(ROOT / "configs" / "textcat.cfg", {"components.uq_textcat.mode": mode})
    return _fitted(config, workspace.docs("ag_news", "dev"), _BRIEF_STEPS)


@kept_result
def time_against_plain(workspace: Workspace, mode: str) -> float:
    """The median ratio over alternating rounds. Tokenising, which would hide it, is left out."""
    pipelines = {name: _briefly_trained(workspace, name) for name in (mode, "plain")}
    docs = workspace.docs("ag_news", "test")[: _TEXTS_FOR_MC if mode == "mc" else _TIMED_TEXTS]

    def tokenised(nlp: Language) -> list[Doc]:
        return list(map(partial(unannotated, nlp, raw=False), docs))

    times = alternating(pipelines, tokenised, 5 if mode == "mc" else 21, pipe_seconds)
    return statistics.median(a / b for a, b in zip(times[mode], times["plain"], strict=True))


def _row(workspace: Workspace, title: str) -> list[str]:
    scores = test_scores(workspace)[title]
    return [
        title,
        figure(scores["accuracy"], 1, 100),
        figure(scores["cats_ece"], 3),
        figure(scores["cats_error_auroc"], 3),
        f"{round(words_a_second(workspace)[title], -3):,.0f}",
    ]


def report(workspace: Workspace) -> str:
    scores = table(
        ["Component", "Accuracy, %", "ECE", "Error AUROC", "Words/s"],
        [_row(workspace, title) for title in (_OURS, _STOCK)],
    )
    cvae, aleatoric, mc = (time_against_plain(workspace, x) for x in ("cvae", "aleatoric", "mc"))
    from_init = 100 * scores_of_run(workspace, _FROM_INIT)["accuracy"]
    return f"""
Both components train on AG News for {STEPS:,} steps of {_BATCH} texts, in one run each. Ours is
`textcat.cfg`, at its best checkpoint on dev. The stock one is the bag of words that
`spacy init config` writes, at its last step.

{scores}
**ECE** is the mean gap between confidence and accuracy, here before any calibration. **Error
AUROC** is the chance that a mistake looks less sure than a right answer. The two components are
about as accurate. Ours is the better judge of its own answers, and the stock one is faster.
Trained to its end with the config that `spacy init config` writes for it, `uq_textcat` has an
accuracy of {from_init:.1f}%.

Those speeds include tokenising. Without it, the mode `cvae` takes {cvae:.2f} times as long as
`plain`, `aleatoric` {aleatoric:.2f} times, and `mc` {mc:.0f} times.
"""
