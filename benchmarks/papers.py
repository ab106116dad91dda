"""UANet as its authors set it up, on CoNLL-2003: first the draft, and then the refiner on it."""

from collections.abc import Callable
from typing import Any

import srsly

from .runs import Run, Workspace
from .scoring import test_scores
from .sequence import against_draft
from .tables import figure, table

CORPORA = ("conll2003",)
# Each stage is trained in legs, so that an interruption loses only one of them. To train for
# longer, add legs: the finished ones are kept.
_DRAFT_LEGS, _DRAFT_STEPS = 4, 5 * 1405  # A leg of the draft has five epochs.
_REFINER_LEGS, _REFINER_STEPS = 1, 2 * 430  # A leg of the refiner has about two.


def _legs(
    name: str, config: str, count: int, steps: int, settings: Callable[[int], dict[str, Any]]
) -> list[Run]:
    legs: list[Run] = []
    for leg in range(count):
        length = {"training.max_steps": steps, "training.eval_frequency": steps}
        overrides = length | {"system.seed": leg} | settings(leg)
        after = legs[-1] if legs else None
        legs.append(Run(f"paper-{name}-{leg}", config, "conll2003", overrides, True, after))
    return legs


def _best(workspace: Workspace, legs: list[Run]) -> Run:
    """Choose the leg that ended with the best F1 on dev."""
    return max(
        legs,
        key=lambda leg: srsly.read_json(workspace.best(leg) / "meta.json")["performance"]["ents_f"],
    )


def _draft_legs() -> list[Run]:
    def schedule(leg: int) -> dict[str, Any]:
        return {"training.optimizer.learn_rate.t": leg * _DRAFT_STEPS}

    return _legs("draft", "paper/draft_softmax.cfg", _DRAFT_LEGS, _DRAFT_STEPS, schedule)


def _refiner_legs(workspace: Workspace) -> list[Run]:
    draft = {"paths.draft": str(workspace.best(_best(workspace, _draft_legs())).resolve())}
    name = f"refiner-on-{_DRAFT_LEGS}"
    return _legs(name, "paper/uanet.cfg", _REFINER_LEGS, _REFINER_STEPS, lambda _: draft)


def train(workspace: Workspace) -> None:
    for run in _draft_legs():
        workspace.train(run)
    for run in _refiner_legs(workspace):
        workspace.train(run)


def report(workspace: Workspace) -> str:
    rows = []
    stages = ("The draft", _draft_legs(), "90.83"), ("Both", _refiner_legs(workspace), "91.60")
    for title, legs, published in stages:
        f1 = test_scores(workspace, _best(workspace, legs))["ents_f"]
        minutes = sum((workspace.cost(leg) or {})["cpu_minutes"] for leg in legs)
        rows.append([title, figure(f1, 2, 100), published, f"{minutes:.0f}"])
    changes = against_draft(workspace, _best(workspace, _refiner_legs(workspace)))
    return (
        f"{table(['Stage', 'F1', 'Published F1', 'Training, min'], rows)}\n"
        f"The refiner fixed {changes['fixed']} tokens, and broke {changes['broken']}.\n"
    )
