"""Short hashes of the training texts, to tell later whether a text was one of them."""

import unicodedata
from collections.abc import Iterable
from hashlib import blake2b
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from thinc.api import Model

_KEPT = 1_000_000
_ATTRIBUTE = "training_texts"  # sorted


def normalised(text: str) -> str:
    """What two copies of a text share, whatever their case and spacing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def text_hashes(texts: Iterable[str]) -> NDArray:
    """A number for each text, shared only with its copies."""
    digests = (blake2b(normalised(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<i8")


def _hashes(texts: Iterable[str]) -> NDArray:
    return np.array([crc32(normalised(text).encode()) for text in texts], dtype="<u4")


def _stored(model: Model) -> NDArray:
    return np.frombuffer(model.attrs.get(_ATTRIBUTE, b""), "<u4")


def _among(stored: NDArray, hashes: NDArray) -> NDArray:
    return stored.searchsorted(hashes, "right") > stored.searchsorted(hashes)


def forget_all(model: Model) -> None:
    model.attrs[_ATTRIBUTE] = b""


def remember(model: Model, texts: Iterable[str]) -> None:
    stored, hashes = _stored(model), np.unique(_hashes(texts))
    if len(new := hashes[~_among(stored, hashes)][: _KEPT - len(stored)]):
        model.attrs[_ATTRIBUTE] = np.insert(stored, stored.searchsorted(new), new).tobytes()


def remembered(model: Model, texts: Iterable[str]) -> NDArray:
    return _among(_stored(model), _hashes(texts))
