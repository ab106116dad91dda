"""Scores and labels as programs hold them: arrays, lists, dicts and data frames."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .table import ScoreTable


def _is_several(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) or np.ndim(value) > 0


def _names(values: Iterable[Any], what: str) -> list[str]:
    """Convert labels of any type to strings. `what` names the argument in messages."""
    if isinstance(values, str):
        raise TypeError(f"{what} takes a list of labels, not one string.")
    names = []
    for row, value in enumerate(values.tolist() if hasattr(values, "tolist") else values):
        if value is None or value != value or not str(value).strip():
            raise ValueError(f"{what} has no label at position {row}: it is {value!r}.")
        names.append(str(value).removesuffix(".0") if isinstance(value, float) else str(value))
    return [name.strip() for name in names]


def as_gold(gold: Any, table: ScoreTable) -> list[list[str]]:
    """Return each row's true labels. A matrix of ones and zeros marks them, as in scikit-learn."""
    if hasattr(gold, "columns"):
        marks, names = _by_name(gold, list(table.labels))
        if names not in (None, list(table.labels)):
            raise ValueError(
                f"gold has the columns {names}, and scores has {list(table.labels)}. Name them "
                "alike."
            )
        gold = np.asarray(marks)
    rows = gold.tolist() if hasattr(gold, "tolist") else gold if isinstance(gold, str) else [*gold]
    width = len(table.labels)
    if all(_is_several(row) and len(row) == width and {*row} <= {0, 1} for row in rows):
        return [list(compress(table.labels, row)) for row in rows]
    if not any(map(_is_several, rows)):
        return [[name] for name in _names(rows, "gold")]
    listed = (row if _is_several(row) else [row] for row in rows)
    return [sorted(set(_names(row, f"Row {i} of gold"))) for i, row in enumerate(listed)]


def _numbers(rows: Any) -> NDArray:
    try:
        return np.array(rows.tolist() if hasattr(rows, "detach") else rows, dtype=float)
    except (TypeError, ValueError):
        rows = np.asarray(rows, object) if hasattr(rows, "columns") else list(rows)
        for i, row in enumerate(rows):
            try:
                size = np.array(row, dtype=float).size
            except (TypeError, ValueError):
                raise ValueError(f"Row {i}: a score is not a number: {row!r:.80}.") from None
            if size != (first := np.size(rows[0])):
                raise ValueError(f"Row {i} has {size} scores, and row 0 has {first}.") from None
        raise ValueError("scores must be numbers: a list of rows, or one for each row.") from None


def _by_name(scores: Any, names: list[str] | None) -> tuple[Any, list[str] | None]:
    """Return the scores with their columns' names, which a data frame and dicts have.

    If the columns include all of `names`, only those are taken, in that order.
    """
    if hasattr(scores, "columns"):
        own = dict(zip(_names(scores.columns, "scores"), scores.columns, strict=True))
        if names and own.keys() >= set(names):
            return scores[[own[name] for name in names]], names
        return scores, None if own.keys().isdisjoint(names or own) else list(own)
    if not hasattr(scores, "shape") and (scores := list(scores)) and isinstance(scores[0], Mapping):
        rows = [{str(label): score for label, score in row.items()} for row in scores]
        names = names or list(rows[0])
        for i, row in enumerate(rows):
            if row.keys() != set(names):
                raise ValueError(f"Row {i} has the labels {sorted(row)}, and not {sorted(names)}.")
        return [[row[name] for name in names] for row in rows], names
    return scores, None


def as_table(
    scores: Any,
    labels: Iterable[Any] | None,
    *,
    one_score: bool | None = None,
    wanted: Sequence[str] = (),
) -> ScoreTable:
    """Make a table from scores in any usual form.

    To apply a calibration, pass its `one_score`, and its order of the columns as `wanted`.
    """
    given = None if labels is None else _names(labels, "labels")
    rows, own = _by_name(scores, given or list(wanted) or None)
    values, names = _numbers(rows), own or given or list(wanted)
    if not len(values):
        return ScoreTable(values, names)
    if values.ndim not in (1, 2) or one_score not in (None, values.ndim == 1):
        shapes = {None: "(rows, labels) or (rows,)", True: "(rows,)", False: "(rows, labels)"}
        raise ValueError(f"scores must have the shape {shapes[one_score]}, not {values.shape}.")
    if len(names) != values.shape[-1]:
        meant = "each row's predicted label" if values.ndim == 1 else "a name for each column"
        raise ValueError(
            f"scores has the shape {values.shape}, so labels must hold {meant}: it has "
            f"{len(names)}."
        )
    if not wanted:
        return ScoreTable(values, names)
    if sorted(names) != sorted(wanted):
        raise ValueError(
            f"The calibration is for the labels {sorted(wanted)}, not {sorted(names)}."
        )
    return ScoreTable(values[:, [names.index(name) for name in wanted]], list(wanted))
