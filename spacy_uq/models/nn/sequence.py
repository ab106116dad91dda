"""UANet: draft every token's label, then refine the uncertain ones. Serves NER and tagging."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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
    Doc, and different numbers in different Docs. With `fixed_draft`, only the refiner learns.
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
        fixed_draft: bool = False,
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
        self.fixed_draft = fixed_draft

    @property
    def has_refiner(self) -> bool:
        return self.refiner is not None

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
        with torch.set_grad_enabled(not self.fixed_draft):
            states = self.dropout(self.encoder(x, windows, 0)[:, 0])
            logits = self.output(states)
        if self.fixed_draft:
            total = tokens.sum() * 0  # A batch may have nothing to refine, but needs a gradient.
        elif self.crf is None:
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

    def predict(self, *, tokens: Tensor, **inputs: Any) -> TokenSamples:
        return predict_together([self], [tokens], **inputs)


def predict_together(
    members: Sequence[SequenceLabeller],
    tokens: Sequence[Tensor],
    *,
    windows: Windows,
    word: Tensor,
    n_samples: int,
    threshold: float,
    refiner_tokens: Tensor | None = None,
) -> TokenSamples:
    """Pool the members' drafts, and average their refiners where the pooled draft is uncertain.

    `tokens` has each member's input. Each refiner reads its own member's draft, as in training.
    """
    samples, drafts = [], []
    for member, x in zip(members, tokens, strict=True):
        states = member.encoder(x, windows, n_samples)
        samples.append(member.sample(states, windows, n_samples))
        drafts.append(Draft(states.mean(dim=1), samples[-1].mean(dim=1)))
    pooled = torch.cat(samples, dim=1)
    asking = _above(pooled.mean(dim=1), threshold).nonzero()[:, 0]
    if refiner_tokens is not None:
        tokens = [refiner_tokens] * len(members)
    refined = [
        member.refiner(x, draft, windows, word, asking)
        for member, x, draft in zip(members, tokens, drafts, strict=True)
        if member.refiner is not None and len(asking)
    ]
    if not refined:
        return TokenSamples(pooled, asking[:0], pooled[:0, 0])
    return TokenSamples(pooled, asking, torch.stack(refined).softmax(dim=2).mean(dim=0))
