"""The texts that are waiting for labels, and the fixed order in which they are drawn at random."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from ..core.copies import text_hashes
from ..files.reviewed.draws import Draw

_NAME_LETTERS = 8
# The first draws are never picked, so that hardly any text has to be labelled twice.
_MOST_RESERVED, _RESERVED_SHARE = 1000, 0.25


class Inbox:
    """Texts that are not blank, with their copies.

    The random rows are the start of one shuffle of all the texts. The shuffle depends on nothing
    but the texts, so no pick, label or model can change which rows are drawn. Another list of
    texts is another inbox, with a name and a shuffle of its own.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts, self.hashes = texts, text_hashes(texts)
        digest = blake2b(self.hashes.tobytes(), digest_size=_NAME_LETTERS).digest()
        # A spreadsheet could read a name with digits as a number or a date.
        self.name = "".join(ascii_lowercase[byte % len(ascii_lowercase)] for byte in digest)
        # Unlike numpy's newer generators, RandomState gives the same shuffle in every version.
        self._shuffle = np.random.RandomState(list(digest)).permutation(len(texts))

    def draws(self, done: Collection[Draw]) -> Iterator[tuple[int, Draw]]:
        """Yield the position and the draw of each random row in turn, except those `done`."""
        for number, position in enumerate(self._shuffle, start=1):
            if (draw := Draw(self.name, number)) not in done:
                yield int(position), draw

    @property
    def reserved(self) -> NDArray:
        """The positions that are kept for random rows."""
        return self._shuffle[: min(int(_RESERVED_SHARE * len(self.texts)), _MOST_RESERVED)]

    def different(self, allowed: NDArray) -> tuple[NDArray, NDArray]:
        """Return one position for each text that the mask allows, and its number of copies.

        The order is random, but favours frequent texts. It depends only on each text and its count,
        so the first texts stay the same from round to round, even if the inbox grows.
        """
        distinct, text_of, copies = np.unique(self.hashes, return_inverse=True, return_counts=True)
        texts, first = np.unique(text_of[allowed], return_index=True)
        order = np.argsort(distinct[texts].view("<u8") / copies[texts], kind="stable")
        return np.flatnonzero(allowed)[first[order]], copies[texts[order]]
