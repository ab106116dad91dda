"""A component's calibration, which holds only for the weights and settings of its fit."""

import copy
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, runtime_checkable

import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model, PyTorchShim, to_numpy

from ...models.border import LazyModuleShim
from ..training.targets import Task
from .request import Fit

_WITNESSES = 6
Read = Callable[[int | None], bytes]  # the first values of a weight, or all


@runtime_checkable
class Calibratable(Protocol):
    name: str
    calibration: "Calibration"

    @property
    def task(self) -> Task: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def scored_models(self) -> Sequence[Model]: ...

    def scoring_settings(self) -> dict[str, Any]:
        """Whatever changes the scores, beside the weights."""

    def predict(self, docs: Iterable[Doc]) -> list[Any]: ...


def _read_torch(shim: PyTorchShim, name: str, count: int | None) -> bytes:
    return (
        shim._model.get_parameter(name).detach().flatten()[:count].float().cpu().numpy().tobytes()
    )


def _read_thinc(node: Model, name: str, count: int | None) -> bytes:
    return to_numpy(node.get_param(name).ravel()[:count]).tobytes()


def _read_vectors(vocab: Vocab, count: int | None) -> bytes:
    vectors = vocab.vectors
    size = repr((vectors.shape, vectors.n_keys)).encode()
    return size + to_numpy(vectors.data[:count, :1]).tobytes()


def _reads_vectors(node: Model) -> bool:
    ours = (shim.sizes or {} for shim in node.shims if isinstance(shim, LazyModuleShim))
    return node.name == "static_vectors" or any(sizes.get("static_width") for sizes in ours)


def _encoders(nlp: Language) -> list[tuple[str, Any]]:
    return [(name, pipe) for name, pipe in nlp.components if hasattr(pipe, "listener_map")]


def _weights(model: Model, nlp: Language, vocab: Vocab) -> Iterator[tuple[object, Read]]:
    """The owner and a reader of each weight that the scores depend on, a shared encoder's too."""
    for node in model.walk():
        if _reads_vectors(node):
            yield vocab, partial(_read_vectors, vocab)
        for name in filter(node.has_param, node.param_names):
            yield node, partial(_read_thinc, node, name)
        for shim in node.shims:
            if isinstance(shim, PyTorchShim) and shim._model is not None:
                for name, _ in shim._model.named_parameters():
                    yield shim, partial(_read_torch, shim, name)
        if hasattr(node, "upstream_name"):
            # By name and kind: spaCy does not link the listeners of a disabled component.
            for encoder_name, encoder in _encoders(nlp):
                kind = "Transformer" if "transformer" in node.name else "Tok2Vec"
                if kind in type(encoder).__name__ and node.upstream_name in ("*", encoder_name):
                    yield from _weights(encoder.model, nlp, vocab)


class Calibration:
    def __init__(self, nlp: Language) -> None:
        self.nlp = nlp
        self.vocab = nlp.vocab  # that of the latest Docs: a sourced component meets another
        self.replace(None)

    def replace(self, fit: Fit | None) -> None:
        self.fit = fit
        self._witnesses: list[Read] = []
        self._ours: list[LazyModuleShim] = []
        self._seen: tuple | None = None
        self._holds = self._warned = False

    def adopt(self, fit: Fit, pipe: Calibratable) -> None:
        self.replace(None)
        self.fit = fit | {"weights_hash": self._hash(pipe), "settings": pipe.scoring_settings()}

    def _hash(self, pipe: Calibratable) -> int:
        weights = [w for model in pipe.scored_models for w in _weights(model, self.nlp, self.vocab)]
        self._ours = list(
            {owner: None for owner, _ in weights if isinstance(owner, LazyModuleShim)}
        )
        others = [read for owner, read in weights if not isinstance(owner, LazyModuleShim)]
        self._witnesses = others[:: len(others) // _WITNESSES + 1] + others[-1:]
        self._witnesses += [read for owner, read in weights if owner is self.vocab][:1]
        # A sum, so that moving an encoder into the component changes nothing.
        return sum(zlib.crc32(read(None)) for _, read in weights)

    def current(self, pipe: Calibratable) -> Fit | None:
        """The fit, unless the model has changed since."""
        if self.fit is None:
            return None

        # Hashing every weight is too slow for each call. Our layers count their changes. Of the
        # others, training moves the first values of nearly all, so a few stand witness.
        def glance() -> tuple:
            models = [model.id for model in pipe.scored_models]
            models += [encoder.model.id for _, encoder in _encoders(self.nlp)] + [id(self.vocab)]
            versions = [shim.version for shim in self._ours]
            return pipe.scoring_settings(), models, versions, [read(32) for read in self._witnesses]

        if glance() != self._seen:
            self._holds = self._hash(pipe) == self.fit["weights_hash"]
            self._holds &= pipe.scoring_settings() == self.fit["settings"]
            self._seen = glance()
        if not self._holds and not self._warned:
            self._warned = True
            warnings.warn(
                f"{pipe.name} has other weights, vectors or settings than it was calibrated with "
                f"({self.fit['settings']}), so its scores are uncalibrated and its promises are "
                "withdrawn. Call spacy_uq.calibrate again.",
                stacklevel=2,
            )
        return self.fit if self._holds else None

    def to_bytes(self) -> bytes:
        return srsly.msgpack_dumps(self.fit)

    def from_bytes(self, data: bytes) -> None:
        self.replace(copy.deepcopy(srsly.msgpack_loads(data)))  # torch wants writable arrays
