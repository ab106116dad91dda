"""`spacy_uq.redact`: a text with its redactions replaced."""

from spacy.tokens import Doc

from ..pipeline.annotation.attributes import redactions_of
from .stand_ins import StandIns, Style, check_style

NO_PROMISE = (
    "no promise to redact holds. Either none was made, or the pipeline has changed since. "
    "Calibrate the pipeline with redact (--redact)."
)


def redact(doc: Doc, style: Style = "label") -> str:
    """The Doc's text, with each of `doc._.redactions` replaced.

    style: "label" gives [PER]; "blocks", a █ for each character; "numbered", [PER_1], which is the
        same for the same words throughout the Doc.

    Raises ValueError, and never returns the text as it was, unless a promise to redact holds.
    """
    check_style(style)
    if not isinstance(doc, Doc):
        raise TypeError("redact takes a Doc: call redact(nlp(text)).")
    if (spans := redactions_of(doc)) is None:
        raise ValueError(f"This Doc cannot be redacted, since {NO_PROMISE}")
    return StandIns(style).redacted(doc.text, spans)
