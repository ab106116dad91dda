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
from . import token_table

Record = dict[str, Any]

# Each short attribute, and the key of the record that it shows.
_SHORT = {"uncertainty": "entropy", "confidence": "confidence", "abstain": "abstain"}
BLANK: Record = {
    "entropy": None,
    "aleatoric": None,
    "epistemic": None,
    "confidence": None,
    "calibrated": False,
    "abstain": None,
    "label": None,
}


# Stored beside the values, to tell whether the Doc still says what was scored.
_SCORED_CATS: Any = ("._.", "uq_cats", None, None)
_SCORED_TEXT = "uq_text"


def text_check(words: Iterable[str]) -> int:
    """The same for an entity's text however it is cut into tokens."""
    return crc32("".join("".join(words).split()).encode())


def _key(name: str, owner: Doc | Span) -> Any:
    if isinstance(owner, Doc):
        return "._.", name, None, None
    return "._.", name, owner.start_char, owner.end_char


def _plain(value: Any) -> Any:
    """A copy in JSON's types: `DocBin` turns lists into tuples."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def shown(records: dict[str, Record]) -> Record:
    """The record behind the short attributes: the last, except that a classifier's always wins."""
    latest = [*reversed(records.values()), BLANK]
    return next((record for record in latest if "label_set" in record), latest[0])


def cats_are_as_scored(doc: Doc) -> bool:
    return doc.user_data.get(_SCORED_CATS, {}).items() <= doc.cats.items()


def redactions_of(doc: Doc) -> list[HiddenSpan] | None:
    """None unless every promise to redact holds. What rules or the user have set is added."""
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


def is_audit(records: dict[str, Record], leading: Record) -> bool | None:
    """None unless a component audits. `leading` is the record whose `abstain` routes the Doc."""
    drawn = [record["drawn"] for record in records.values() if "drawn" in record]
    return any(drawn) and not leading["abstain"] if drawn else None


def _get_doc(name: str, doc: Doc) -> Any:
    if name == "audit" and (records := records_of(doc)):
        return is_audit(records, shown(records))
    if name == "redactions" and records_of(doc):  # or else JSON may have brought them alone
        return redactions_of(doc)
    if name in ("confidence", "abstain") and not cats_are_as_scored(doc):
        return None  # they say nothing of cats that were set since
    if name in _SHORT and _key(name, doc) not in doc.user_data:  # JSON may have brought `uq` alone
        return shown(records_of(doc))[_SHORT[name]]
    return _plain(doc.user_data.get(_key(name, doc), {} if name == "uq" else None))


def _get_span(name: str, span: Span) -> Any:
    data, records = span.doc.user_data, records_of(span)
    if name == "uq":
        return _plain(records)
    if len(records) == len(data.get(_key("uq", span), ())) and _key(name, span) in data:
        return data[_key(name, span)]  # no record is stale
    return shown(records)[_SHORT[name]]


def _get_token(name: str, token: Token) -> Any:
    records = token_table.read(token)
    if name == "uq":
        return records
    return shown(records)[_SHORT[name]]


def _set(name: str, owner: Doc | Span, value: Any) -> None:
    """`Doc.from_json` restores values through the setter."""
    owner.doc.user_data[_key(name, owner)] = value


