"""What unlabelled texts say about a text: the region that its nearest neighbours lie in.

Texts of one class tend to form a dense region, of any shape. Averaging each unlabelled text with
its neighbours several times draws such a region together, so that one label speaks for all of it.
No label is used here.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .gaussian_process import fixed

WIDTH = 128  # Wider vectors were no more accurate, and the search is what prediction pays for.
_LINKS, _ROUNDS = 14, 6  # Each unlabelled text is averaged with this many others, this many times.
NEIGHBOURS = 16  # A text's context comes from this many unlabelled texts.
# A text's own direction gets this weight beside its neighbours', whose weights add up to about 1
# in a dense region. So a text that is far from them all keeps its own direction.
OWN_WEIGHT = 0.05
_TEXTS_FOR_AXES, _ROWS_A_STEP = 4000, 512


def _weights(cosines: Tensor) -> Tensor:
    return cosines.clamp(min=0) ** 3


class Neighbourhood(nn.Module):
    """Maps a text's vector to its context: a unit vector that texts of one region share."""

    def __init__(self, width: int, n_texts: int) -> None:
        super().__init__()
        if n_texts <= NEIGHBOURS:
            raise ValueError(f"A neighbourhood needs over {NEIGHBOURS} texts: got {n_texts}.")
        self.axes = fixed(torch.zeros(width, WIDTH))
        self.points = fixed(torch.zeros(n_texts, WIDTH))  # The unlabelled texts, along the axes.
        self.averaged = fixed(torch.zeros(n_texts, WIDTH))

    def fit(self, vectors_of: Callable[[slice], Tensor]) -> None:
        """`vectors_of` gives the vectors of a range of the texts, which are in random order."""
        sample = vectors_of(slice(_TEXTS_FOR_AXES))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            axes = torch.svd_lowrank(sample, min(WIDTH + 32, *sample.shape), niter=3)[2][:, :WIDTH]
        self.axes.data = F.pad(axes, (0, WIDTH - axes.shape[1])).contiguous()
        steps = (slice(i, i + _ROWS_A_STEP) for i in range(0, len(self.points), _ROWS_A_STEP))
        self.points.data = torch.cat([self._project(vectors_of(step)) for step in steps])
        links = self._links()
        totals = links @ self.points.new_ones(len(self.points), 1)
        averaged = self.points.data
        for _ in range(_ROUNDS):
            averaged = links @ averaged / totals.clamp(min=1e-6)
        self.averaged.data = F.normalize(averaged, dim=1)

    def _project(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors @ self.axes, dim=1)

    def _links(self) -> Tensor:
        """The sparse, symmetric graph that joins each text to its nearest others."""
        count = len(self.points)
        found = [(x @ self.points.T).topk(_LINKS + 1) for x in self.points.split(_ROWS_A_STEP)]
        # The nearest text to each is itself, which is dropped.
        cosines, others = (torch.cat(parts)[:, 1:].flatten() for parts in zip(*found, strict=True))
        pairs = torch.stack([torch.arange(count).repeat_interleave(_LINKS), others])
        links = torch.sparse_coo_tensor(
            pairs, _weights(cosines), (count, count), check_invariants=True
        )
        return (links + links.t()).coalesce()

    def forward(self, vectors: Tensor, hidden: Tensor | None = None) -> Tensor:
        """From (texts, width) to (texts, WIDTH).

        hidden: (texts, unlabelled texts), True where one may not be the other's neighbour.
        """
        own = self._project(vectors)
        cosines = own @ self.points.T
        if hidden is not None:
            cosines = cosines.masked_fill(hidden, -1)
        nearest, numbers = cosines.topk(NEIGHBOURS + 1)
        # A neighbour weighs only what it has over the first text that is not one. So when rounding
        # swaps two texts at the edge, as another batch can, the answer does not jump.
        weights = _weights(nearest[:, :-1]) - _weights(nearest[:, -1:])
        context = (weights[:, None] @ self.averaged[numbers[:, :-1]])[:, 0]
        return F.normalize(context + OWN_WEIGHT * own, dim=1)

    def apart_from(self, vectors: Tensor, keys: Tensor, unlabelled_keys: Tensor) -> Tensor:
        """Each text's context from only the unlabelled texts whose key is not its own."""
        steps = zip(vectors.split(_ROWS_A_STEP), keys.split(_ROWS_A_STEP), strict=True)
        return torch.cat([self(some, own[:, None] == unlabelled_keys) for some, own in steps])
