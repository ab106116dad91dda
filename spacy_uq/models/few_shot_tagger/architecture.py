"""The architecture of a tagger or entity recogniser that learns from few labels."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model, Optimizer, noop

from ...stats.entropy import measure
from ..border import LazyModuleShim, Training
from ..compiled.sequence import Labelled
from ..nn.few_shot_tagger import N_LAYERS, FewShotTagger, Readout
from ..nn.network import Loss
from ..pretrained.frozen import FrozenEncoder
from ..task import Batch, Scoring, network_of
from .reading import StateCache, read

ARCHITECTURE = "spacy-uq.FewShotTagger.v1"
_SHORTEST_WINDOW = 64


class TaggerShim(LazyModuleShim):
    """Is fitted on all its examples at once, so the optimizer has no part in it."""

    is_closed_form = True

    def __init__(self) -> None:
        super().__init__(_build, Training())
        self.home = torch.device("cpu")
        # Both of these are None except inside `predicting_with`.
        self.stand_in: Readout | None = None
        self.cache: StateCache | None = None

    def to_device(self, device_type: str, device_id: int) -> None:
        """Stay on the CPU. Nearly all the work is the encoder's, and that does move."""

    def finish_update(self, optimizer: Optimizer) -> None:
        """Do nothing, since there is no gradient."""


def _build(*, n_labels: int, width: int = 0, entities: bool = False) -> FewShotTagger:
    """Build the network. Its width is 0 until `fitting.fit` has loaded the encoder."""
    return FewShotTagger(width=width, n_labels=n_labels, entities=entities)


@registry.architectures(ARCHITECTURE)
def few_shot_tagger(name: str, window: int = 256) -> Model:
    """A linear regression on the frozen encoder `name`, for `uanet_ner` or `uanet_tagger`.

    Initializing it on the examples fits it.

    window: the word pieces read at once. A longer text is read in windows that overlap.
    """
    if not name or window < _SHORTEST_WINDOW:
        raise ValueError(
            f"{ARCHITECTURE} needs an encoder's name, and a window of at least {_SHORTEST_WINDOW}: "
            f"got {name!r} and {window}."
        )
    network: Model = noop()
    network.shims.append(TaggerShim())
    return Model(
        "few_shot_tagger",
        _forward,
        layers=[network],
        refs={"network": network},
        shims=[FrozenEncoder(name)],
        attrs={
            "scoring": Scoring(window=window),
            "observed": b"",  # The hashes of the annotated Docs that it was fitted on.
        },
    )


def head_of(model: Model) -> TaggerShim:
    shim = network_of(model)
    assert isinstance(shim, TaggerShim)
    return shim


@contextlib.contextmanager
def predicting_with(model: Model, readout: Readout | None, cache: StateCache) -> Iterator[None]:
    """Keep the encoder's states in `cache`, and predict with `readout` unless it is None."""
    head = head_of(model)
    head.stand_in, head.cache = readout, cache
    try:
        yield
    finally:
        head.stand_in = head.cache = None


@torch.inference_mode()
def doc_vectors(model: Model, docs: Sequence[Doc], weights: NDArray) -> NDArray:
    """Give each Doc a unit vector, which is close to those of Docs with similar tokens.

    `weights` says how much each token counts, such as by the model's doubt about it.
    """
    head = head_of(model)
    tokens = read(model, docs, head.cache)
    states = head.module.unit_states(tokens.states).flatten(1) * torch.tensor(weights)[:, None]
    totals = torch.stack([part.sum(dim=0) for part in states.split(list(map(len, docs)))])
    return torch.nn.functional.normalize(totals).float().numpy()


def annotation_hashes(docs: Sequence[Doc], targets: Sequence[NDArray]) -> NDArray:
    """Hash each Doc's text together with its tags."""
    keys = (f"{tags.tolist()} {doc.text}" for doc, tags in zip(docs, targets, strict=True))
    return np.fromiter(map(get_string_id, keys), "<u8", len(docs))


def _require_observed(model: Model, docs: list[Doc], flat_targets: NDArray) -> None:
    targets = np.split(flat_targets, np.cumsum(list(map(len, docs)))[:-1])
    observed = np.frombuffer(model.attrs["observed"], "<u8")
    # NumPy 2.0's other method, a table, overflows on large unsigned hashes.
    is_new = ~np.isin(annotation_hashes(docs, targets), observed, kind="sort")
    if (is_new & [(tags >= 0).any() for tags in targets]).any():
        raise ValueError(
            f"{ARCHITECTURE} is fitted on all its examples at once, and cannot be updated with "
            "others. Pass the old and new examples to nlp.initialize(), or train again."
        )


@torch.inference_mode()
def _forward(model: Model, batch: Batch, is_train: bool) -> tuple[Any, Callable]:
    if is_train:  # `spacy train` takes a step on examples that initializing has already fitted.
        _require_observed(model, batch.docs, batch.arguments["targets"].numpy())
        return Loss(torch.zeros(())), lambda _: None
    head = head_of(model)
    tokens = read(model, batch.docs, head.cache)
    if head.stand_in is None:
        probs, samples = head.module(tokens, batch.arguments["n_samples"])
    else:
        probs = head.module.probabilities(tokens, head.stand_in)
        samples = probs[:, None]
    measures = measure(samples.numpy(), exact=probs.numpy())
    states = tokens.states[:, N_LAYERS // 2].half().numpy()
    return Labelled(measures, np.zeros(0, int), measures.probs[:0], states), lambda _: None
