"""The architecture of a classifier that learns from few labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.util import minibatch, registry
from thinc.api import Model, Optimizer, noop
from torch import Tensor

from ..border import LazyModuleShim, Training
from ..nn.classifier import TextSamples
from ..nn.few_shot import LAYER_SHARES, FewShotClassifier, Texts
from ..nn.gaussian_process import Posterior
from ..nn.heads import TextTargets
from ..nn.network import Loss
from ..pretrained.frozen import FrozenEncoder, encoder_of
from ..task import Batch, Scoring, network_of
from ..words import spell

ARCHITECTURE = "spacy-uq.FewShotClassifier.v1"
MAX_ANCHORS = 3000
_TEXTS_A_CALL = 512


class FewShotShim(LazyModuleShim):
    """Learns by updating its posterior, so the optimizer has no part in it."""

    is_closed_form = True

    def __init__(self, max_anchors: int, label_names: bool) -> None:
        super().__init__(partial(_build, max_anchors=max_anchors), Training())
        self.max_anchors, self.label_names = max_anchors, label_names
        self.pending: list[Callable[[], None]] = []
        self.home = torch.device("cpu")

    def to_device(self, device_type: str, device_id: int) -> None:
        """Stay on the CPU, because the posterior needs float64, which Apple's GPUs lack."""

    def finish_update(self, optimizer: Optimizer) -> None:
        while self.pending:
            self.pending.pop(0)()
            self.version += 1

    @torch.inference_mode()
    def samples(self, estimate: Posterior, features: Tensor, n_samples: int) -> TextSamples:
        network = self.module
        best = network.probabilities(estimate.mean)
        samples = best[:, None]
        if n_samples > 1 and (self.sizes or {})["mode"] != "plain":
            samples = network.probabilities(network.link.draw(estimate, n_samples))
        arrays: Any = (part.numpy() for part in (samples, features, best))
        return TextSamples(*arrays)


def _build(*, mode: str, width: int = 0, **sizes: Any) -> FewShotClassifier:
    """Build the network. Its width is 0 until `fitting.fit` has loaded the encoder."""
    return FewShotClassifier(width=width, **sizes)


@registry.architectures(ARCHITECTURE)
def few_shot_classifier(
    name: str | None, window: int = 128, label_names: bool = True, max_anchors: int = MAX_ANCHORS
) -> Model:
    """A Gaussian process on the encoder `name`, or with None on spelling alone.

    Initializing it on the examples fits it.

    window: the word pieces read at once. A longer text is the mean of its windows.
    label_names: whether to try each label's name as one more example of it.
    max_anchors: the texts kept as vectors, which bounds the model's size and time.
    """
    if window < 8 or max_anchors < 1:
        raise ValueError(
            f"window must be at least 8, and max_anchors at least 1: got {window} and "
            f"{max_anchors}."
        )
    network: Model = noop()
    network.shims.append(FewShotShim(max_anchors, label_names))
    return Model(
        "few_shot_classifier",
        _forward,
        layers=[network],
        refs={"network": network},
        shims=[] if name is None else [FrozenEncoder(name)],
        attrs={
            "scoring": Scoring(max_length=None, window=window),
            "observed": b"",  # The sorted hashes of the labelled texts in the posterior.
        },
    )


def head_of(model: Model) -> FewShotShim:
    shim = network_of(model)
    assert isinstance(shim, FewShotShim)
    return shim


def read(model: Model, docs: Sequence[Doc], *, spelling: bool) -> Texts:
    """Encode the Docs and, with `spelling`, hash their subwords."""
    if model.shims:
        layers = mean_states(model, docs).cpu()
    else:
        layers = torch.zeros(len(docs), len(LAYER_SHARES), 0)
    return Texts(layers, [_hashes(doc) for doc in docs] if spelling else [])


def mean_states(model: Model, docs: Sequence[Doc]) -> Tensor:
    """Average the encoder's states over each whole text, however many windows that takes."""
    encoder, size = encoder_of(model), model.attrs["scoring"].settings["window"]
    checkpoint, device = encoder.checkpoint, encoder.checkpoint.model.device
    layers = torch.zeros(len(docs), len(LAYER_SHARES), checkpoint.width, device=device)
    pieces = [0] * len(docs)
    for numbers in minibatch(range(len(docs)), _TEXTS_A_CALL):
        windows = checkpoint.windows([docs[number].text for number in numbers], size=size)
        for window, states in encoder.states(windows, list(LAYER_SHARES)):
            layers[numbers[window.text]].add_(states.sum(dim=0))
            pieces[numbers[window.text]] += len(states)
    return layers / layers.new_tensor(pieces)[:, None, None]


def _hashes(doc: Doc) -> Tensor:
    hashes = np.unique(spell(list({token.text for token in doc}), ["subwords"])["subwords"])
    return torch.from_numpy(hashes[hashes > 0])  # Zero is padding.


def _keys(docs: Sequence[Doc], values: Any, known: Any) -> NDArray:
    """Hash each text together with its annotation."""
    marks = np.asarray(values, np.float16) + np.asarray(known, np.float16)
    keys = (f"{row.tobytes().hex()} {doc.text}" for doc, row in zip(docs, marks, strict=True))
    return np.fromiter(map(get_string_id, keys), "<u8", len(docs))


def mark_observed(model: Model, docs: Sequence[Doc], values: Any, known: Any) -> None:
    observed = np.frombuffer(model.attrs["observed"], "<u8")
    model.attrs["observed"] = np.union1d(observed, _keys(docs, values, known)).tobytes()


def _forward(model: Model, batch: Batch, is_train: bool) -> tuple[Any, Callable]:
    if is_train:
        return _learn(model, batch.docs, batch.arguments["values"], batch.arguments["known"])
    head = head_of(model)
    with torch.inference_mode():
        texts = read(model, batch.docs, spelling=head.module.spelling_share > 0)
        estimate, features = head.module.estimate(texts), head.module.features(texts)
    return head.samples(estimate, features, batch.arguments["n_samples"]), lambda _: None


def _learn(model: Model, docs: list[Doc], values: Tensor, known: Tensor) -> tuple[Loss, Callable]:
    """Queue the batch's new labelled texts for the posterior, and return the loss on them.

    A labelled text is observed only once, however many epochs show it.
    """
    head = head_of(model)
    keys, first = np.unique(_keys(docs, values, known), return_index=True)
    new = first[~np.isin(keys, np.frombuffer(model.attrs["observed"], "<u8"))]
    if not (rows := [row for row in sorted(new.tolist()) if known[row].any()]):
        return Loss(torch.zeros(())), lambda _: None
    docs, network = [docs[row] for row in rows], head.module
    mark = partial(mark_observed, model, docs, values[rows], known[rows])
    texts = read(model, docs, spelling=network.spelling_share > 0)
    values, known = values[rows], known[rows]
    logits = network.link(network.estimate(texts).mean[:, None])

    def backprop(_: Any) -> None:
        head.pending += [partial(network.observe, texts, values, known), mark]

    return Loss(TextTargets(values, known, network.link.exclusive).nll(logits)), backprop
