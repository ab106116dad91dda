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


def to_disk(folder: Path, fast: Language, strong: Language, n_strings: int) -> None:
    """The strong one keeps its first `n_strings` strings, and no word that it was sent."""
    fast.to_disk(folder / "fast", exclude=_SHARED)
    strong.to_disk(folder / "strong")
    kept = sorted(islice(strong.vocab.strings, n_strings))
    srsly.write_json(folder / "strong" / "vocab" / "strings.json", kept)


def to_bytes(fast: Language, strong: Language) -> dict[str, bytes]:
    return {
        name: srsly.msgpack_dumps([nlp.config.to_str(), nlp.to_bytes(exclude=exclude)])
        for name, nlp, exclude in (("fast", fast, _SHARED), ("strong", strong, []))
    }


def _restored(parts: Parts, name: str, vocab: Any, exclude: list[str]) -> Language:
    if parts.folder is not None:
        return spacy.load(parts.folder / name, vocab=vocab, exclude=exclude)
    config, weights = parts.load(name, srsly.msgpack_loads)
    nlp = spacy.util.load_model_from_config(
        Config().from_str(config, interpolate=False), vocab=vocab
    )
    return nlp.from_bytes(weights, exclude=exclude)


def restore(parts: Parts, host: Language) -> tuple[Language, Language]:
    load = partial(_restored, parts)
    fast = load("fast", host.vocab, _SHARED)
    fast.tokenizer = host.tokenizer
    return fast, load("strong", True, [])
