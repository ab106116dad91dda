"""The report's part on redaction: what hiding more would cost, some samples, and the leaks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.evidence import SpanEvidence
from ..redaction.promise import Redaction
from ..redaction.scoring.mentions import Mentions
from .assessment import Assessment

_STEPS, _SAMPLES, _LEAKS = 200, 6, 50
_SAMPLE_TOKENS, _CONTEXT_TOKENS = 120, 10


class Piece(NamedTuple):
    text: str
    step: int | None = None  # The slider's first position at which it is hidden.
    in_mention: bool = False


class _View:
    """The words and the true mentions of the Docs that did not train the model.

    A word is hidden if its margin is at least 0. A mention's `faintest` margin is that of its
    least hidden word. Each of the slider's `steps` is another margin to hide from.
    """

    def __init__(self, assessment: Assessment, promise: Redaction) -> None:
        fresh = ~assessment.evidence.docs.trained_on
        evidence, answers = assessment.evidence.of_docs(fresh), assessment.answers.of_docs(fresh)
        assert isinstance(evidence, SpanEvidence) and answers.words is not None
        assert evidence.predictions.words is not None
        self.evidence, self.texts = evidence, assessment.texts
        self.words, self.margin = evidence.predictions.words, answers.words.margin
        self.mentions = Mentions.of(evidence, promise.labels)
        self.inside, self.faintest = self.mentions.inside, self.mentions.lowest(self.margin)
        # The steps run from hiding half of the mentions to hiding all of them.
        ranked = np.sort(self.faintest[np.isfinite(self.faintest)])[: len(self.faintest) // 2 + 1]
        ranks = np.unique(np.geomspace(1, max(len(ranked), 1), _STEPS).astype(int))[: len(ranked)]
        self.steps = np.unique([0.0, *ranked[ranks - 1]])[::-1]

    def curve(self) -> list[tuple[int, int, float, float]]:
        """List, for each step: mentions hidden, all mentions, other words hidden, clean Docs."""

        def reaching(values: NDArray) -> NDArray:
            return len(values) - np.searchsorted(np.sort(values), self.steps)

        worst = np.full(len(self.evidence.docs), np.inf)
        np.minimum.at(worst, self.mentions.doc, self.faintest)
        innocent = self.margin[self.mentions.innocent]
        shares = (reaching(some) / max(len(some), 1) for some in (innocent, worst))
        columns = reaching(self.faintest), *(share.round(5) for share in shares)
        return [
            (hidden, len(self.faintest), others, docs)
            for hidden, others, docs in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def _pieces(self, doc: int, first: int, after: int) -> Iterator[Piece]:
        """Cut a Doc's tokens from `first` to `after` into words and the text between them."""
        words, text = self.words, self.texts[self.evidence.docs.position[doc]]
        opening, closing = np.searchsorted(words.doc, [doc, doc + 1])
        first, after = max(first, opening), min(after, closing)
        yield Piece("… " if first > opening else "")
        done = words.start[first]
        for i in np.flatnonzero(words.is_word[first:after]) + first:
            yield Piece(text[done : words.start[i]])
            step = int(np.searchsorted(-self.steps, -self.margin[i]))
            yield Piece(text[words.start[i] : (done := words.end[i])], step, bool(self.inside[i]))
        yield Piece(text[done : words.end[after - 1]] + (" …" if after < closing else ""))

    def samples(self) -> list[list[Piece]]:
        docs = np.unique(self.mentions.doc)
        docs = np.sort(np.random.default_rng(0).permutation(docs)[:_SAMPLES])
        starts = np.searchsorted(self.words.doc, docs)
        return [
            list(self._pieces(doc, first, first + _SAMPLE_TOKENS))
            for doc, first in zip(docs, starts, strict=True)
        ]

    def leaks(self) -> list[dict[str, Any]]:
        """List the mentions that are not hidden, starting with the worst miss."""
        found, mentions = [], self.mentions
        for i in np.argsort(self.faintest, kind="stable")[: min(self.n_leaks, _LEAKS)]:
            own = mentions.word[mentions.mention == i]
            around = own[0] - _CONTEXT_TOKENS, own[-1] + 1 + _CONTEXT_TOKENS
            label = self.evidence.truths.name[mentions.rows[i]]
            found.append({"label": label, "pieces": list(self._pieces(mentions.doc[i], *around))})
        return found

    @property
    def n_leaks(self) -> int:
        return int((self.faintest < 0).sum())


def redaction_part(assessment: Assessment) -> dict[str, Any] | None:
    calibration = assessment.calibration
    promise = calibration and calibration.promises.get(Redaction.name)
    if not isinstance(promise, Redaction) or assessment.answers.words is None:
        return None
    view = _View(assessment, promise)
    if not len(view.faintest):
        return None
    curve = view.curve()
    return {
        "curve": curve,
        "start": int(np.flatnonzero(view.steps == 0)[0]),
        "floor": min(float(np.floor(curve[0][0] / curve[0][1] * 10)) / 10, 0.9),
        "widest": max(float(np.ceil(curve[-1][2] * 20)) / 20, 0.05),
        "samples": view.samples(),
        "leaks": view.leaks(),
        "n_leaks": view.n_leaks,
    }
