"""Keeping what the frozen encoder made of each text, so that fitting again costs no encoding."""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b

import torch
from torch import Tensor

# From `key` to the text's mean states, as (layers, width). It holds no text.
Encodings = MutableMapping[bytes, Tensor]
_KEPT: ContextVar[Encodings | None] = ContextVar("encodings", default=None)


@contextmanager
def reusing(kept: Encodings) -> Iterator[None]:
    """Within this block, few-shot classifiers look texts up in `kept`, and add new ones to it."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def key(reader: str, text: str) -> bytes:
    """`reader` is the encoder's name and its window, with a space between them."""
    return blake2b(f"{reader}\0{text}".encode(errors="surrogatepass"), digest_size=16).digest()


def encode(reader: str, texts: Sequence[str], run: Callable[[Sequence[str]], Tensor]) -> Tensor:
    """Give `run(texts)`, but run only the texts that are not kept already."""
    if (kept := _KEPT.get()) is None or not texts:
        return run(texts)
    keys = [key(reader, text) for text in texts]
    if new := {each: text for each, text in zip(keys, texts, strict=True) if each not in kept}:
        kept.update(zip(new, run(list(new.values())), strict=True))
    return torch.stack([kept[each] for each in keys])
