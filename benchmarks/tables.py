"""Tables, as the docs hold them."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def as_csv(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A column in which some `figure` has a standard deviation becomes two."""
    columns = []
    for name, *cells in zip(header, *rows, strict=True):
        means, _, spreads = zip(*(str(cell).partition(" ± ") for cell in cells), strict=True)
        columns += [[name, *means]] + [[f"{name}, SD", *spreads]] * any(spreads)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def figure(values: float | Sequence[float] | None, digits: int, scale: float = 1) -> str:
    """One value, or the mean and standard deviation over seeds."""
    if values is None:
        return "–"
    scaled = np.atleast_1d(values) * scale
    spread = f" ± {scaled.std(ddof=1):.{digits}f}" if len(scaled) > 1 else ""
    return f"{scaled.mean():.{digits}f}{spread}"
