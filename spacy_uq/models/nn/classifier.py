"""A text encoder and a head."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .heads import AleatoricHead, CVAEHead, CVAESettings, HardTargets, Head, PlainHead, TextTargets
from .modes import Mode
from .network import Loss, Network
from .ragged import Ragged
from .sampling import SampledDropout
from .text_encoders import TextEncoder

# With this few labels, a softmax vectorises better if the texts are on the last axis.
_FEW_LABELS = 32


class TextSamples(NamedTuple):
    probs: Tensor  # (texts, samples, labels)
    features: Tensor  # (texts, width)
    exact: Tensor | None = None  # (texts, labels), from a model that needs no samples for those


class ClassifierNetwork(Network):
    def __init__(
        self,
        *,
        encoder: Callable[[int, float], TextEncoder],
        cvae: CVAESettings,
        input_dropout: float,
        dropout: float,
        mc_dropout: float,
        width: int,
        n_labels: int,
        mode: Mode,
        exclusive: bool,
    ) -> None:
        super().__init__()
        self.n_labels, self.exclusive = n_labels, exclusive
        self.samples_encoder = mode == "mc"
        if self.samples_encoder:
            input_dropout = dropout = mc_dropout
        self.encoder = encoder(width, input_dropout)
        self.dropout = SampledDropout(self.encoder.width, dropout)
        self.head: Head
        if mode == "cvae":
            self.head = CVAEHead(self.encoder.width, n_labels, cvae)
        elif mode == "aleatoric":
            self.head = AleatoricHead(self.encoder.width, n_labels)
        else:
            self.head = PlainHead(self.encoder.width, n_labels)

    def loss(
        self, *, tokens: Tensor, lengths: Tensor, values: Tensor, known: Tensor, epoch: float
    ) -> Loss:
        """`lengths` may hold zeros; such texts, and those with no known label, are left out."""
        filled = lengths > 0
        x = self.encoder(tokens, Ragged(lengths[filled]))
        values, known = values[filled], known[filled]
        annotated = known.any(dim=1)
        # Check here, while the values are still on the CPU.
        kind = TextTargets if values.frac().any() else HardTargets
        values, known = values[annotated].to(x.device), known[annotated].to(x.device)
        x = self.dropout(x[annotated])
        return self.head.loss(x, kind(values, known, self.exclusive), epoch)

    def predict(self, *, tokens: Tensor, lengths: Tensor, n_samples: int) -> TextSamples:
        texts = Ragged(lengths)
        if self.samples_encoder and n_samples:
            passes = [self.encoder(tokens, texts, draw) for draw in range(n_samples)]
            dropped = [self.dropout(x, draw) for draw, x in enumerate(passes)]
            logits = torch.cat([self.head.logits(x, 0) for x in dropped], dim=1)
            features = torch.stack(passes).mean(dim=0)
        else:
            features = self.encoder(tokens, texts)
            logits = self.head.logits(features, n_samples)
        return TextSamples(self.probabilities(logits), features)

    def probabilities(self, logits: Tensor) -> Tensor:
        if not self.exclusive:
            return logits.sigmoid()
        if logits.shape[2] > _FEW_LABELS:
            return logits.softmax(dim=2)
        return logits.permute(1, 2, 0).contiguous().softmax(dim=1).permute(2, 0, 1)
