"""`SequenceLabeller.predict`, for a `BiLSTM` and a one-layer refiner."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import from_numpy

from ...nn.sequence import SequenceLabeller
from ...nn.token_encoders import BiLSTM
from ...stats.entropy import Measures, joined, measure
from ..layout import Layout
from ..word_layer import WordVectors
from .lstm import FoldedBiLSTM
from .refiner import FoldedRefiner

_TOKENS_A_PASS = 4096  # larger arrays leave the CPU's cache, and cost page faults
_SCORES_A_PASS = 2**22


class Labelled(NamedTuple):
    draft: Measures
    refined_tokens: NDArray
    refined: NDArray  # (refined tokens, labels) probabilities


def _passes(layout: Layout, scores_a_token: int) -> list[slice]:
    """Runs of tokens of about equal length, cut between windows."""
    count = len(layout.owner)
    passes = round(count / min(_TOKENS_A_PASS, _SCORES_A_PASS / scores_a_token))
    if passes < 2:
        return [slice(0, count)]
    windows = np.unique(layout.owner[np.arange(passes) * count // passes])
    return [
        slice(*pair) for pair in pairwise([*layout.owner.searchsorted(windows).tolist(), count])
    ]


class FoldedLabeller:
    @staticmethod
    def fits(network: SequenceLabeller) -> bool:
        refiner = network.refiner
        return type(network.encoder) is BiLSTM and (refiner is None or FoldedRefiner.fits(refiner))

    def __init__(self, network: SequenceLabeller) -> None:
        assert isinstance(network.encoder, BiLSTM)
        self.network, self.has_crf = network, network.crf is not None
        self.n_tags = network.output.out_features
        self.encoder = FoldedBiLSTM(network.encoder)
        self.refiner = None if network.refiner is None else FoldedRefiner(network.refiner)
        self._outputs: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def _sample(self, states: NDArray, n_samples: int) -> Measures:
        if (output := self._outputs.get(n_samples)) is None:
            weight, bias = self.network.sampled_output(n_samples)
            output = bias[:, None], weight
            self._outputs = {n_samples: output}
        # Tokens last: a softmax over a few labels is then a few long vector operations.
        logits = torch.addmm(*output, from_numpy(states.T)).view(n_samples or 1, -1, len(states))
        return measure(logits.softmax(1).numpy().transpose(2, 0, 1))

    def __call__(
        self, words: WordVectors, layout: Layout, word: NDArray, n_samples: int, threshold: float
    ) -> Labelled:
        states, drafts = np.empty((len(word), 2 * self.encoder.width), np.float32), []
        with torch.inference_mode():
            for tokens in _passes(layout, self.n_tags * (n_samples or 1)):
                states[tokens] = self.encoder(words, layout, tokens)
                if not self.has_crf:
                    drafts.append(self._sample(states[tokens], n_samples))
            if self.has_crf:
                marginals = self.network.sample(from_numpy(states[:, None]), layout.as_windows(), 0)
                drafts.append(measure(marginals.numpy()))
            draft = joined(drafts)
            asking = (draft.entropy > threshold).nonzero()[0]
            if self.refiner is None or not len(asking):
                return Labelled(draft, asking[:0], draft.probs[:0])
            refined = self.refiner(words, states, draft.probs, layout, word, asking)
        return Labelled(draft, asking, refined)
