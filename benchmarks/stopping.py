"""Whether a promise stays true for someone who watches it grow, and stops when it looks best.

The labels are simulated, so the true precision behind each promise is known.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from spacy_uq.stats.guarantees import precision_threshold, precisions, thresholds_between
from spacy_uq.stats.rates import Sampling
from spacy_uq.stats.stopping import risk_of_each_look

from .runs import Workspace, kept
from .tables import figure, table

CORPORA = ()
RISK, SITTINGS = 0.1, 300
# The numbers of random rows at which the figures are read. Later looks differ less from each other.
LOOKS = np.unique(np.geomspace(20, 1000, 100).astype(int))
_FRESH = (np.arange(2000) + 0.5) / 2000


class World(NamedTuple):
    """Each answer has a rank from 0 (least sure) to 1, which settles its chance of being right."""

    title: str
    level: float
    ranks: tuple[float, ...]
    chances: tuple[float, ...]
    # The correlation between a row's luck under one model, and under one with twice the labels.
    steadiness: float = 1.0

    def chance(self, rank: NDArray) -> NDArray:
        return np.interp(rank, self.ranks, self.chances)


_FLAT, _USUAL = ((0, 1), (0.899, 0.899)), ((0, 0.2, 0.5, 1), (0.3, 0.75, 0.95, 0.995))
WORLDS = (
    World("89.9% right everywhere", 0.9, *_FLAT),
    World("The same, and the model changes", 0.9, *_FLAT, 0.9),
    World("86% right, and surer answers are better", 0.9, *_USUAL),
    World("The same, and the model changes", 0.9, *_USUAL, 0.9),
)


def _samples(world: World, rng: np.random.Generator, looks: NDArray) -> Iterator[tuple]:
    """Yield the ranks of the rows so far, and whether each is right, at each look."""
    luck = rng.normal(size=(2, looks[-1]))
    for before, count in zip([looks[0], *looks], looks, strict=False):
        same = world.steadiness ** np.log2(count / before)
        luck = same * luck + np.sqrt(1 - same**2) * rng.normal(size=luck.shape)
        rank, draw = ndtr(luck[:, :count])
        yield rank, draw < world.chance(rank)


def sittings(world: World, risks: list[float], count: int, looks: NDArray = LOOKS) -> NDArray:
    """The share that each promise answers, as (risks, sittings, looks). A false one is negative."""
    rng, shares = np.random.default_rng(1), np.zeros((len(risks), count, len(looks)))
    for sitting in range(count):
        for look, (rank, right) in enumerate(_samples(world, rng, looks)):
            row, thresholds = np.arange(len(rank)), thresholds_between(rank)
            sampling = Sampling(row, row, np.ones(len(rank)), pooled=False)
            rates = precisions(rank, right, sampling, thresholds)
            least = rates[0].p_values(world.level).min()
            for way, risk in enumerate(risks):
                if least > risk:  # No threshold can pass, which saves the search.
                    continue
                lowest = precision_threshold(rates, world.level, risk, thresholds=thresholds)
                if lowest is not None:
                    is_true = world.chance(_FRESH[lowest <= _FRESH]).mean() >= world.level
                    shares[way, sitting, look] = (1 - lowest) * (1 if is_true else -1)
    return shares


def _figures(shares: NDArray) -> list[float]:
    first = shares[np.arange(len(shares)), (shares != 0).argmax(axis=1)]
    at_300 = np.abs(shares[:, LOOKS.searchsorted(300)])
    return [(first < 0).mean(), (shares < 0).any(axis=1).mean(), at_300.mean()]


def _measured(workspace: Workspace, number: int) -> list[list[float]]:
    risks = [RISK, risk_of_each_look(RISK)]
    return kept(
        workspace.models / "stopping" / f"{number}.json",
        lambda: list(map(_figures, sittings(WORLDS[number], risks, SITTINGS))),
    )


def train(workspace: Workspace) -> None:
    for number in range(len(WORLDS)):
        _measured(workspace, number)


def report(workspace: Workspace) -> str:
    rows = []
    for number, world in enumerate(WORLDS):
        pairs = zip(*_measured(workspace, number), strict=True)
        rows.append([world.title, *(" / ".join(figure(x, 1, 100) for x in xs) for xs in pairs)])
    titles = ["The first promise is false", "Any promise is false", "Answered, at 300 rows"]
    return table(["Percent: with the usual test / with the page's", *titles], rows)
