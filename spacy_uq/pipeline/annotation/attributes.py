"""The `._.` attributes, and where their values live.

Doc and entity values are under spaCy's own extension keys. Token values are in `token_table`.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any
from zlib import crc32

from spacy.tokens import Doc, Span, Token

from ...core.hidden_spans import HiddenSpan, merged, redaction
from ...core.results import Record, Result, TextResult, read_result, result_type
from . import token_table

# Each short attribute, and the key of the record that it shows.
SHORT_NAMES = {"uncertainty": "entropy", "confidence": "confidence", "abstain": "abstain"}
_BLANK = Result().to_record()
# Stored beside the values, to tell whether the Doc still says what was scored.
SCORED_CATS: Any = ("._.", "uq_cats", None, None)
SCORED_TEXT = "uq_text"


def text_check(words: Iterable[str]) -> int:
    """Compute a checksum of an entity's text, which does not depend on how it is tokenised."""
    return crc32("".join("".join(words).split()).encode())


def _key(name: str, owner: Doc | Span) -> Any:
    if isinstance(owner, Doc):
        return "._.", name, None, None
    return "._.", name, owner.start_char, owner.end_char


def _plain(value: Any) -> Any:
    """Copy a value into JSON's types. This undoes `DocBin`, which turns lists into tuples."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def leading_component(records: dict[str, Record]) -> str | None:
    """Name the component that the short attributes show: the last classifier, or else the last."""
    names = list(reversed(records))
    if len(names) < 2:
        return names[0] if names else None
    return next((x for x in names if issubclass(result_type(records[x]), TextResult)), names[0])


def shown(records: dict[str, Record]) -> Record:
    """Return the record behind the short attributes, or a blank one if there are no records."""
    name = leading_component(records)
    return _BLANK if name is None else records[name]


def cats_are_as_scored(doc: Doc) -> bool:
    return doc.user_data.get(SCORED_CATS, {}).items() <= doc.cats.items()


def redactions_of(doc: Doc) -> list[HiddenSpan] | None:
    """List the spans to hide, with any that rules or the user have set.

    Returns None if the Doc is under no promise to redact, or if such a promise was withdrawn.
    """
    records = [record for record in records_of(doc).values() if "redactions" in record]
    if not records or any(record["redactions"] is None for record in records):
        return None
    groups = [key for record in records for key in record.get("ruler_groups", ())]
    by_rule = [span for span in spans_of(doc) if not records_of(span)]
    by_rule += (span for key in groups for span in doc.spans.get(key, ()))
    return merged(
        chain(
            *(record["redactions"] for record in records),
            (redaction(span.start_char, span.end_char, span.label_) for span in by_rule),
            doc.user_data.get(_key("redactions", doc)) or (),
        )
    )


def is_audit(records: dict[str, Record], abstain: bool | None) -> bool | None:
    """Whether a Doc was drawn for audit and does not abstain. None if no component audits."""
    drawn = [record["drawn"] for record in records.values() if "drawn" in record]
    return any(drawn) and not abstain if drawn else None


def _get_doc(name: str, doc: Doc) -> Any:
    if name == "audit" and (records := records_of(doc)):
        return is_audit(records, shown(records)["abstain"])
    # `Doc.from_json` restores only the attributes that were exported. So a Doc may have
    # `redactions` without `uq`, or `uq` without the short attributes.
    if name == "redactions" and records_of(doc):
        return redactions_of(doc)
    if name in ("confidence", "abstain") and not cats_are_as_scored(doc):
        return None  # The cats were changed after they were scored.
    if name in SHORT_NAMES and _key(name, doc) not in doc.user_data:
        return shown(records_of(doc))[SHORT_NAMES[name]]
    return _plain(doc.user_data.get(_key(name, doc), {} if name == "uq" else None))


def _get_span(name: str, span: Span) -> Any:
    data, records = span.doc.user_data, records_of(span)
    if name == "uq":
        return _plain(records)
    if len(records) == len(data.get(_key("uq", span), ())) and _key(name, span) in data:
        return data[_key(name, span)]  # Every stored record still describes this span.
    return shown(records)[SHORT_NAMES[name]]


def _get_token(name: str, token: Token) -> Any:
    records = token_table.read(token)
    if name == "uq":
        return records
    return shown(records)[SHORT_NAMES[name]]


def _set(name: str, owner: Doc | Span, value: Any) -> None:
    """`Doc.from_json` restores values through the setter."""
    owner.doc.user_data[_key(name, owner)] = value


_EXTENSIONS: list[tuple[Any, Any, tuple[str, ...]]] = [
    (Doc, _get_doc, ("uq", *SHORT_NAMES, "candidates", "redactions", "audit")),
    (Span, _get_span, ("uq", *SHORT_NAMES)),
    (Token, _get_token, ("uq", "uncertainty", "confidence")),
]


def register_extensions() -> None:
    """Register the attributes that no other package has. Creating a component does this.

    Call it to read saved Docs in a process that has no pipeline.
    """
    for kind, getter, names in _EXTENSIONS:
        for name in names:
            if not kind.has_extension(name):
                setter = {} if kind is Token else {"setter": partial(_set, name)}
                kind.set_extension(name, getter=partial(getter, name), **setter)


def is_ours(kind: Any, name: str) -> bool:
    """Whether this package, and not another, registered that attribute of Docs or Spans."""
    getter = kind.get_extension(name)[2]
    return getattr(getter, "func", None) in (_get_doc, _get_span)


def component_of(filed_as: str, record: Record) -> str:
    """Name the component of a record. A second label of a span is stored as "name/label"."""
    return filed_as.removesuffix(f"/{record['label']}")


def count_span_records(doc: Doc) -> int:
    data: dict = doc.user_data
    return sum(len(data[key]) for key in entity_keys(data))


def entity_keys(data: dict) -> Iterable[tuple]:
    for key in data:
        if isinstance(key, tuple) and key[:2] == ("._.", "uq") and key[3] is not None:
            yield key


def records_of(owner: Doc | Span) -> dict[str, Record]:
    """Return the stored records by component. They are not copies, so do not change them."""
    stored = owner.doc.user_data.get(_key("uq", owner), {})
    if isinstance(owner, Doc):
        return stored
    # spaCy keys a span's values by its bounds alone. So a record here may describe a span with
    # another label or, after slices of Docs have been joined, a span with another text.
    check = owner.doc.user_data.get(_key(SCORED_TEXT, owner)) if stored else None
    if check is not None and check != text_check(token.text for token in owner):
        return {}
    label = owner.label_
    return {
        component_of(x, record): record for x, record in stored.items() if record["label"] == label
    }


def record_of(owner: Doc | Span, component: str) -> Record | None:
    return records_of(owner).get(component)


def classifier_results(doc: Doc) -> list[TextResult]:
    results = map(read_result, records_of(doc).values())
    return [result for result in results if isinstance(result, TextResult)]


def scored_groups(doc: Doc) -> list[str]:
    """The keys in `doc.spans` whose spans a source has scored."""
    return [record["span_group"] for record in records_of(doc).values() if "span_group" in record]


def spans_of(doc: Doc) -> list[Span]:
    """List the Doc's entities and the spans of each scored group, in order. They may overlap."""
    if not (keys := scored_groups(doc)):
        return list(doc.ents)
    spans = [*doc.ents, *(span for key in keys for span in doc.spans.get(key, ()))]
    by_place = {(span.start, span.end, span.label_): span for span in spans}
    return [by_place[place] for place in sorted(by_place)]
