"""Keeping what the frozen encoder made of each text, so that fitting again costs no encoding."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import TypeVar

import torch
from torch import Tensor

# From `key` to a text's states: their mean as (layers, width), or a tagger's for each token.
Encodings = MutableMapping[bytes, Tensor]
Item = TypeVar("Item")
_KEPT: ContextVar[Encodings | None] = ContextVar("encodings", default=None)


@contextmanager
def reusing(kept: Encodings) -> Iterator[None]:
    """Within this block, few-shot models look texts up in `kept`, and add new ones to it."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def in_use() -> Encodings | None:
    """What the caller is `reusing`, if anything."""
    return _KEPT.get()


def key(reader: str, text: str) -> bytes:
    """Hash a text with its `reader`: the encoder's name and window, with a space between them."""
    return blake2b(f"{reader}\0{text}".encode(errors="surrogatepass"), digest_size=16).digest()


def encode(reader: str, texts: Sequence[str], run: Callable[[Sequence[str]], Tensor]) -> Tensor:
    """Give `run(texts)`, but run only the texts that are not kept already."""
    if (kept := _KEPT.get()) is None or not texts:
        return run(texts)
    return torch.stack(looked_up(kept, [key(reader, text) for text in texts], texts, run))


def looked_up(
    kept: Encodings,
    keys: Sequence[bytes],
    items: Sequence[Item],
    run: Callable[[list[Item]], Iterable[Tensor]],
) -> list[Tensor]:
    """Return each item's states from `kept`, after adding those that it lacks with `run`."""
    if new := {each: item for each, item in zip(keys, items, strict=True) if each not in kept}:
        kept.update(zip(new, run(list(new.values())), strict=True))
    return [kept[each] for each in keys]
