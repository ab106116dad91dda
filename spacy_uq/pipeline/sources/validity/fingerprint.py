"""What identifies a model's behaviour: a checksum of its weights, and its settings."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from spacy.vocab import Vocab
from thinc.api import Model, PyTorchShim, to_numpy

from ....core.saving import saved_as
from ....models.border import LazyModuleShim
from .host import Host

_WATCHED_WEIGHTS, _WATCHED_VALUES = 6, 32
# A function that reads the first n values of a weight, or all of them if given None.
Read = Callable[[int | None], bytes]


def _same(first: Any, second: Any) -> bool:
    """Compare two settings, allowing for JSON changing the last digit of a float."""
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=1e-9)
    return first == second


def _differ(first: Mapping[str, float] | None, second: Mapping[str, float] | None) -> bool:
    """Tell whether two answers to the probe differ by more than another machine's rounding."""
    if first is None or second is None:
        return False
    return any(abs(first.get(key, 0) - second.get(key, 0)) > 1e-4 for key in {*first, *second})


@saved_as("fingerprint")
@dataclass(frozen=True)
class Fingerprint:
    """What a source's scores depend on. A calibration holds only while this stays the same."""

    weights: int
    settings: Mapping[str, Any]  # Only the settings that change scores are here.
    # A custom component's answers to a fixed text stand in for its weights.
    probe: Mapping[str, float] | None = None
    # A checksum of the tokenizer and of each earlier component that changes what the model sees.
    # Formats 1 and 2 did not record them.
    inputs: Mapping[str, int] | None = None

    def changed_inputs(self, now: Mapping[str, int] | None) -> list[str]:
        if self.inputs is None or now is None or self.inputs == now:
            return []
        return sorted({name for name, _ in self.inputs.items() ^ now.items()})

    def differences(self, now: "Fingerprint") -> list[str]:
        """Describe in words what has changed. The list is empty if the scores are the same."""
        if self == now:  # This is the usual case, and it is checked at every batch.
            return []
        changed = [
            f"{key} was {self.settings.get(key)} and is {now.settings.get(key)}"
            for key in self.settings.keys() | now.settings.keys()
            if not _same(self.settings.get(key), now.settings.get(key))
        ]
        changed += [f"{name} changed" for name in self.changed_inputs(now.inputs)]
        if _differ(self.probe, now.probe):
            changed.append("its answer to the fixed probe text changed")
        changed.sort()
        if self.weights != now.weights:
            changed.append("the weights or vectors differ")
        return changed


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
    """Yield the shared encoders that a layer listens to, if the layer is a listener."""
    if hasattr(node, "upstream_name"):
        # Match by name and kind, because spaCy does not link a disabled component's listeners.
        kind = "Transformer" if "transformer" in node.name else "Tok2Vec"
        for name, encoder in host.encoders:
            if kind in type(encoder).__name__ and node.upstream_name in ("*", name):
                yield encoder


def _weights(model: Model, host: Host) -> Iterator[tuple[object, Read]]:
    """Yield the owner and a reader of each weight in the model, and in any shared encoder of it."""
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


def layers_to_checksum(model: Model) -> list[Model]:
    """Leave out a parser's last layer, which grows with each label that the parser meets."""
    if model.attrs.get("has_upper"):
        return [model.get_ref("tok2vec"), model.get_ref("lower")]
    return [model]


class WeightsChecksum:
    """A checksum of thinc models, which is computed again only when they seem to have changed.

    Reading every weight at each call would be too slow. Our own layers count their changes. For
    other layers this watches the first values of a few weights, since training moves nearly all of
    them.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self.forget()

    def forget(self) -> None:
        """Drop the cached checksum. Call this after replacing weights, as loading does."""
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
        # A sum ignores order, so `nlp.replace_listeners` does not change the checksum.
        checksum = sum(zlib.crc32(read(None)) for _, read in weights)
        self._known = self._state(models), checksum
        return checksum
