"""The texts that are too frequent to leave to the audit draw.

The draw takes all of a text's copies or none. That is a fair sample of rare texts, but one
automatic message can be enough of the traffic to break a promise. So each frequent text is due
one review, which stands for all its copies.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHARE = 0.01
_FEWEST_COPIES = 5  # In a short file, every text is above the share.
_LATEST = 2000  # A flood in this many of the latest texts counts, however long the file is.


class Census(NamedTuple):
    """What a file shows of the repeated texts in the traffic."""

    frequent: NDArray  # For each example, whether it is a copy of a frequent text.
    most_copies: int = 1  # The most copies of any answered text that is not frequent.
    # The first place and the count of each frequent text that has no review yet.
    unreviewed: Sequence[tuple[str, int]] = ()
    unreviewed_share: float = 0.0  # Their share of the answered texts.


def _above_share(hashes: NDArray, weight: NDArray, answered: NDArray) -> NDArray:
    """Return the hashes of the answered texts that make up more than `SHARE` of the traffic."""
    texts, text, counts = np.unique(hashes[answered], return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    # A frequent text stands only for its own copies, which makes the traffic that much smaller.
    traffic = weight.sum() - (np.bincount(text, weight[answered]) - counts)[order].cumsum()
    above = np.flatnonzero((counts[order] >= _FEWEST_COPIES) & (counts[order] > SHARE * traffic))
    return texts[order[: above.max(initial=-1) + 1]]


def frequent_rows(hashes: NDArray, answered: NDArray, weight: NDArray | None = None) -> NDArray:
    """Mark the answered rows whose text exceeds `SHARE` of all traffic, or of recent traffic.

    The rows are in order of time. If they are a sample, `weight` is how many texts each stands for.
    """
    weight = np.ones(len(hashes)) if weight is None else weight
    whole = _above_share(hashes, weight, answered)
    weight = np.where(np.isin(hashes, whole), 1, weight)
    latest = weight[::-1].cumsum()[::-1] <= _LATEST
    lately = _above_share(hashes[latest], weight[latest], answered[latest])
    return answered & np.isin(hashes, np.append(whole, lately))


def most_copies(hashes: NDArray) -> int:
    return int(np.unique(hashes, return_counts=True)[1].max(initial=1))
