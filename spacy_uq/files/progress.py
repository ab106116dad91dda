"""Progress bars."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any], what: str, total: int | None = None, unit: str = "texts") -> Any:
    """A bar on standard error, if that is a terminal."""
    return tqdm(items, what, total, leave=False, disable=None, unit=f" {unit}")
