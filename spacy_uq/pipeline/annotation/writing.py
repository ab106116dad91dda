"""Stores a source's results on Docs. Nothing here calibrates, or changes a result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from spacy.tokens import Doc, Span, SpanGroup

from ...core.results import DocResult, Record, TextResult
from ..sources.protocol import Source
from . import token_table
from .annotations import Annotations, ScoredEntity
from .attributes import (
    SCORED_CATS,
    SCORED_TEXT,
    SHORT_NAMES,
    component_of,
    entity_keys,
    is_ours,
    register_extensions,
    shown,
)

_DOC_RECORDS, _CANDIDATES = ("._.", "uq", None, None), ("._.", "candidates", None, None)


class Destination(NamedTuple):
    """Where a source's results go."""

    source: Source
    labels: Sequence[str]
    sets_cats: bool = False  # False if another component sets `doc.cats`.
    spans_key: str | None = None  # A span group that also gets the entities.


class _RecordWriter:
    """Stores one component's records. Attributes that another package owns are left alone."""

    def __init__(self, component: str) -> None:
        register_extensions()
        if not (is_ours(Doc, "uq") and is_ours(Span, "uq")):
            raise ValueError(
                "Another package has registered ._.uq, where spacy-uq keeps its scores. Remove "
                "that extension from Doc and Span, with remove_extension, before running the "
                "pipeline."
            )
        self.component = component
        self._doc_keys = [
            (("._.", n, None, None), field) for n, field in SHORT_NAMES.items() if is_ours(Doc, n)
        ]
        self._span_names = [(n, key) for n, key in SHORT_NAMES.items() if is_ours(Span, n)]
        self._owns_candidates = is_ours(Doc, "candidates")

    def _store(self, data: dict, key: tuple, record: Record) -> dict:
        records = {self.component: record}
        if key in data:
            # Copies of a Doc may share the old dict, so make a new one, with this record last.
            records = {k: v for k, v in data[key].items() if k != self.component} | records
        data[key] = records
        return records

    def doc(self, doc: Doc, result: DocResult) -> None:
        data: dict = doc.user_data
        record = result.to_record()
        records = self._store(data, _DOC_RECORDS, record)
        if self._owns_candidates and not isinstance(result, TextResult):
            data.pop(_CANDIDATES, None)
            for other in records.values():
                if "candidates" in other:
                    data[_CANDIDATES] = other["candidates"]
        if len(records) > 1:
            record = shown(records)
        for key, field in self._doc_keys:
            data[key] = record[field]

    def entities(self, doc: Doc, entities: Sequence[ScoredEntity]) -> None:
        """Store the entities' records, in place of this component's earlier ones."""
        data: dict = doc.user_data
        self._forget_entities(data)
        for start, end, check, result in entities:
            record, key = result.to_record(), ("._.", "uq", start, end)
            check_key = "._.", SCORED_TEXT, start, end
            if data.setdefault(check_key, check) != check:
                # The records at these offsets describe some other text, so they are dropped.
                data[check_key], data[key] = check, {}
            if self.component in data.get(key, ()):
                # In a span group, the same bounds may have a second label.
                data[key] = {f"{self.component}/{result.label}": record} | data[key]
                continue
            self._store(data, key, record)
            for name, field in self._span_names:
                data["._.", name, start, end] = record[field]

    def _forget_entities(self, data: dict) -> None:
        for key in list(entity_keys(data)):
            if self.component not in data[key]:
                continue
            others = {k: v for k, v in data[key].items() if component_of(k, v) != self.component}
            for name, field in self._span_names:
                data.pop(("._.", name, *key[2:]), None)
                if others:
                    data["._.", name, key[2], key[3]] = shown(others)[field]
            data[key] = others
            if not others:
                del data[key]
                data.pop(("._.", SCORED_TEXT, *key[2:]), None)


def _write_cats(doc: Doc, probs: list[float] | None, where: Destination) -> None:
    """Set the cats if they are ours, and note which cats the record describes."""
    labels = where.labels
    if where.sets_cats:
        # An empty Doc's cats are zeros, as from stock `textcat`, so that looking one up works.
        cats = dict(zip(labels, probs or [0.0] * len(labels), strict=True))
        doc.cats.update(cats)
    else:
        cats = {x: float(doc.cats[x]) for x in labels if len(doc) and x in doc.cats}
    doc.user_data[SCORED_CATS] = cats


def _write_span_group(doc: Doc, key: str, entities: Sequence[ScoredEntity]) -> None:
    confidence = {(each.start_char, each.end_char): each.result.confidence for each in entities}
    spans = [ent for ent in doc.ents if (ent.start_char, ent.end_char) in confidence]
    scores = np.array([confidence[span.start_char, span.end_char] for span in spans], np.float32)
    doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs={"scores": scores})


def write_annotations(
    docs: Sequence[Doc], annotations: Sequence[Annotations], where: Destination
) -> None:
    """Store what `annotations_of` has worked out for each Doc."""
    writer = _RecordWriter(where.source.filed_under)
    for doc, each in zip(docs, annotations, strict=True):
        if isinstance(each.result, TextResult):
            _write_cats(doc, each.probs, where)
        if each.tokens is not None:
            token_table.write(doc, writer.component, each.tokens)
        if each.entities is not None:
            writer.entities(doc, each.entities)
            if where.spans_key is not None:
                _write_span_group(doc, where.spans_key, each.entities)
        writer.doc(doc, each.result)