_EXTENSIONS: list[tuple[Any, Any, tuple[str, ...]]] = [
    (Doc, _get_doc, ("uq", *_SHORT, "candidates", "redactions", "audit")),
    (Span, _get_span, ("uq", *_SHORT)),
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


def _is_ours(kind: Any, name: str) -> bool:
    getter = kind.get_extension(name)[2]
    return getattr(getter, "func", None) in (_get_doc, _get_span)


class Writer:
    """Files one component's records, for one batch. Other packages' attributes are left alone."""

    def __init__(self, component: str) -> None:
        register_extensions()
        if not (_is_ours(Doc, "uq") and _is_ours(Span, "uq")):
            raise ValueError(
                "Another package has registered ._.uq, where spacy-uq keeps its scores."
            )
        self.component = component
        self._doc_names = [(n, key) for n, key in _SHORT.items() if _is_ours(Doc, n)]
        self._owns_candidates = _is_ours(Doc, "candidates")
        self._span_names = [(n, key) for n, key in _SHORT.items() if _is_ours(Span, n)]

    def _file(self, data: dict, start: int | None, end: int | None, record: Record) -> dict:
        # A new dict, since copies of a Doc may share the old one. The latest record goes last.
        key = ("._.", "uq", start, end)
        records = data[key] = dict(data.get(key, ()))
        records.pop(self.component, None)
        records[self.component] = record
        return records

    def doc(self, doc: Doc, record: Record, cats: dict[str, float] | None = None) -> None:
        """`cats` are those that a classifier's record describes."""
        data: dict = doc.user_data
        records = self._file(data, None, None, record)
        if cats is not None:
            data[_SCORED_CATS] = cats
        elif self._owns_candidates:
            data.pop(_key("candidates", doc), None)
            for other in records.values():
                if "candidates" in other:
                    data[_key("candidates", doc)] = other["candidates"]
        if len(records) > 1:
            record = shown(records)
        for name, key in self._doc_names:
            data["._.", name, None, None] = record[key]

    def entities(self, doc: Doc, found: Iterable[tuple[int, int, int, Record]]) -> None:
        """Each start, end, `text_check` and record, in place of this component's earlier ones."""
        data: dict = doc.user_data
        self._forget_entities(data)
        for start, end, check, record in found:
            place = "._.", _SCORED_TEXT, start, end
            if data.setdefault(place, check) != check:  # what is filed here is another text's
                data[place], data["._.", "uq", start, end] = check, {}
            if self.component in data.get(filed := ("._.", "uq", start, end), ()):
                # In a span group, the same bounds may have a second label.
                data[filed] = {f"{self.component}/{record['label']}": record} | data[filed]
                continue
            self._file(data, start, end, record)
            for name, key in self._span_names:
                data["._.", name, start, end] = record[key]

    def amend(
        self, doc: Doc, changes: Record, start: int | None = None, end: int | None = None
    ) -> None:
        """Add to the record that has just been filed for the Doc, or for those characters."""
        data: dict = doc.user_data
        records = data["._.", "uq", start, end]
        for filed_as, record in records.items():
            if _component(filed_as, record) == self.component:
                record.update(changes)
        if "abstain" in changes:
            for name, key in self._doc_names if start is None else self._span_names:
                data["._.", name, start, end] = shown(records)[key]

    def _forget_entities(self, data: dict) -> None:
        for key in list(_entity_keys(data)):
            if self.component in data[key]:
                others = {k: v for k, v in data[key].items() if _component(k, v) != self.component}
                for name, field in self._span_names:
                    data.pop(("._.", name, *key[2:]), None)
                    if others:
                        data["._.", name, key[2], key[3]] = shown(others)[field]
                data[key] = others
                if not others:
                    del data[key]
                    data.pop(("._.", _SCORED_TEXT, *key[2:]), None)


def _component(filed_as: str, record: Record) -> str:
    return filed_as.removesuffix(f"/{record['label']}")


def count_span_records(doc: Doc) -> int:
    data: dict = doc.user_data
    return sum(len(data[key]) for key in _entity_keys(data))


def _entity_keys(data: dict) -> Iterable[tuple]:
    for key in data:
        if isinstance(key, tuple) and key[:2] == ("._.", "uq") and key[3] is not None:
            yield key


def records_of(owner: Doc | Span) -> dict[str, Record]:
    """The stored records themselves, not copies, by component."""
    stored = owner.doc.user_data.get(_key("uq", owner), {})
    if isinstance(owner, Doc):
        return stored
    # spaCy keys a span's values by its bounds alone, so a record may be another label's or,
    # after slices of Docs are joined, another text's.
    check = owner.doc.user_data.get(_key(_SCORED_TEXT, owner)) if stored else None
    if check is not None and check != text_check(token.text for token in owner):
        return {}
    label = owner.label_
    return {
        _component(x, record): record for x, record in stored.items() if record["label"] == label
    }


def record_of(owner: Doc | Span, component: str) -> Record | None:
    return records_of(owner).get(component)


def scored_groups(doc: Doc) -> list[str]:
    """The keys in `doc.spans` whose spans a source has scored."""
    return [record["span_group"] for record in records_of(doc).values() if "span_group" in record]


def spans_of(doc: Doc) -> list[Span]:
    """Its entities, and the spans of each group that was scored, in order. They may overlap."""
    if not (keys := scored_groups(doc)):
        return list(doc.ents)
    spans = [*doc.ents, *(span for key in keys for span in doc.spans.get(key, ()))]
    by_place = {(span.start, span.end, span.label_): span for span in spans}
    return [by_place[place] for place in sorted(by_place)]
