"""A compiled `SequenceLabeller.predict`, for a `BiLSTM` and a refiner of one layer."""

from typing import NamedTuple

import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model

from ...stats.entropy import Measures, joined, measure
from ..cache import WordCache
from ..layout import WindowLayout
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


class CompiledLabeller:
    def __init__(self, network: SequenceLabeller) -> None:
        assert isinstance(network.encoder, BiLSTM)
        self.network, self.n_tags = network, network.output.out_features
        self.has_crf = network.crf is not None
        self.encoder = CompiledBiLSTM(network.encoder)
        self.refiner = network.refiner and CompiledRefiner(network.refiner, self.encoder.width)
        self.cache = WordCache()
        self._outputs: dict[int, Layer] = {}

    def _of_words(self, vectors: NDArray) -> list[NDArray]:
        return [part.from_word(vectors) for part in (self.encoder, self.refiner) if part]

    def _draft(self, states: NDArray, layout: WindowLayout, n_samples: int) -> Measures:
        if self.has_crf:
            with torch.inference_mode():
                passes = torch.from_numpy(states[:, None])
                return measure(self.network.sample(passes, layout.as_windows(), 0).numpy())
        if (output := self._outputs.get(n_samples)) is None:
            output = affine(*self.network.sampled_output(n_samples))
            self._outputs = {n_samples: output}
        size = _SCORES_A_CALL // (self.n_tags * max(n_samples, 1)) + 1
        some = (states[start : start + size] for start in range(0, len(states), size))
        return joined([measure_logits(output(x), self.n_tags) for x in some])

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
            states = self.encoder(tables[0], rows, layout)
            draft = self._draft(states, layout, n_samples)
            asking = (draft.entropy > threshold).nonzero()[0]
            if self.refiner is None or not len(asking):
                return Labelled(draft, asking[:0], draft.probs[:0])
            refined = self.refiner(tables[1], rows, states, draft.probs, layout, word, asking)
        return Labelled(draft, asking, refined)


def compile_labeller(network: SequenceLabeller) -> CompiledLabeller | None:
    refiner_fits = network.refiner is None or CompiledRefiner.fits(network.refiner)
    return CompiledLabeller(network) if type(network.encoder) is BiLSTM and refiner_fits else None
