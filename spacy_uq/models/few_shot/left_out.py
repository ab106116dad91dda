"""What a fitted few-shot classifier would say of each training text, had it not seen that text."""

import functools
from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from thinc.api import Model
from torch import Tensor

from ..nn.classifier import TextSamples
from ..nn.few_shot_search import Regression, agreement
from ..nn.gaussian_process import HeldOutBlock, Posterior
from ..nn.heads import TextTargets
from .architecture import head_of
from .inputs import LabelledTexts, Observations


class LeftOut:
    """For each training text, what the model would say had it seen nothing of that text's block.

    A block holds the text's copies and near-copies, and the other texts of its customer, whether
    those have true labels, weak labels or none.
    """

    def __init__(
        self, model: Model, regression: Regression, data: LabelledTexts, examples: Observations
    ) -> None:
        self.model, self._regression, self._data = model, regression, data
        self._row_of = {
            data.docs[i].text: row for row, own in enumerate(examples.members) for i in own
        }

    @functools.cached_property
    def features(self) -> Tensor:
        rows = self._regression.rows
        return head_of(self.model).module.features(rows.texts.take(slice(rows.first_example, None)))

    @property
    def blocks(self) -> Sequence[HeldOutBlock]:
        """The blocks of examples, whose numbers are rows of `features`."""
        blocks = self._regression.rows.blocks
        return [HeldOutBlock(held[held >= 0], count) for held, count in blocks]

    @property
    def hides_more_than_the_row(self) -> bool:
        """Whether leaving out a text's block differs from leaving out the text and its copies."""
        return self._regression.among_others is not self._regression.unseen

    def rows_of(self, texts: Sequence[str]) -> list[int]:
        return [self._row_of[text] for text in texts]

    def samples(self, texts: Sequence[str], n_samples: int) -> TextSamples:
        """The left-out predictions for these training texts, in the form of the model's output."""
        rows = self.rows_of(texts)
        estimate = Posterior(*(values[rows] for values in self._regression.unseen))
        return head_of(self.model).samples(estimate, self.features[rows], n_samples)

    def samples_among_copies(self, count: int, n_samples: int) -> tuple[TextSamples, NDArray]:
        """Predict each of the first `count` texts with only its own row left out.

        Also returns a mask of the texts that have an exact copy. A text's other copies count as
        one observation of their mean annotation, which is added to the left-out estimate.
        """
        data, (mean, variance) = self._data, self._regression.among_others
        rows = np.array([self._row_of[doc.text] for doc in data.docs])
        others = []
        for own in (data.values, data.known.astype(np.float32)):
            totals = np.zeros(mean.shape, np.float32)
            np.add.at(totals, rows, own)
            others.append(mean.new_tensor((totals[rows] - own)[:count]))
        (total, seen), kept = others, rows[:count].tolist()
        mean, variance = mean[kept], variance[kept]
        gain = (seen > 0) * (variance / (variance + self._regression.settings.noise))[:, None]
        estimate = Posterior(
            mean + gain * (total / seen.clamp(min=1) - mean), variance * (1 - gain.amax(dim=1))
        )
        samples = head_of(self.model).samples(estimate, self.features[kept], n_samples)
        return samples, (seen > 0).any(dim=1).numpy()

    def _among(self, texts: Collection[str]) -> Tensor:
        mask = torch.zeros_like(self._regression.unseen.variance, dtype=torch.bool)
        mask[[self._row_of[text] for text in texts]] = True
        return mask

    def score(self, texts: Collection[str]) -> float:
        """The left-out accuracy or micro-F1 on `texts`, which are training texts."""
        rows, (values, known, exclusive) = self._among(texts), self._regression.rows.example_targets
        targets = TextTargets(values[rows], known[rows], exclusive)
        return agreement(self._regression.unseen.mean[rows], targets)

    def curve(self, texts: Collection[str]) -> dict[int, float]:
        """The learning curve: the `score` on `texts`, by the number of texts trained on."""
        scored = self._among(texts)
        return self._regression.learning_curve(scored) | {len(scored): self.score(texts)}
