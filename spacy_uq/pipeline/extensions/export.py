"""A scored Doc as a plain record."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from . import token_table
from .attributes import records_of, shown

_KEPT_WORDS = 50_000  # making each word's lexeme anew for every batch takes as long as the model


def _entity(ent: Span) -> dict[str, Any]:
    record = shown(records_of(ent))
    return {
        "text": ent.text,
        "start_char": ent.start_char,
        "end_char": ent.end_char,
        "label": ent.label_,
        "confidence": record["confidence"],
        "abstain": record["abstain"],
    }


def _tags(doc: Doc) -> list[dict[str, Any]]:
    records = (shown(token_table.read(token, "tag")) for token in doc)
    return [
        {"text": token.text, "start_char": token.idx, "tag": token.tag_}
        | {key: record[key] for key in ("confidence", "abstain")}
        for token, record in zip(doc, records, strict=True)
    ]


def _result(text: str, doc: Doc, with_tags: bool) -> dict[str, Any]:
    record = shown(records := records_of(doc))
    classified = "label_set" in record
    result: dict[str, Any] = {"text": text}
    if classified:
        key = "labels" if "labels" in record else "label"
        result[key] = record[key]
    result |= {
        "uncertainty": record["entropy"],
        "confidence": record["confidence"],
        "abstain": record["abstain"],
        "ents": [_entity(ent) for ent in doc.ents],
    }
    if classified:
        result |= {key: record[key] for key in ("label_set", "novelty")}
    for other in records.values():
        if "candidates" in other:
            result["candidates"] = other["candidates"]
    if with_tags:
        result["tags"] = _tags(doc)
    return result


def results(nlp: Language, texts: Sequence[str]) -> list[dict[str, Any]]:
    """Once the vocabulary holds the common words, new ones leave it again: memory stays flat."""
    with_tags = "uanet_tagger" in nlp.pipe_factories.values()
    with nlp.memory_zone() if len(nlp.vocab) > _KEPT_WORDS else nullcontext():
        docs = nlp.pipe(texts)
        return [_result(text, doc, with_tags) for text, doc in zip(texts, docs, strict=True)]


def result_keys(nlp: Language) -> list[str]:
    """They are the same for every text."""
    return list(results(nlp, [""])[0])
