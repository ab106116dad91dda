"""A review queue's rows, in forms that annotation tools import and that our readers read back.

A suggestion is never written where a label belongs, so that nobody trains on it unseen.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...core.predictions import Task
from ..read.column_roles import SUGGESTED_BY
from ..read.columns import DRAW, DRAWN, PICKED, RANDOM, SHORTLIST, SUGGESTION
from ..read.named_entities import marks_of_names
from ..read.served import has_audits
from ..rows import DataError, Row

_Span = tuple[int, int, str]


def _spans(text: str, entities: Iterable[_Span]) -> list[dict[str, Any]]:
    return [
        {"start": start, "end": end, "label": label, "text": text[start:end]}
        for start, end, label in entities
    ]


class Item(NamedTuple):
    row: Row
    score: float  # A higher score is more worth a look.
    suggestion: Any  # A label, a list of labels or tags, or a list of spans.
    shortlist: Sequence[str] = ()  # The likeliest labels, the best first.
    draw: str = ""  # Identifies a row that was drawn at random.
    words: Sequence[str] = ()  # The tokens that a tagger's suggestion is for.

    @classmethod
    def of_entities(cls, row: Row, score: float, entities: Iterable[_Span]) -> "Item":
        return cls(row, score, _spans(row.text, entities))

    @classmethod
    def of_result(cls, row: Row, score: float, result: Mapping[str, Any], task: Task) -> "Item":
        """Make an item whose suggestion is the answer in a result of `predict`."""
        if task == "ner":
            ents = [(e["start_char"], e["end_char"], e["label"]) for e in result["ents"]]
            return cls.of_entities(row, score, ents)
        if task == "tagger":
            tokens = [token for token in result["tags"] if not token["text"].isspace()]
            words = [token["text"] for token in tokens]
            return cls(row, score, [token["tag"] for token in tokens], words=words)
        return cls(row, score, result.get("labels", result.get("label")))


def _given(row: Row, task: Task) -> dict[str, Any]:
    """Return the row's own annotation, or an empty place for it."""
    if task == "ner":
        return {"spans": None if row.entities is None else _spans(row.text, row.entities)}
    if task == "textcat":
        return {"label": row.labels[0] if row.labels else None}
    return {"label": row.labels or None} if task == "textcat_multilabel" else {}


def _by_name(row: Row, spans: list[dict[str, Any]]) -> Any:
    """Give entities by their words, as in {"LOC": ["Bern"]}, which a person can correct in a cell.

    A name stands for all its mentions. Where that would mean other entities, the offsets stay.
    """
    names = list(dict.fromkeys((span["text"], span["label"]) for span in spans))
    try:
        marked = sorted(mark[:3] for mark in marks_of_names(names, row.text, row.place))
    except DataError:
        return spans
    if not spans or marked != [(span["start"], span["end"], span["label"]) for span in spans]:
        return spans
    return {label: [name for name, own in names if own == label] for _, label in names}


def _in_words(suggestion: Any) -> str:
    if isinstance(suggestion, str):
        return suggestion
    return ", ".join(
        f"{part['text']} ({part['label']})" if isinstance(part, dict) else part
        for part in suggestion
    )


def _label_studio_results(suggestion: Any, task: Task) -> list[dict[str, Any]]:
    """Write a suggestion for Label Studio, with the names that its templates and our manual use."""
    if task == "tagger":
        return []
    if task == "ner":
        kind = "labels"
        values = [
            {k: s[k] for k in ("start", "end", "text")} | {kind: [s["label"]]} for s in suggestion
        ]
    else:
        kind = "choices"
        choices = [suggestion] if task == "textcat" else suggestion
        values = [{kind: choices}]
    return [{"from_name": "label", "to_name": "text", "type": kind, "value": v} for v in values]


def review_records(items: Sequence[Item], task: Task, form: str) -> Iterator[dict[str, Any]]:
    for row, score, suggestion, shortlist, draw, words in items:
        given: dict[str, Any] = {"words": list(words), "tags": []} if words else _given(row, task)
        about: dict[str, Any] = {SUGGESTION: suggestion}
        if shortlist:
            about[SHORTLIST] = list(shortlist)
        about |= {"score": score, "place": row.place}
        if not has_audits([row]):
            about |= {DRAWN: RANDOM if draw else PICKED, DRAW: draw}
        if form in ("csv", "tsv", "xlsx"):
            if shortlist:
                about[SHORTLIST] = " | ".join(shortlist)
            if task == "textcat_multilabel":
                given["label"], about[SUGGESTION] = "|".join(row.labels or ()), "|".join(suggestion)
            if task == "ner" and row.entities is None and not has_audits([row]):
                about[SUGGESTION] = _by_name(row, suggestion)
            yield {"text": row.text, **given, **about, "input": row.other}
            continue
        meta = about | {SUGGESTION: _in_words(suggestion)}  # Prodigy shows `meta` to the reviewer.
        if shortlist:
            meta[SHORTLIST] = " | ".join(shortlist)
        if own := given.get("spans") or given.get("label"):
            meta["labelled"] = _in_words(own)
        if task == "ner" and row.entities is None:
            given["spans"] = [span | {"source": SUGGESTED_BY} for span in suggestion] or None
        given = {key: value for key, value in given.items() if value is not None}
        record = {"text": row.text, **given, **about, "meta": meta, "input": row.other}
        if form == "json":
            results = _label_studio_results(suggestion, task)
            record["data"] = {"text": row.text, **meta, "input": row.other}
            record["predictions"] = [{"model_version": SUGGESTED_BY, "result": results}]
        yield record
