"""Markdown tables, as the docs hold them."""

from collections.abc import Iterable, Sequence

import numpy as np


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def figure(values: float | Sequence[float] | None, digits: int, scale: float = 1) -> str:
    """One value, or the mean and standard deviation over seeds."""
    if values is None:
        return "–"
    scaled = np.atleast_1d(values) * scale
    spread = f" ± {scaled.std(ddof=1):.{digits}f}" if len(scaled) > 1 else ""
    return f"{scaled.mean():.{digits}f}{spread}"
