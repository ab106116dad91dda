"""The few-shot classifier as it would be without its random rows, which chooses what to label.

Picks avoid the texts that the model knows. If it knew the random rows, no pick would lie near one.
Leaving a random row out would then leave a hole that no new text meets, and the model would seem
several points worse than it is.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model
from torch import Tensor

from ..nn.gaussian_process import kernel
from .architecture import head_of, views

_ATTRIBUTE = "weights_for_picks"
# At most this many random rows are hidden. If thousands were, the picks would only teach what the
# model has already learnt from them.
MOST_HIDDEN = 1000


def keep_weights(model: Model, weights: Tensor | None) -> None:
    """Save the (anchors, labels) weights of the fit without random rows. None if there are none."""
    model.attrs[_ATTRIBUTE] = b"" if weights is None else weights.numpy().astype("<f4").tobytes()


@torch.no_grad()
def probabilities_and_views(model: Model, docs: Sequence[Doc]) -> tuple[NDArray, NDArray]:
    """Return each Doc's probabilities without the random rows, and its unit vector."""
    network, vectors = head_of(model).module, views(model, docs)
    weights, kept = network.process.weights, np.frombuffer(model.attrs.get(_ATTRIBUTE, b""), "<f4")
    if kept.size == weights.numel():  # `nlp.update` may have added anchors since the fit.
        weights = torch.tensor(kept).view_as(weights)
    used = weights.any(dim=1)
    mean = kernel(vectors @ network.process.anchors[used].T) @ weights[used]
    if used.any():
        mean += network.base_rates
    elif not network.link.exclusive:
        mean += 0.5  # With nothing learnt, every text is as doubtful as can be.
    return network.probabilities(mean).numpy(), vectors.numpy()
