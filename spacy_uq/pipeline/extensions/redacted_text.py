"""`spacy_uq.redact`: a text with its redactions replaced."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from spacy.tokens import Doc

from ..storage.training_texts import normalised
from .attributes import redactions_of
from .redaction_spans import HiddenSpan

Style = Literal["label", "blocks", "numbered"]
Replace = Callable[[str, str], str]  # from a hidden text and its label
NO_PROMISE = (
    "no promise to redact holds: none was made, or the pipeline has changed since. Calibrate it "
    "with redact (--redact)."
)


def _numbered() -> Replace:
    """The same words get the same stand-in, whatever their case."""
    given: dict[str, str] = {}
    counts: Counter[str] = Counter()

    def stand_in(hidden: str, label: str) -> str:
        if (key := normalised(hidden)) not in given:
            counts[label] += 1
            given[key] = f"[{label}_{counts[label]}]"
        return given[key]

    return stand_in


_STYLES: dict[Style, Callable[[], Replace]] = {
    "label": lambda: lambda _, label: f"[{label}]",
    "blocks": lambda: lambda hidden, _: "█" * len(hidden),
    "numbered": _numbered,
}


def check_style(style: str) -> None:
    if style not in _STYLES:
        raise ValueError(f"style must be one of {list(_STYLES)}: got {style!r}.")


def redacted(text: str, spans: Sequence[HiddenSpan], style: Style) -> str:
    parts: list[str] = []
    replace, done = _STYLES[style](), 0
    for span in spans:
        start, end = span["start_char"], span["end_char"]
        parts += text[done:start], replace(text[start:end], span["label"])
        done = end
    return "".join([*parts, text[done:]])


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
    return redacted(doc.text, spans, style)
