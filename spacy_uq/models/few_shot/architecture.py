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
from ..pretrained.checkpoint import Checkpoint
from ..pretrained.frozen import FrozenEncoder, encoder_of
from ..task import Batch, Scoring, network_of
from ..words import spell
from . import encodings, vector_cache
from .spelling import code_points, hashes, letters, pieces_as_text

ARCHITECTURES = ("spacy-uq.FewShotClassifier.v1", "spacy-uq.FewShotClassifier.v2")
MAX_ANCHORS = 3000
MAX_UNLABELLED = 20_000  # Each takes 1 KB in the saved model.
_TEXTS_A_CALL = 512


class FewShotShim(LazyModuleShim):
    """Learns by updating its posterior, so the optimizer has no part in it."""

    is_closed_form = True

    def __init__(self, max_anchors: int, max_unlabelled: int, label_names: bool) -> None:
        super().__init__(partial(_build, max_anchors=max_anchors), Training())
        self.max_anchors, self.label_names = max_anchors, label_names
        self.max_unlabelled = max_unlabelled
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


@registry.architectures(ARCHITECTURES[0])
def few_shot_classifier_v1(
    name: str | None, window: int = 128, label_names: bool = True, max_anchors: int = MAX_ANCHORS
) -> Model:
    """The classifier with no unlabelled texts, which takes its spelling from spaCy's tokens."""
    model = few_shot_classifier(name, window, label_names, max_anchors, max_unlabelled=0)
    del model.attrs["scoring"].settings["spelling"]
    return model


@registry.architectures(ARCHITECTURES[1])
def few_shot_classifier(
    name: str | None,
    window: int = 128,
    label_names: bool = True,
    max_anchors: int = MAX_ANCHORS,
    max_unlabelled: int = MAX_UNLABELLED,
) -> Model:
    """A Gaussian process on the encoder `name`, or with None on spelling alone.

    Initializing it on the examples fits it.

    window: the word pieces read at once. A longer text is the mean of its windows.
    label_names: whether to try each label's name as one more example of it.
    max_anchors: the texts kept as vectors, which bounds the model's size and time.
    max_unlabelled: the unlabelled texts kept as short vectors, among which a text has neighbours.
    """
    if window < 8 or max_anchors < 1 or max_unlabelled < 0:
        raise ValueError(
            "window must be at least 8, max_anchors at least 1 and max_unlabelled at least 0: got "
            f"{window}, {max_anchors} and {max_unlabelled}."
        )
    network: Model = noop()
    network.shims.append(FewShotShim(max_anchors, max_unlabelled, label_names))
    return Model(
        "few_shot_classifier",
        _forward,
        layers=[network],
        refs={"network": network},
        shims=[] if name is None else [FrozenEncoder(name)],
        attrs={
            "scoring": Scoring(max_length=None, window=window, spelling="word pieces"),
            "observed": b"",  # The sorted hashes of the labelled texts in the posterior.
        },
    )


def head_of(model: Model) -> FewShotShim:
    shim = network_of(model)
    assert isinstance(shim, FewShotShim)
    return shim


def read(model: Model, docs: Sequence[Doc], *, spelling: bool) -> Texts:
    """Encode the Docs and, with `spelling`, hash their subwords."""
    layers = torch.zeros(len(docs), len(LAYER_SHARES), 0)
    if model.shims:
        encoder, window = encoder_of(model), model.attrs["scoring"].settings["window"]
        run = partial(vector_cache.encode, encoder.checkpoint, window, partial(_mean_states, model))
        layers = encodings.encode(f"{encoder.name} {window}", [doc.text for doc in docs], run)
    return Texts(layers, spellings(model, docs) if spelling else [])


def spells_pieces(model: Model) -> bool:
    """Whether the model's spelling comes from word pieces, and not from spaCy's tokens."""
    return "spelling" in model.attrs["scoring"].settings


def spellings(model: Model, docs: Sequence[Doc]) -> list[Tensor]:
    """The hashes of each Doc's different words and character n-grams."""
    if not spells_pieces(model):
        return [_token_hashes(doc) for doc in docs]
    texts = [doc.text for doc in docs]
    if model.shims:
        texts = [_as_its_pieces(encoder_of(model).checkpoint, text) for text in texts]
    return [torch.from_numpy(hashes(code_points(letters(text)))) for text in texts]


def _as_its_pieces(checkpoint: Checkpoint, text: str) -> str:
    ids = np.concatenate([each.ids[each.own] for each in checkpoint.windows_to_pool([text])])
    return "".join(pieces_as_text(checkpoint.tokenizer, ids.tolist()))


@torch.no_grad()
def views(model: Model, docs: Sequence[Doc]) -> Tensor:
    """The unit vector by which the fitted classifier knows each Doc. No Doc may be empty.

    `head_of(model).module.process` takes these vectors, and `kernel` takes their cosines.
    """
    network = head_of(model).module
    batches = list(minibatch(docs, _TEXTS_A_CALL)) or [[]]
    spelling = network.spelling_share > 0
    return torch.cat([network.view(read(model, some, spelling=spelling)) for some in batches])


def _mean_states(model: Model, texts: Sequence[str]) -> Tensor:
    """Average the encoder's states over each whole text, however many windows that takes."""
    encoder, size = encoder_of(model), model.attrs["scoring"].settings["window"]
    checkpoint, device = encoder.checkpoint, encoder.home
    layers = torch.zeros(len(texts), len(LAYER_SHARES), checkpoint.width, device=device)
    pieces = [0] * len(texts)
    for numbers in minibatch(range(len(texts)), _TEXTS_A_CALL):
        some = [texts[number] for number in numbers]
        windows = checkpoint.windows_to_pool(some, size)
        for window, states in encoder.states(windows, list(LAYER_SHARES)):
            sums, count = checkpoint.pooling.sums(window, states)
            layers[numbers[window.text]].add_(sums)
            pieces[numbers[window.text]] += count
    return (layers / layers.new_tensor(pieces)[:, None, None]).cpu()


def _token_hashes(doc: Doc) -> Tensor:
    found = np.unique(spell(list({token.text for token in doc}), ["subwords"])["subwords"])
    return torch.from_numpy(found[found > 0])  # Zero is padding.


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
    # NumPy 2.0's other method, a table, overflows on large unsigned hashes.
    new = first[~np.isin(keys, np.frombuffer(model.attrs["observed"], "<u8"), kind="sort")]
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
