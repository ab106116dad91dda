"""Telling annotation that a person gave from a model's predictions that nobody has touched."""

from spacy.tokens import Doc

from ..annotation import token_table
from ..annotation.attributes import (
    cats_are_as_scored,
    classifier_results,
    count_span_records,
    records_of,
    scored_groups,
)


def cats_are_predicted(doc: Doc) -> bool:
    """Whether the Doc still has the cats that a classifier gave it."""
    return bool(classifier_results(doc)) and cats_are_as_scored(doc)


def tokens_are_predicted(doc: Doc, kind: token_table.Kind) -> bool:
    """Whether each token still has the tag, or the place in an entity, that a model gave it."""
    # A token loses its confidence when it gets another label.
    return bool(records_of(doc)) and all(
        any(r["label"] is None or r["confidence"] is not None for r in records.values())
        for records in (token_table.read(token, kind) for token in doc)
    )


def group_is_predicted(doc: Doc, key: str) -> bool:
    """Whether the span group has every span that a model gave it, and no other."""
    spans = doc.spans.get(key, ())
    unchanged = all(map(records_of, spans)) and len(spans) == count_span_records(doc)
    return unchanged and key in scored_groups(doc)
