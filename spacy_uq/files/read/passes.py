"""One row from Prodigy's many records of a text, which may each answer another question.

A project often takes a pass over the texts for each label, and may have several annotators in a
pass. The majority settles each question, and the answers to all the questions are then joined.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ..rows import Entity, Row
from .offsets import refuse_overlap

Answer = TypeVar("Answer", bound=Hashable)
TypesBySession = Mapping[str, set[frozenset[str]]]


class Tie(Exception):
    """No answer has a majority."""


def majority(answers: Sequence[Answer]) -> tuple[Answer, int]:
    """Return the answer that more than half gave, and how many they are. Raises `Tie` if none."""
    answer, count = Counter(answers).most_common(1)[0]
    if count <= len(answers) / 2:
        raise Tie
    return answer, count


def _spans(row: Row) -> list[Entity]:
    return row.entities or row.overlapping or []


def _is_partial(row: Row) -> bool:
    return row.gaps == [(0, len(row.text))]


def _types(row: Row) -> frozenset[str]:
    return frozenset(span.label for span in _spans(row))


def types_by_session(rows: Iterable[Row]) -> TypesBySession:
    """Find the entity types that each session marks together, since no record lists its pass's."""
    types = defaultdict(set)
    for row in rows:
        if row.ballot and row.ballot.session and not _is_partial(row):
            types[row.ballot.session].add(_types(row))
    return types


def _labels(rows: Sequence[Row]) -> tuple[list[str], list[str] | None]:
    """Return the true and the false labels. A question is the set of labels that was offered."""
    answers = defaultdict(list)
    for row in rows:
        offered = None if row.denied is None else frozenset([*(row.labels or ()), *row.denied])
        answers[offered].append(frozenset(row.labels or ()))
    true: set[str] = set()
    false: set[str] = set()
    for offered, given in answers.items():
        try:
            chosen, _ = majority(given)
        except Tie:
            if offered is None:
                raise
            continue  # The labels of this question stay unknown.
        true |= chosen
        false |= (offered or chosen) - chosen
    if None in answers:
        return sorted(true - false), None
    if true == false:
        raise Tie
    return sorted(true - false), sorted(false - true)


def _passes(types: Iterable[Collection[str]]) -> list[set[str]]:
    """Join the sets of entity types that have one in common. Each result is one pass's types."""
    passes: list[set[str]] = []
    for some in filter(None, types):
        joined = set(some).union(*(each for each in passes if not each.isdisjoint(some)))
        passes = [*(each for each in passes if each.isdisjoint(some)), joined]
    return passes


def _votes(rows: Sequence[Row], types_of: TypesBySession) -> Counter[Entity]:
    """Return the spans that won their pass, each with its number of votes."""
    votes = Counter(span for row in rows if _is_partial(row) for span in _spans(row))
    # A voter is a session, or a single record if that names no session.
    marked: dict[str | int, set[Entity]] = defaultdict(set)
    used: dict[str | int, set[frozenset[str]]] = {}
    for number, row in enumerate(rows):
        if not _is_partial(row):
            session = row.ballot and row.ballot.session
            marked[session or number].update(_spans(row))
            used[session or number] = types_of[session] if session else {_types(row)}
    for types in _passes(some for each in used.values() for some in each):
        answers = [
            frozenset(span for span in marked[voter] if span.label in types)
            for voter, each in used.items()
            # A session that marks nothing in the whole file says "none" in every pass.
            if any(some & types for some in each) or (isinstance(voter, str) and not any(each))
        ]
        spans, count = majority(answers)
        votes.update(dict.fromkeys(spans, count))
    return votes


def _entities(rows: Sequence[Row], types_of: TypesBySession) -> list[Entity]:
    """Join the spans of all passes. Where two overlap, the one with more votes is kept."""
    votes = _votes(rows, types_of)
    if any(row.overlapping or row.other.get("_view_id") == "spans_manual" for row in rows):
        return sorted(votes)  # These spans are meant to overlap.
    kept: list[Entity] = []
    for span, count in votes.most_common():
        rivals = [
            votes[other] for other in kept if other.start < span.end and span.start < other.end
        ]
        if not rivals:
            kept.append(span)
        elif max(rivals) == count:
            raise Tie
    return sorted(kept)


def merged(rows: Sequence[Row], types_of: TypesBySession) -> Row:
    """Merge the records of one text. Raises `Tie` if its annotators are evenly divided."""
    row = replace(rows[0])
    if labelled := [each for each in rows if each.labels is not None]:
        row.labels, row.denied = _labels(labelled)
    if faulty := [each for each in rows if each.entity_fault and not each.overlapping]:
        return replace(row, entities=None, overlapping=None, entity_fault=faulty[0].entity_fault)
    if marked := [each for each in rows if each.entities is not None or each.overlapping]:
        row.entities, row.overlapping, row.entity_fault = _entities(marked, types_of), None, None
        whole = [each for each in marked if not _is_partial(each)] or marked
        row.gaps = sorted({gap for each in whole for gap in each.gaps or ()}) or None
        refuse_overlap(row)
    return row
