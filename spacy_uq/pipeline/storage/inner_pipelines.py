"""Saving the two pipelines inside a cascade. The fast one's vocab and tokenizer are the host's."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import spacy
import srsly
from spacy.language import Language
from thinc.api import Config

from .parts import Parts

_SHARED = ["vocab", "tokenizer"]


def _first(strong: Language, n_strings: int) -> list[str]:
    """The strings that it came with, and no word that it was sent."""
    return sorted(islice(strong.vocab.strings, n_strings))


def to_disk(folder: Path, fast: Language, strong: Language, n_strings: int) -> None:
    fast.to_disk(folder / "fast", exclude=_SHARED)
    strong.to_disk(folder / "strong")
    srsly.write_json(folder / "strong" / "vocab" / "strings.json", _first(strong, n_strings))


def to_bytes(fast: Language, strong: Language, n_strings: int) -> dict[str, bytes]:
    def packed(nlp: Language, exclude: list[str], strings: list[str]) -> bytes:
        return srsly.msgpack_dumps([nlp.config.to_str(), nlp.to_bytes(exclude=exclude), strings])

    return {
        "fast": packed(fast, _SHARED, []),
        "strong": packed(strong, ["strings"], _first(strong, n_strings)),
    }


def _restored(parts: Parts, name: str, vocab: Any, exclude: list[str]) -> Language:
    if parts.folder is not None:
        return spacy.load(parts.folder / name, vocab=vocab, exclude=exclude)
    config, weights, strings = parts.load(name, srsly.msgpack_loads)
    nlp = spacy.util.load_model_from_config(
        Config().from_str(config, interpolate=False), vocab=vocab
    )
    for string in strings:
        nlp.vocab.strings.add(string)
    return nlp.from_bytes(weights, exclude=exclude)


def restore(parts: Parts, host: Language) -> tuple[Language, Language]:
    load = partial(_restored, parts)
    fast = load("fast", host.vocab, _SHARED)
    fast.tokenizer = host.tokenizer
    return fast, load("strong", True, [])
