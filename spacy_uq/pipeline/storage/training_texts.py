"""Short hashes of the training texts, to tell later whether a text was one of them."""

import unicodedata
from collections.abc import Iterable
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from thinc.api import Model

_KEPT = 1_000_000


def normalised(text: str) -> str:
    """What two copies of a text share, whatever their case and spacing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _hashes(texts: Iterable[str]) -> NDArray:
    return np.array([crc32(normalised(text).encode()) for text in texts], dtype="<u4")


def remember(model: Model, texts: Iterable[str]) -> None:
    model.attrs["training_texts"] = np.unique(_hashes(texts))[:_KEPT].tobytes()


def trained_on(pipe: object, texts: Iterable[str]) -> NDArray:
    """Which of `texts` the component was initialized with. All False for a stock component."""
    attrs = getattr(getattr(pipe, "model", None), "attrs", {})
    return np.isin(_hashes(texts), np.frombuffer(attrs.get("training_texts", b""), "<u4"))
