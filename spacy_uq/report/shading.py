"""A Doc as HTML, with its predictions shaded by confidence."""

from collections.abc import Iterable, Iterator
from typing import Any

from markupsafe import Markup, escape
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..core.results import MultilabelResult, Record
from ..pipeline.annotation import token_table
from ..pipeline.annotation.attributes import (
    classifier_results,
    records_of,
    redactions_of,
    shown,
    spans_of,
)
from .wording import percent

# Blue to orange, which colour-blind readers can tell apart.
_SHADES = ((0.95, "#cfe3f7"), (0.8, "#e9eef2"), (0.6, "#fde3b5"), (0.0, "#f9b27c"))
_MARK = Markup(
    '<mark title="{title}" style="background:{shade};color:#14212b;padding:.15em .35em;'
    "border-radius:.3em;border:1px {border};-webkit-box-decoration-break:clone;"
    'box-decoration-break:clone">{text}<small style="font-size:.72em;margin-left:.4em">'
    "<b>{label}</b> {detail}</small></mark>"
)
_DOTTED = Markup('<u title="{}" style="text-decoration-style:dotted">{}</u>')
_BLOCK = Markup(
    '<div dir="auto" style="line-height:2;margin:.5em 0;white-space:pre-wrap;'
    'overflow-wrap:anywhere">{}</div>'
)


class Html(Markup):
    """A string that a notebook shows as HTML."""

    def _repr_html_(self) -> str:
        return str(self)


def _mark(text: str, label: str, record: Record, title: str = "", more: str = "") -> Markup:
    confidence = record.get("confidence")
    shade = "#eee" if confidence is None else next(s for at, s in _SHADES if confidence >= at)
    abstains = bool(record.get("abstain"))
    return _MARK.format(
        title=title,
        shade=shade,
        border="dashed #14212b" if abstains else "solid transparent",
        text=text,
        label=label,
        detail=("" if confidence is None else percent(confidence, 0)) + more,
    )


def _token_record(doc: Doc, i: int, tags: bool) -> Record:
    """Return a token's record from a tagger if `tags`, or else from an entity recogniser."""
    records = token_table.read(doc[i], "tag" if tags else "entity")
    return shown(records) if records else {}


def _stages(record: Record) -> str:
    """Describe a token's draft tag, and its refined tag if it has one."""
    if not record:
        return ""
    refined = f", refined {record['refined']}" if record["refined"] else ""
    return f"draft {record['draft']}{refined}"


def _is_changed(record: Record) -> bool:
    return bool(record) and record["refined"] not in (None, record["draft"])


def _is_unsure(record: Record) -> bool:
    return (record.get("confidence") or 1) < 0.8


def _entity(ent: Span) -> Markup:
    tokens = [_token_record(ent.doc, token.i, False) for token in ent]
    title = "; ".join(f"{t.text}: {_stages(r)}" for t, r in zip(ent, tokens, strict=True) if r)
    drafts = " ".join(record["draft"] for record in tokens if record)
    more = f" refined from {drafts}" if any(map(_is_changed, tokens)) else ""
    return _mark(ent.text, ent.label_, shown(records_of(ent)), title, more)


def _pieces(doc: Doc, start: int, end: int) -> Iterator[str]:
    ents = {ent.start: ent for ent in filter_spans(spans_of(doc))}  # of overlaps, the longest
    i = next((ent.start for ent in ents.values() if ent.start < start < ent.end), start)
    while i < end:
        if i in ents:
            yield _entity(ents[i])
            i = ents[i].end - 1
        elif tag := _token_record(doc, i, True):
            more = f" refined from {tag['draft']}" if _is_changed(tag) else ""
            yield _mark(doc[i].text, doc[i].tag_, tag, _stages(tag), more)
        elif _is_changed(record := _token_record(doc, i, False)) or _is_unsure(record):
            yield _DOTTED.format(_stages(record), doc[i].text)
        else:
            yield doc[i].text
        yield doc[i].whitespace_
        i += 1


def shade(doc: Doc, start: int = 0, end: int | None = None) -> Markup:
    """Render the tokens from `start` to `end`, with an ellipsis wherever the text is cut."""
    start, end = max(start, 0), len(doc) if end is None else min(end, len(doc))
    parts = ["… " if start > 0 else "", *_pieces(doc, start, end), "…" if end < len(doc) else ""]
    return _BLOCK.format(Markup().join(parts))


def legend() -> Markup:
    names = ("95% or more", "80% or more", "60% or more", "under 60%")
    swatch = Markup('<span style="background:{};color:#14212b;padding:.15em .4em">{}</span> ')
    swatches = (swatch.format(s, name) for (_, s), name in zip(_SHADES, names, strict=True))
    return Markup(
        '<p style="font-size:.85em;line-height:2">Confidence: {} A dashed border: it abstains. '
        "A dotted word: nearly an entity, or one in the draft.</p>"
    ).format(Markup().join(swatches))


def _classes(doc: Doc) -> Iterator[Markup]:
    for result in classifier_results(doc):
        if result.label is not None:
            labels = result.labels if isinstance(result, MultilabelResult) else [result.label]
            yield _BLOCK.format(_mark("", ", ".join(labels or ["no label"]), result.to_record()))


def _redactions(doc: Doc) -> Iterator[Markup]:
    """The text again, with what a redactor hides struck through. It is still there to be read."""
    if (spans := redactions_of(doc)) is None:
        return
    text, parts, done = doc.text, [Markup("<b>Redactions:</b> ")], 0
    for span in spans:
        start, end = span["start_char"], span["end_char"]
        struck = Markup("<s>{}</s>").format(text[start:end])
        parts += escape(text[done:start]), _mark(struck, span["label"], span, "hidden")
        done = end
    yield _BLOCK.format(Markup().join([*parts, text[done:]]))


def render(docs: Doc | Iterable[Doc]) -> Html:
    """Scored Docs as HTML that a notebook displays, with predictions shaded by confidence.

    A redactor's Doc is shown a second time, with its redactions struck through.
    """
    listed: list[Any] = [docs] if isinstance(docs, Doc | str) else list(docs)
    if not all(isinstance(doc, Doc) for doc in listed):
        raise TypeError("render takes Docs: call render(nlp(text)).")
    parts = [part for doc in listed for part in (shade(doc), *_redactions(doc), *_classes(doc))]
    return Html(Markup().join([*parts, legend()]))
