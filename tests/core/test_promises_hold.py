"""Each promise, made on many small samples and judged on fresh data from the same known truth.

A new promise adds its measures to `MEASURES`, and its rows to `CASES`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request

from .worlds import Emotions, Entities, LabelSets, Secrets, StrangeTexts, Texts, names

RISK, REPEATS = 0.1, 100
# A case passes once it has had so many repeats with at most so many broken promises. The last limit
# is two standard errors above the risk. The earlier ones are so strict that a promise which breaks
# one time in four still fails its test 97 times in 100.
MOST_BROKEN = {25: 1, 50: 4, 75: 8, REPEATS: 16}


class Result(NamedTuple):
    delivered: float
    use: float  # what it gives, as a share of what an oracle that sees the fresh data could


def precision(calibration, fresh, level, label=None):
    answers = calibration.apply(fresh.predictions)
    if label is not None:
        own = fresh.predictions.label == fresh.names.index(label)
        fresh, answers = fresh.take(own), answers.take(own)
    right, answered = fresh.correct(answers), ~answers.abstain
    order = np.argsort(-answers.confidence)
    running = np.cumsum(right[order]) / np.arange(1, len(right) + 1)
    ends_a_tie = np.diff(answers.confidence[order], append=-1) < 0
    most = np.flatnonzero((running >= level) & ends_a_tie).max(initial=0) + 1
    return Result(right[answered].mean() if answered.any() else 1, answered.sum() / most)


def label_precision(calibration, fresh, level, label=None):
    answers = calibration.apply(fresh.predictions)
    columns = slice(None) if label is None else fresh.names.index(label)
    given, probs, truth = (
        x[:, columns].ravel() for x in (answers.chosen, answers.probs, fresh.truth)
    )
    found = truth[np.argsort(-probs)].cumsum()
    most = found[found >= level * np.arange(1, len(found) + 1)].max()
    return Result(truth[given].mean() if given.any() else 1, truth[given].sum() / most)


def coverage(calibration, fresh, level):
    answers = calibration.apply(fresh.predictions)
    sizes = np.bincount(fresh.truths.doc, minlength=len(fresh))
    held = (answers.label_set & fresh.truth).sum(axis=1)[sizes > 0] / sizes[sizes > 0]
    lacking = len(fresh.truths) - fresh.truth.sum()
    scores = np.append(answers.probs[fresh.truth], np.zeros(lacking))
    smallest = (answers.probs >= np.quantile(scores, 1 - level)).sum()
    return Result(held.mean(), smallest / answers.label_set.sum())


def recall(calibration, fresh, level):
    near = calibration.apply(fresh.predictions).near_misses  # in this world, all are true ones
    found = fresh.right.sum()
    fewest = len(fresh) + max(level * len(fresh.truths) - found, 0)
    return Result((found + len(near)) / len(fresh.truths), fewest / (len(fresh) + len(near)))


def redact(calibration, fresh, level):
    """Its use is the share of other words left, over what the best threshold would leave."""
    margin, true = calibration.apply(fresh.predictions).words.margin, fresh.truths
    first, last = (true.doc * 40 + offset // 2 for offset in (true.start, true.end))
    faintest = np.minimum(margin[first], margin[last])
    others = np.delete(margin, [*first, *last])
    most_left = (others < np.quantile(faintest, 1 - level)).mean()
    return Result((faintest >= 0).mean(), (others < 0).mean() / most_left)


MEASURES = {"precision": precision, "coverage": coverage, "recall": recall, "redact": redact}
MEASURES["label_precision"] = label_precision
ON_AVERAGE = {"coverage"}


class Case(NamedTuple):
    title: str
    world: object
    docs: int
    levels: dict
    least_use: float  # with a refusal counting as none
    max_novelty: float | None = None


def each_label(count, level):
    return dict.fromkeys(names(count), level)


both = {"precision": 0.9, "coverage": 0.9}
pooled = {"precision": 0.95, "recall": 0.95}
# With everything answered or offered, each is a hair below 0.95, and no threshold helps.
hidden_faults = Entities(errors=0.018, very_bad=0.05, telling=0)
CASES = [
    Case("many rows", Texts(skill=2), 1000, both, 0.8),
    Case("few rows", Texts(skill=2.3), 100, both, 0.45),
    Case("ties", Texts(labels=2, skill=1.5, rounding=1.5), 400, both, 0.45),
    Case("copies", Texts(skill=2.3, copies=8), 100, both, 0.45),
    Case("absent labels", Texts(labels=150, skill=3.5), 100, both, 0.55),
    Case("a long tail", Texts(labels=60, skill=3.2, tail=1.2), 150, both, 0.65),
    Case("labels that the model lacks", Texts(skill=2.5, unknown=0.04), 400, both, 0.65),
    Case("a weighted sample", Texts(skill=2, seen_when_unsure=4), 1000, both, 0.65),
    Case("strange texts abstain", StrangeTexts(skill=2), 400, {"precision": 0.9}, 0.4, 0.8),
    Case("label sets", LabelSets(), 300, both, 0.75),
    Case("labels that err together", Emotions(6, alike=3), 500, {"label_precision": 0.8}, 0.4),
    Case("given labels, each", Emotions(2), 1500, {"label_precision": each_label(2, 0.7)}, 0.5),
    Case("entities", Entities(), 60, pooled, 0.85),
    Case("tied entities", Entities(errors=0.2, rounding=2), 60, {"precision": 0.9}, 0.85),
    Case("one entity a Doc", Entities(one_entity=True), 120, pooled, 0.4),
    Case("some very bad Docs", Entities(errors=0.1, very_bad=0.03), 200, pooled, 0.4),
    Case("hidden faults in 50 Docs", hidden_faults, 50, pooled, 0),
    Case("precision by label", Texts(skill=2.3), 1500, {"precision": each_label(5, 0.9)}, 0.7),
    Case("redaction", Secrets(), 60, {"redact": 0.95}, 0.8),
]


def results_of(case):
    """Yield the number of repeats and all results so far, at each number in `MOST_BROKEN`."""
    rng = np.random.default_rng(0)
    fresh = case.world.fresh(rng, {Entities: 4000, Secrets: 1200}.get(type(case.world), 10_000))
    fresh = fresh.of_docs(np.arange(len(fresh.docs)) * len(fresh.names) < 600_000)
    results = {name: [] for name in case.levels}
    request = Request(case.levels, RISK, max_novelty=case.max_novelty)
    for repeats in range(1, REPEATS + 1):
        calibration = fit_calibration(case.world.sample(rng, case.docs), request)
        for name in calibration.promises:
            measure, level = partial(MEASURES[name], calibration, fresh), case.levels[name]
            if isinstance(level, dict):  # they must hold together, so the worst counts
                each = np.array([measure(own, label) for label, own in level.items()])
                results[name].append(Result(each[:, 0].min(), each[:, 1].mean()))
            else:
                results[name].append(measure(level))
        if repeats in MOST_BROKEN:
            yield repeats, {name: np.reshape(some, (-1, 2)).T for name, some in results.items()}


def faults_in(case, repeats, results):
    for name, (delivered, use) in results.items():
        level = case.levels[name]
        level = max(level.values()) if isinstance(level, dict) else level
        if name in ON_AVERAGE:
            # The fresh sample has its own noise. Stopping early earns no wider margin.
            noise = np.hypot(delivered.std() / np.sqrt(REPEATS), np.sqrt(0.09 / 4000))
            if not delivered.mean() >= level - 2 * noise:
                yield f"{name} is {delivered.mean():.3f} on average"
        elif (broken := (delivered < level).sum()) > MOST_BROKEN[repeats]:
            yield f"{name} was broken {broken} times in {repeats}"
        if not use.sum() / repeats >= case.least_use:
            yield f"{name} gives {use.sum() / repeats:.2f} of what it could"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_a_promise_holds_on_fresh_data_and_is_of_use(case):
    for repeats, results in results_of(case):
        if not (faults := list(faults_in(case, repeats, results))):
            break
    assert not faults


def test_the_label_precision_that_costs_nothing_holds_and_changes_no_label():
    rng, world = np.random.default_rng(0), Emotions(labels=4)
    fresh, slack = world.fresh(rng, 10_000), []
    for _ in range(50):
        calibration = fit_calibration(world.sample(rng, 300), Request(adds_label_precision=True))
        given = calibration.apply(fresh.predictions).chosen
        assert (given == calibration.calibrator.apply(fresh.predictions).chosen).all()
        slack.append(fresh.truth[given].mean() - calibration.summary["label_precision"])
    assert np.mean(np.array(slack) < 0) <= RISK and np.mean(slack) < 0.1
