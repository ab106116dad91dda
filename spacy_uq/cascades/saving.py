"""Saving the two pipelines inside a cascade. The fast one's vocab and tokenizer are the host's."""

from pathlib import Path

import spacy
import srsly
from spacy.language import Language
from spacy.util import get_model_meta, load_config, load_model_from_config
from thinc.api import Config

from ..pipeline.components.saved_parts import Parts
from ..pipeline.storage.saving import needed_strings, save, save_parts

_SHARED = ["vocab", "tokenizer"]


def to_disk(folder: Path, fast: Language, strong: Language) -> None:
    save_parts(fast, folder / "fast", exclude=_SHARED)
    save(strong, folder / "strong")


def to_bytes(fast: Language, strong: Language) -> dict[str, bytes]:
    def packed(nlp: Language, exclude: list[str], strings: list[str]) -> bytes:
        return srsly.msgpack_dumps([nlp.config.to_str(), nlp.to_bytes(exclude=exclude), strings])

    return {
        "fast": packed(fast, _SHARED, []),
        "strong": packed(strong, ["strings"], needed_strings(strong)),
    }


def load_fast(parts: Parts, host: Language) -> Language:
    """Load the fast pipeline. Its tokenizer is set first, as an old calibration adopts it."""
    if parts.folder is not None:
        folder = parts.folder / "fast"
        config, meta = load_config(folder / "config.cfg"), get_model_meta(folder)
        nlp = load_model_from_config(config, vocab=host.vocab, meta=meta)
        nlp.tokenizer = host.tokenizer
        return nlp.from_disk(folder, exclude=_SHARED)
    text, weights, _ = parts.load("fast", srsly.msgpack_loads)
    nlp = load_model_from_config(Config().from_str(text, interpolate=False), vocab=host.vocab)
    nlp.tokenizer = host.tokenizer
    return nlp.from_bytes(weights, exclude=_SHARED)


def load_strong(parts: Parts) -> Language:
    if parts.folder is not None:
        return spacy.load(parts.folder / "strong")
    text, weights, strings = parts.load("strong", srsly.msgpack_loads)
    nlp = load_model_from_config(Config().from_str(text, interpolate=False))
    for string in strings:
        nlp.vocab.strings.add(string)
    return nlp.from_bytes(weights)
