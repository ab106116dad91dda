"""A compiled `predict_together`, for members that have a `BiLSTM` and a refiner of one layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model

from ...stats.entropy import Measures, joined, measure, pooled
from ..cache import WordCache
from ..layout import WindowLayout
from ..nn.members import Members
from ..nn.sequence import SequenceLabeller
from ..nn.token_encoders import BiLSTM
from ..word_layer import cached_words
from .layers import Layer, affine, measure_logits
from .lstm import CompiledBiLSTM
from .refiner import CompiledRefiner

_SCORES_A_CALL = 2**16  # This many logits fit in the CPU's cache.


class Labelled(NamedTuple):
    draft: Measures
    refined_tokens: NDArray
    refined: NDArray  # (refined tokens, labels) probabilities
    states: NDArray | None = None  # (tokens, width) from a frozen encoder, for redaction to read


class _Member:
    def __init__(self, network: SequenceLabeller) -> None:
        assert isinstance(network.encoder, BiLSTM)
        self.network, self.n_tags = network, network.output.out_features
        self.encoder = CompiledBiLSTM(network.encoder)
        self.refiner = network.refiner and CompiledRefiner(network.refiner, self.encoder.width)
        self._outputs: dict[int, Layer] = {}

    @staticmethod
    def fits(network: SequenceLabeller) -> bool:
        refiner_fits = network.refiner is None or CompiledRefiner.fits(network.refiner)
        return type(network.encoder) is BiLSTM and refiner_fits

    def draft(self, states: NDArray, layout: WindowLayout, n_samples: int) -> Measures:
        if self.network.crf is not None:
            with torch.inference_mode():
                passes = torch.from_numpy(states[:, None])
                return measure(self.network.sample(passes, layout.as_windows(), 0).numpy())
        if (output := self._outputs.get(n_samples)) is None:
            output = affine(*self.network.sampled_output(n_samples))
            self._outputs = {n_samples: output}
        size = _SCORES_A_CALL // (self.n_tags * max(n_samples, 1)) + 1
        some = (states[start : start + size] for start in range(0, len(states), size))
        return joined([measure_logits(output(x), self.n_tags) for x in some])


class CompiledLabeller:
    def __init__(self, networks: Sequence[SequenceLabeller], widths: Sequence[int] | None) -> None:
        self.members = [_Member(network) for network in networks]
        self.refiners = [member.refiner for member in self.members if member.refiner]
        self.widths = widths
        self.cache = WordCache()

    def _of_words(self, vectors: NDArray) -> list[NDArray]:
        """Compute a table for each member's encoder, and then one for each member's refiner."""
        columns = [vectors] * len(self.members)
        if self.widths is not None:
            parts = np.split(vectors, np.cumsum(self.widths)[:-1], axis=1)
            columns = list(map(np.ascontiguousarray, parts))
        return [
            *(m.encoder.from_word(x) for m, x in zip(self.members, columns, strict=True)),
            *(refiner.from_word(x) for refiner, x in zip(self.refiners, columns, strict=False)),
        ]

    def __call__(
        self,
        tok2vec: Model,
        docs: list[Doc],
        layout: WindowLayout,
        word: NDArray,
        n_samples: int,
        threshold: float,
    ) -> Labelled:
        with cached_words(tok2vec, docs, self.cache, self._of_words) as (tables, rows):
            states, drafts = [], []
            for member, table in zip(self.members, tables, strict=False):
                states.append(member.encoder(table, rows, layout))
                drafts.append(member.draft(states[-1], layout, n_samples))
            draft = pooled(drafts)
            asking = (draft.entropy > threshold).nonzero()[0]
            if not self.refiners or not len(asking):
                return Labelled(draft, asking[:0], draft.probs[:0])
            of_words = tables[len(self.members) :]
            refined = [
                refiner(of_words[i], rows, states[i], drafts[i].probs, layout, word, asking)
                for i, refiner in enumerate(self.refiners)
            ]
        return Labelled(draft, asking, np.mean(refined, axis=0))


def compile_labeller(network: SequenceLabeller | Members) -> CompiledLabeller | None:
    if isinstance(network, Members):
        members, widths = list(network.members), network.member_widths
    else:
        members, widths = [network], None
    return CompiledLabeller(members, widths) if all(map(_Member.fits, members)) else None
