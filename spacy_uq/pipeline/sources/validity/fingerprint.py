"""What identifies a model's behaviour: a checksum of its weights, and its settings."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from spacy.language import Language
from spacy.vocab import Vocab
from thinc.api import Model, PyTorchShim, to_numpy

from ....core.saving import saved_as
from ....models.border import LazyModuleShim

_WATCHED_WEIGHTS, _WATCHED_VALUES = 6, 32
Read = Callable[[int | None], bytes]  # the first values of a weight, or all


def _same(first: Any, second: Any) -> bool:
    """A setting that is saved as JSON may come back changed in its last digit."""
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=1e-9)
    return first == second


def _differ(first: Mapping[str, float] | None, second: Mapping[str, float] | None) -> bool:
    """By more than another machine's rounding."""
    if first is None or second is None:
        return False
    return any(abs(first.get(key, 0) - second.get(key, 0)) > 1e-4 for key in {*first, *second})


@saved_as("fingerprint")
@dataclass(frozen=True)
class Fingerprint:
    weights: int
    settings: Mapping[str, Any]  # those that change scores
    probe: Mapping[str, float] | None = None  # its answers to a fixed text, if it was asked
    # A checksum of the tokenizer and of each earlier component that changes what the model sees.
    # Formats 1 and 2 did not record them.
    inputs: Mapping[str, int] | None = None

    def changed_inputs(self, now: Mapping[str, int] | None) -> list[str]:
        if self.inputs is None or now is None or self.inputs == now:
            return []
        return sorted({name for name, _ in self.inputs.items() ^ now.items()})

    def differences(self, now: "Fingerprint") -> list[str]:
        """In words. There are none if scores are still what they were."""
        if self == now:  # This is the usual case, and it is checked at every batch.
            return []
        changed = [
            f"{key} was {self.settings.get(key)} and is {now.settings.get(key)}"
            for key in self.settings.keys() | now.settings.keys()
            if not _same(self.settings.get(key), now.settings.get(key))
        ]
        changed += [f"{name} changed" for name in self.changed_inputs(now.inputs)]
        changed += ["it answers the probe text otherwise"] * _differ(self.probe, now.probe)
        return sorted(changed) + ["the weights or vectors differ"] * (self.weights != now.weights)


@dataclass
class Host:
    """Where a component lives. A sourced one keeps its old pipeline until it is told otherwise."""

    nlp: Language
    vocab: Vocab  # that of the latest Docs

    @classmethod
    def of(cls, nlp: Language) -> "Host":
        return cls(nlp, nlp.vocab)

    def move_to(self, nlp: Language) -> None:
        self.nlp, self.vocab = nlp, nlp.vocab

    @property
    def encoders(self) -> list[tuple[str, Any]]:
        """The components that others may listen to."""
        return [(name, pipe) for name, pipe in self.nlp.components if hasattr(pipe, "listener_map")]


def _read_torch(shim: PyTorchShim, name: str, count: int | None) -> bytes:
    values = shim._model.get_parameter(name).detach().flatten()[:count]
    return values.float().cpu().numpy().tobytes()


def _read_thinc(node: Model, name: str, count: int | None) -> bytes:
    return to_numpy(node.get_param(name).ravel()[:count]).tobytes()


def _read_vectors(vocab: Vocab, count: int | None) -> bytes:
    vectors = vocab.vectors
    size = repr((vectors.shape, vectors.n_keys)).encode()
    return size + to_numpy(vectors.data[:count, :1]).tobytes()


def _reads_vectors(node: Model) -> bool:
    ours = (shim.sizes or {} for shim in node.shims if isinstance(shim, LazyModuleShim))
    return node.name == "static_vectors" or any(sizes.get("static_width") for sizes in ours)


def encoders_of(node: Model, host: Host) -> Iterator[Any]:
    """The components that a layer listens to, if it is a listener."""
    if hasattr(node, "upstream_name"):
        # By name and kind: spaCy does not link the listeners of a disabled component.
        kind = "Transformer" if "transformer" in node.name else "Tok2Vec"
        for name, encoder in host.encoders:
            if kind in type(encoder).__name__ and node.upstream_name in ("*", name):
                yield encoder


def _weights(model: Model, host: Host) -> Iterator[tuple[object, Read]]:
    """The owner and a reader of each weight that the scores depend on, a shared encoder's too."""
    for node in model.walk():
        if _reads_vectors(node):
            yield host.vocab, partial(_read_vectors, host.vocab)
        for name in filter(node.has_param, node.param_names):
            yield node, partial(_read_thinc, node, name)
        for shim in node.shims:
            if isinstance(shim, PyTorchShim) and shim._model is not None:
                for name, _ in shim._model.named_parameters():
                    yield shim, partial(_read_torch, shim, name)
        for encoder in encoders_of(node, host):
            yield from _weights(encoder.model, host)


class WeightsChecksum:
    """A checksum of thinc models, which is worked out again only when they seem to have changed.

    Reading every weight at each call would be too slow. Our own layers count their changes. Of
    other layers it watches the first values of a few weights, since training moves nearly all.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self.forget()

    def forget(self) -> None:
        """For when weights have been replaced in a way that watching might miss."""
        self._counting: list[LazyModuleShim] = []
        self._watched: list[Read] = []
        self._known: tuple[tuple | None, int] = (None, 0)

    def _state(self, models: Sequence[Model]) -> tuple:
        encoders = [encoder.model for _, encoder in self._host.encoders]
        return (
            [model.id for model in (*models, *encoders)],
            id(self._host.vocab),
            [shim.version for shim in self._counting],
            [read(_WATCHED_VALUES) for read in self._watched],
        )

    def of(self, models: Sequence[Model]) -> int:
        state, checksum = self._known
        if self._state(models) == state:
            return checksum
        weights = [weight for model in models for weight in _weights(model, self._host)]
        self._counting = list({o: None for o, _ in weights if isinstance(o, LazyModuleShim)})
        others = [read for owner, read in weights if not isinstance(owner, LazyModuleShim)]
        vectors = [read for owner, read in weights if owner is self._host.vocab]
        self._watched = others[:: len(others) // _WATCHED_WEIGHTS + 1] + others[-1:] + vectors[:1]
        # A sum, so that moving an encoder into the component changes nothing.
        checksum = sum(zlib.crc32(read(None)) for _, read in weights)
        self._known = self._state(models), checksum
        return checksum
