"""Whether promises hold on files with replies, stock phrases, customers or a late change."""

import csv
import functools
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scripts.corpora import top_label
from spacy_uq import CalibrationError, commands

from .few_promises import encoding_each_text_once
from .runs import Workspace, kept
from .tables import figure, table

CORPORA = ("hwu64",)
_DRAWS, _LEVEL, _POOL = 20, 0.9, 4000
_STOCK = ["Please see below", "Any update on this", "It did not work", "Same as before", "Call me"]
Rows = list[tuple[str, ...]]  # Each is a text, its label and perhaps its customer.


class Files(NamedTuple):
    training: Rows
    traffic: Rows
    calibration: Rows | None = None


def _replies(pool: Rows, fresh: Rows, rng: random.Random) -> Files:
    return Files([*pool[:400], *((f"Re: {text}", label) for text, label in pool[:200])], fresh)


def _stock_phrases(pool: Rows, fresh: Rows, rng: random.Random) -> Files:
    labels = sorted({label for _, label in pool})
    usual = dict(zip(_STOCK, rng.sample(labels, len(_STOCK)), strict=True))

    def with_stock(rows: Rows) -> Rows:
        phrases = rng.choices(_STOCK, k=round(len(rows) * 15 / 85))
        rows = rows + [(x, usual[x] if rng.random() < 0.7 else rng.choice(labels)) for x in phrases]
        return rng.sample(rows, len(rows))

    return Files(with_stock(pool[:1000]), with_stock(fresh), with_stock(pool[1000:2000]))


def _customers(pool: Rows, fresh: Rows, rng: random.Random) -> Files:
    by_label, rows = defaultdict(list), []
    for row in pool:
        by_label[row[1]].append(row)
    for customer in range(20):
        topics = rng.choices(pool, k=8)
        own = sorted({row for _, label in topics for row in by_label[label]})
        rows += [(*row, f"c{customer}") for row in rng.sample(own, 25)]
    return Files(rows, fresh)


def _with_typos(row: tuple[str, ...]) -> tuple[str, ...]:
    rng = random.Random(row[0])
    return "".join(letter for letter in row[0] if rng.random() > 0.12) or row[0], row[1]


def _late_change(pool: Rows, fresh: Rows, rng: random.Random) -> Files:
    later = [_with_typos(row) for row in pool[1050:1500]]
    return Files(pool[:1050] + later, [_with_typos(row) for row in fresh])


_CASES: dict[str, Callable[[Rows, Rows, random.Random], Files]] = {
    'Replies: 400 texts, and 200 of them again after "Re: "': _replies,
    "Stock phrases: five, with mixed labels, are 15% of the rows": _stock_phrases,
    "Customers: 20, each with 25 texts on eight intents": _customers,
    "A late change: the last 30% of 1,500 texts have typos": _late_change,
}


def _saved(path: Path, rows: Rows) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("text", "label", "customer")[: len(rows[0])], *rows])
    return path


def _draw(workspace: Workspace, case: Callable[..., Files], seed: int) -> dict[str, Any]:
    pool, fresh = (
        [(doc.text, top_label(doc)) for doc in workspace.docs("hwu64", split)]
        for split in ("train", "test")
    )
    rng, folder = random.Random(seed), workspace.models / "exports"
    files = case(rng.sample(random.Random(0).sample(pool, _POOL), _POOL), fresh, rng)
    model, training = folder / "model", _saved(folder / "training.csv", files.training)
    (told,) = commands.train(training, model, precision=_LEVEL, force=True).values()
    if files.calibration is not None:
        sample = _saved(folder / "calibration.csv", files.calibration)
        try:
            commands.calibrate(model, sample, model := folder / "new", precision=_LEVEL, force=True)
        except CalibrationError:
            return {}
    (found,) = commands.evaluate(model, _saved(folder / "traffic.csv", files.traffic)).values()
    accuracies = {"reported": told["accuracy"], "accuracy": found["accuracy"]}
    return accuracies | found["promises"].get("precision", {})


def _draws(workspace: Workspace, case: Callable[..., Files]) -> list[dict[str, Any]]:
    folder = workspace.models / "exports" / case.__name__
    draws = (functools.partial(_draw, workspace, case, seed) for seed in range(_DRAWS))
    return [kept(folder / f"{seed}.json", draw) for seed, draw in enumerate(draws)]


def train(workspace: Workspace) -> None:
    with encoding_each_text_once():
        for case in _CASES.values():
            _draws(workspace, case)


def report(workspace: Workspace) -> str:
    rows = []
    for title, case in _CASES.items():
        draws = _draws(workspace, case)
        made = [draw for draw in draws if draw.get("measured") is not None]

        def mean(key: str, some: list[dict[str, Any]]) -> str:
            values = [draw[key] for draw in some if key in draw]
            return figure(np.mean(values) if values else None, 1, 100)

        short = sum(draw["measured"] < _LEVEL for draw in made)
        broken = sum(draw["verdict"] == "broken" for draw in made)
        rows.append(
            [title, f"{len(made)} / {short} / {broken}"]
            + [mean(key, made) for key in ("measured", "answered")]
            + [mean(key, draws) for key in ("reported", "accuracy")]
        )
    header = ["File", "Made / short / broken", "Precision, %", "Answered, %"]
    return table([*header, "Accuracy reported, %", "Accuracy on the traffic, %"], rows)
