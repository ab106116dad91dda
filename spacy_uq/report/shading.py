"""A Doc as HTML, with its predictions shaded by confidence."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from markupsafe import Markup, escape
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..core.results import MultilabelResult, Record, TextResult, read_result
from ..pipeline.annotation import token_table
from ..pipeline.annotation.attributes import (
    records_of,
    redactions_of,
    shown,
    spans_of,
)
from ..pipeline.annotation.explaining import explanations_of, scored_with_rivals
from .hovering import hover_text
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


def _title(record: Record, explanation: Mapping[str, Any], stages: str) -> str:
    return "\n".join(filter(None, (hover_text(record, explanation), stages)))


def _entity(ent: Span, explanation: Mapping[str, Any]) -> Markup:
    tokens = [_token_record(ent.doc, token.i, False) for token in ent]
    stages = "; ".join(f"{t.text}: {_stages(r)}" for t, r in zip(ent, tokens, strict=True) if r)
    drafts = " ".join(record["draft"] for record in tokens if record)
    more = f" refined from {drafts}" if any(map(_is_changed, tokens)) else ""
    own = shown(records_of(ent))
    return _mark(ent.text, ent.label_, own, _title(own, explanation, stages), more)


def _pieces(doc: Doc, start: int, end: int) -> Iterator[str]:
    ents = {ent.start: ent for ent in filter_spans(spans_of(doc))}  # of overlaps, the longest
    i = next((ent.start for ent in ents.values() if ent.start < start < ent.end), start)
    explained: dict[tuple, Mapping[str, Any]] = {
        (span["start_char"], span["end_char"], span["label"]): span
        for explanation in explanations_of(doc).values()
        for span in explanation["entities"]
    }

    def explanation_of(span: Span, label: str) -> Mapping[str, Any]:
        return explained.get((span.start_char, span.end_char, label), {})

    while i < end:
        if i in ents:
            yield _entity(ents[i], explanation_of(ents[i], ents[i].label_))
            i = ents[i].end - 1
        elif tag := _token_record(doc, i, True):
            more = f" refined from {tag['draft']}" if _is_changed(tag) else ""
            title = _title(tag, explanation_of(doc[i : i + 1], doc[i].tag_), _stages(tag))
            yield _mark(doc[i].text, doc[i].tag_, tag, title, more)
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
        '<p style="font-size:.85em;line-height:2">Confidence: {} A dashed border means that the '
        "model abstains. A dotted word is one that it nearly took for an entity. Hover for the "
        "reasons.</p>"
    ).format(Markup().join(swatches))


def _classes(doc: Doc) -> Iterator[Markup]:
    explanations = explanations_of(doc)
    for name, record in records_of(doc).items():
        if isinstance(result := read_result(record), TextResult) and result.label is not None:
            labels = result.labels if isinstance(result, MultilabelResult) else [result.label]
            title = hover_text(record, explanations[name])
            more = f", abstains: {result.reason}" if result.reason else ""
            yield _BLOCK.format(_mark("", ", ".join(labels or ["no label"]), record, title, more))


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


def render(docs: Doc | str | Iterable[Doc | str], nlp: Language | None = None) -> Html:
    """Scored Docs as HTML that a notebook displays, with predictions shaded by confidence.

    Hovering shows a prediction's reason and threshold, and a classifier's runner-up labels. With
    `nlp`, each text or Doc is scored anew, and hovering shows all that `explain` gives.

    A redactor's Doc is shown a second time, with its redactions struck through.
    """
    listed: list[Any] = [docs] if isinstance(docs, Doc | str) else list(docs)
    if nlp is not None:
        listed = scored_with_rivals(nlp, [x.text if isinstance(x, Doc) else x for x in listed])
    if not all(isinstance(doc, Doc) for doc in listed):
        raise TypeError("render takes Docs: call render(nlp(text)), or render(text, nlp).")
    parts = [part for doc in listed for part in (shade(doc), *_redactions(doc), *_classes(doc))]
    return Html(Markup().join([*parts, legend()]))
