"""Telling annotation that a person gave from a model's predictions that nobody has touched."""

from spacy.tokens import Doc

from ..extensions import token_table
from ..extensions.attributes import cats_are_as_scored, records_of


def cats_are_predicted(doc: Doc) -> bool:
    classified = any("label_set" in record for record in records_of(doc).values())
    return classified and cats_are_as_scored(doc)


def tokens_are_predicted(doc: Doc, kind: token_table.Kind) -> bool:
    """Whether each token still has the tag, or the place in an entity, that a model gave it."""
    # A token loses its confidence when it gets another label.
    return bool(records_of(doc)) and all(
        any(r["label"] is None or r["confidence"] is not None for r in records.values())
        for records in (token_table.read(token, kind) for token in doc)
    )
