"""A scored Doc as a plain record."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..sources.protocol import sources_of
from . import token_table
from .attributes import Record, is_audit, records_of, redactions_of, shown, spans_of

_KEPT_WORDS = 50_000  # making each word's lexeme anew for every batch takes as long as the model


def _entity(ent: Span, staged: bool) -> dict[str, Any]:
    record = shown(records_of(ent))
    return {
        "text": ent.text,
        "start_char": ent.start_char,
        "end_char": ent.end_char,
        "label": ent.label_,
        "confidence": record["confidence"],
        "abstain": record["abstain"],
    } | ({"stage": record.get("stage")} if staged else {})


def _tags(doc: Doc) -> list[dict[str, Any]]:
    records = (shown(token_table.read(token, "tag")) for token in doc)
    return [
        {"text": token.text, "start_char": token.idx, "tag": token.tag_}
        | {key: record[key] for key in ("confidence", "abstain")}
        for token, record in zip(doc, records, strict=True)
    ]


def _component(name: str, record: Record) -> dict[str, Any]:
    shared = ("confidence", "abstain", "label_set", "novelty")
    return {
        "component": name,
        "label": None if "labels" in record else record["label"],
        "labels": record.get("labels"),
        "uncertainty": record["entropy"],
    } | {key: record.get(key) for key in shared}


def _result(text: str, doc: Doc, with_tags: bool, component: str | None) -> dict[str, Any]:
    records = records_of(doc)
    record = shown(records) if component is None else records[component]
    classified = "label_set" in record
    staged = next((each for each in (record, *records.values()) if "stage" in each), None)
    result: dict[str, Any] = {"text": text}
    if classified:
        key = "labels" if "labels" in record else "label"
        result[key] = record[key]
    result |= {
        "uncertainty": record["entropy"],
        "confidence": record["confidence"],
        "abstain": record["abstain"],
        "ents": [_entity(ent, bool(staged)) for ent in spans_of(doc)],
    }
    if classified:
        result |= {key: record[key] for key in ("label_set", "novelty")}
    if staged:
        result |= {key: staged[key] for key in ("stage", "failure")}
    for other in (*records.values(), record):
        if "candidates" in other:
            result["candidates"] = other["candidates"]
    if any("redactions" in other for other in records.values()):
        result["redactions"] = redactions_of(doc)
    if with_tags:
        result["tags"] = _tags(doc)
    if (audit := is_audit(records, record)) is not None:
        names = (each["calibration"] for each in (record, *records.values()) if "drawn" in each)
        result |= {"audit": audit, "calibration": "+".join(dict.fromkeys(names))}
    if len(records) > 1:
        result["components"] = [_component(*item) for item in records.items()]
    return result


def results(
    nlp: Language, texts: Sequence[str], component: str | None = None
) -> list[dict[str, Any]]:
    """`component` is the key in `._.uq` of the record to put first."""
    with_tags = any(source.task == "tagger" for source in sources_of(nlp).values())
    # Once the vocabulary holds the common words, new ones leave it again, to save memory.
    with nlp.memory_zone() if len(nlp.vocab) > _KEPT_WORDS else nullcontext():
        docs = nlp.pipe(texts)
        return [
            _result(text, doc, with_tags, component) for text, doc in zip(texts, docs, strict=True)
        ]


def result_keys(nlp: Language, component: str | None = None) -> list[str]:
    """They are the same for every text."""
    return list(results(nlp, [""], component)[0])
