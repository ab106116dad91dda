"""Marking the Docs that a calibration draws for audit."""

from collections.abc import Sequence

from spacy.tokens import Doc

from ...core.audits.draw import Audit
from ...core.copies import text_hashes
from .attributes import Writer


def write_audits(docs: Sequence[Doc], component: str, audit: Audit) -> None:
    """For Docs that have the component's record. `doc._.audit` leaves out those that abstain."""
    writer, drawn = Writer(component), audit.drawn(text_hashes(doc.text for doc in docs))
    for doc, is_drawn in zip(docs, drawn.tolist(), strict=True):
        writer.amend(doc, {"calibration": audit.name, "drawn": is_drawn and len(doc) > 0})
