"""Compiled versions of each `Head.logits`, from (texts, width) to (texts, samples * labels)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..nn.heads import LOG_STD_RANGE, AleatoricHead, CVAEHead, PlainHead
from .layers import Layer, affine, array, linear


def _plain(head: PlainHead, n_samples: int) -> Layer:
    return linear(head.output)


def _aleatoric(head: AleatoricHead, n_samples: int) -> Layer:
    output, mean, spread = linear(head.output), linear(head.mean), linear(head.spread)
    draws = array(head.normals.bank[:n_samples])

    def logits(x: NDArray) -> NDArray:
        raw = output(x)
        if not n_samples:
            return mean(raw)
        noise = np.logaddexp(spread(raw), 0)[:, None] * draws
        return (noise + mean(raw)[:, None]).reshape(len(x), -1)

    return logits


def _cvae(head: CVAEHead, n_samples: int) -> Layer:
    n_labels, latent_width = head.decode_latent.weight.shape
    text_and_hidden, prior = linear(head.decode_text, head.prior.hidden), linear(head.prior.output)
    decode_mean = linear(head.decode_latent)
    # The decoder is linear, so the fixed draws go through it once for all texts.
    draws = head.normals.bank[:n_samples, None] * head.decode_latent.weight
    decode_std = affine(draws.flatten(0, 1))
    least, most = LOG_STD_RANGE

    def logits(x: NDArray) -> NDArray:
        both = text_and_hidden(x)
        latent = prior(np.tanh(both[:, n_labels:]))
        centre = both[:, :n_labels] + decode_mean(latent[:, :latent_width])
        if not n_samples:
            return centre
        std = np.exp(np.minimum(np.maximum(latent[:, latent_width:], least), most))
        samples = decode_std(std).reshape(len(x), n_samples, -1) + centre[:, None]
        return samples.reshape(len(x), -1)

    return logits


HEADS: dict[type, Callable[[Any, int], Layer]] = {
    PlainHead: _plain,
    AleatoricHead: _aleatoric,
    CVAEHead: _cvae,
}
