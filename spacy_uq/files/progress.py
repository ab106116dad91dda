"""Progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any], what: str, total: int | None = None, unit: str = "texts") -> Any:
    """Wrap `items` in a progress bar, which shows only if standard error is a terminal."""
    return tqdm(items, what, total, leave=False, disable=None, unit=f" {unit}")
