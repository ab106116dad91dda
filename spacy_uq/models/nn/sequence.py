"""UANet: draft every token's label, then refine the uncertain ones. Serves NER and tagging."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .crf import CRF
from .network import Loss, Network
from .ragged import Windows, take
from .refiner import Draft, Refiner
from .sampling import Dropout, SampledDropout
from .token_encoders import TokenEncoder


class TokenSamples(NamedTuple):
    draft: Tensor  # (tokens, samples, labels) probabilities
    refined_tokens: Tensor  # (refined,) indices
    refined: Tensor  # (refined, labels) probabilities


def _above(probs: Tensor, threshold: float) -> Tensor:
    """Mark the tokens whose entropy exceeds `threshold`. This is a batch's only GPU-to-CPU copy."""
    return (-(probs * probs.clamp(min=1e-30).log()).sum(dim=1) > threshold).cpu()


def _surprise(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits, targets, ignore_index=-1, reduction="sum")


class SequenceLabeller(Network):
    """Drafts a label for every token, and refines the uncertain ones.

    `tokens` is flat over the batch. `word` has the same number for every mention of a word in one
    Doc, and different numbers in different Docs.
    """

    def __init__(
        self,
        *,
        encoder: Callable[[int], TokenEncoder],
        refiner: Callable[[int, int, int], Refiner] | None,
        crf: bool,
        input_dropout: float,
        dropout: float,
        width: int,
        n_labels: int,
        refiner_width: int | None = None,
    ) -> None:
        super().__init__()
        self.input_dropout = Dropout(input_dropout)
        self.encoder = encoder(width)
        self.dropout = SampledDropout(self.encoder.width, dropout)
        self.output = nn.Linear(self.encoder.width, n_labels)
        self.crf = CRF(n_labels) if crf else None
        self.refiner = (
            refiner(refiner_width or width, self.encoder.width, n_labels) if refiner else None
        )

    def loss(
        self,
        *,
        tokens: Tensor,
        windows: Windows,
        word: Tensor,
        targets: Tensor,
        soft: Tensor | None = None,
        refiner_tokens: Tensor | None = None,
    ) -> Loss:
        """Return the mean loss over annotated tokens. A negative target means unannotated.

        If `soft` gives each token's probabilities, they replace the targets, except for a CRF.
        """
        annotated, targets = targets >= 0, targets.to(tokens.device)
        taught = targets if soft is None else soft
        x = self.input_dropout(tokens)
        states = self.dropout(self.encoder(x, windows, 0)[:, 0])
        logits = self.output(states)
        if self.crf is None:
            total = _surprise(logits, taught)
        else:
            with torch.autocast(logits.device.type, enabled=False):  # as in `run_lstm`
                total = self.crf.nll(logits.float(), targets, windows)
        if self.refiner is not None:
            draft = Draft(states.detach(), logits.detach().softmax(dim=1))
            uncertain = _above(draft.probs, self.refiner.min_training_entropy)
            asking = (uncertain & annotated).nonzero()[:, 0]
            if len(asking):
                x = x if refiner_tokens is None else self.input_dropout(refiner_tokens)
                refined = self.refiner(x, draft, windows, word, asking)
                total = total + _surprise(refined, take(taught, asking))
        return Loss(total / int(annotated.sum()))

    def sampled_output(self, n_samples: int) -> tuple[Tensor, Tensor]:
        """Build the dropout masks into the output weights, so one product gives all samples."""
        if not n_samples:
            return self.output.weight, self.output.bias
        weight = self.dropout.masks(slice(n_samples))[:, None] * self.output.weight
        return weight.flatten(0, 1), self.output.bias.repeat(n_samples)

    def sample(self, states: Tensor, windows: Windows, n_samples: int) -> Tensor:
        if self.crf is not None:
            return self.crf.marginals(self.output(states.mean(dim=1)), windows)[:, None]
        if states.shape[1] > 1:
            return self.output(states * self.dropout.masks(slice(n_samples))).softmax(dim=2)
        logits = F.linear(states[:, 0], *self.sampled_output(n_samples))
        return logits.unflatten(1, (max(n_samples, 1), -1)).softmax(dim=2)

    def predict(
        self,
        *,
        tokens: Tensor,
        windows: Windows,
        word: Tensor,
        n_samples: int,
        threshold: float,
        refiner_tokens: Tensor | None = None,
    ) -> TokenSamples:
        states = self.encoder(tokens, windows, n_samples)
        samples = self.sample(states, windows, n_samples)
        probs = samples.mean(dim=1)
        asking = _above(probs, threshold).nonzero()[:, 0]
        if self.refiner is None or not len(asking):
            return TokenSamples(samples, asking[:0], probs[:0])
        draft = Draft(states.mean(dim=1) if states.shape[1] > 1 else states[:, 0], probs)
        x = tokens if refiner_tokens is None else refiner_tokens
        refined = self.refiner(x, draft, windows, word, asking).softmax(dim=1)
        return TokenSamples(samples, asking, refined)
