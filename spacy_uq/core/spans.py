"""Labelled stretches of text, by character offset."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .rows import Rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Spans(Rows):
    start: NDArray
    end: NDArray
    name: NDArray  # the label, as a string

    @staticmethod
    def of(rows: Iterable[tuple[int, int, int, str]]) -> "Spans":
        """Each row is a Doc's number, a start, an end and a label."""
        table = np.array(list(rows), object).reshape(-1, 4)
        doc, start, end = table[:, :3].astype(int).T
        return Spans(doc=doc, start=start, end=end, name=table[:, 3].copy())
