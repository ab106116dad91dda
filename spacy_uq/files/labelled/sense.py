"""The check of what was read, in any format: do these rows make sense for the task?

A doubt stops the command only if it rests on a guess, and no sound file looks the same.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.predictions import Task
from ...core.tag_schemes import scheme_of
from ..read.columns import PERSON_OR_ROW, plain_name
from ..read.token_columns import is_running_text
from ..rows import DataError, Origin, Row, log, quoted
from ..spacing import cuts_a_word, is_unspaced

_SAMPLED = 2000
_ID = re.compile(r"([A-Za-z]{0,10}[-_#]?\d+|[\da-f-]{16,}|\S+\.(txt|jpe?g|png|wav|pdf))")
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_NO_COLUMNS = Origin("", False, False, False)


class ReadingDoubt(NamedTuple):
    place: str
    cause: str
    remedy: str
    is_grave: bool = False


@dataclass(frozen=True)
class RowsAsRead:
    rows: Sequence[Row]
    task: Task
    counts: Counter[str]  # How often each label occurs.
    known: Collection[str]  # The model's labels.
    format_is_guessed: bool
    columns_are_guessed: bool

    @property
    def sample(self) -> Sequence[Row]:
        return self.rows[:: len(self.rows) // _SAMPLED + 1]

    @property
    def origin(self) -> Origin:
        return self.rows[0].origin or _NO_COLUMNS

    def doubt(self, cause: str, remedy: str, *, is_grave: object = False) -> ReadingDoubt:
        return ReadingDoubt(self.rows[0].place, cause, remedy, bool(is_grave))


def _classes_are_tags(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    parts = [
        part for label in list(result.counts)[:_SAMPLED] for part in re.split(r"[\s,]+", label)
    ]
    scheme, starts = scheme_of(parts), {part[:2] for part in parts}
    if scheme and scheme.style == "prefixed" and "O" in parts and starts & {"B-", "I-"}:
        is_listed = len(parts) > len(result.counts)
        are_words = not any(" " in row.text.strip() for row in result.sample)
        remedy = (
            "If each row is a token, pass --format token-table. If it has a tag for each word, "
            "pass --format token-lists"
        )
        if result.columns_are_guessed:
            remedy += ". If they are classes, name their column with --label-column"
        yield result.doubt(
            f"its classes, such as {quoted(sorted(result.counts)[:3], 100)}, look like entity tags",
            remedy,
            is_grave=result.columns_are_guessed and (is_listed or are_words or "I-" in starts),
        )


def _texts_are_not_prose(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    texts = [row.text.strip() for row in result.sample]
    words = [text for text in texts if len(text.split(None, 1)) == 1 and not is_unspaced(text)]
    if len(texts) < 4 or len(words) < 0.9 * len(texts):
        return
    examples, origin = quoted(words[:3], 100), result.origin
    if sum(bool(_ID.fullmatch(word)) for word in words) > 0.9 * len(words):
        yield result.doubt(
            f"its texts, such as {examples}, look like ids",
            "Name the column of texts with --text-column",
            is_grave=origin.text_is_guessed and result.columns_are_guessed,
        )
    else:
        yield result.doubt(
            f"its texts, such as {examples}, are single words",
            "If each row is a token of a sentence, pass --format token-table. If not, name the "
            "column of texts with --text-column",
            is_grave=result.columns_are_guessed
            and is_running_text([row.text.strip() for row in result.rows[:_SAMPLED]]),
        )


def _labels_are_ids(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    remedy = "Name the column of labels with --label-column, or the format with --format"
    firsts = {row.origin: row.place for row in reversed(result.rows)}
    for origin, place in firsts.items():
        if origin and PERSON_OR_ROW.fullmatch(plain_name(origin.label_column)):
            cause = f"its labels come from {quoted(origin.label_column)}, a person's or a row's id"
            yield ReadingDoubt(place, cause, remedy, origin.labels_are_guessed)
            return
    labels = [label for label in result.counts if label not in result.known]
    examples = quoted(labels[:3], 100)
    if labels and all(map(_EMAIL.fullmatch, labels)):
        yield result.doubt(f"its labels, such as {examples}, look like people's addresses", remedy)
    elif len(labels) > max(20, 0.9 * len(result.rows)) and result.task == "textcat":
        yield result.doubt(
            f"nearly every row has a label of its own, such as {examples}, as if it were an id",
            remedy,
            is_grave=result.origin.labels_are_guessed
            and all(len(x) > 4 and _ID.fullmatch(x) for x in labels),
        )


def _has_one_class(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    if result.task != "textcat" or len(result.counts) != 1 or len(result.rows) < 2:
        return
    (label,) = result.counts
    # Another column may be the real one, if its values repeat as labels do.
    names = (name for name, value in result.rows[0].other.items() if isinstance(value, str))
    rivals = [
        name
        for name in names
        if 1 < len({str(row.other.get(name)) for row in result.sample}) <= len(result.sample) / 2
        and not PERSON_OR_ROW.fullmatch(plain_name(name))
    ]
    yield result.doubt(
        f"every text has the one class {quoted(label)}",
        "If the labels are in another column, name it with --label-column",
        is_grave=result.origin.labels_are_guessed and rivals and label not in result.known,
    )


def _entities_are_tags(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    if outside := result.counts["O"]:
        place = next(x.place for x in result.rows if any(e.label == "O" for e in x.entities or ()))
        yield ReadingDoubt(
            place,
            "it has entities of the type 'O', which usually marks the words outside any",
            "Remove those spans. If 'O' is a real type, name the format with --format",
            result.format_is_guessed
            and "O" not in result.known
            and outside > 0.7 * result.counts.total() > 3,
        )


def _spans_cut_words(result: RowsAsRead) -> Iterator[ReadingDoubt]:
    """Doubt offsets that often fall inside words.

    Rows that came as tokens cannot have that fault.
    """
    spans = [(row, e) for row in result.sample if row.tokens is None for e in row.entities or ()]
    cut = [(row, span) for row, span in spans if cuts_a_word(row.text, span.start, span.end)]
    if len(cut) >= max(3, len(spans) / 5):
        row, (start, end, _) = cut[0]
        around = row.text[max(0, start - 9) : end + 9]
        yield ReadingDoubt(
            row.place,
            f"{len(cut):,} of {len(spans):,} entities cut through a word, as "
            f"{quoted(row.text[start:end])} does in {quoted(around)}",
            "Offsets count characters from 0, and end just past the entity. Was the text changed "
            "after it was labelled? If they are right, name the format with --format",
            result.format_is_guessed and len(cut) >= max(10, 0.7 * len(spans)),
        )


_OF_CLASSES = (_classes_are_tags, _labels_are_ids, _texts_are_not_prose, _has_one_class)
_CHECKS = {
    "textcat": _OF_CLASSES,
    "textcat_multilabel": _OF_CLASSES,
    "ner": (_entities_are_tags, _spans_cut_words, _texts_are_not_prose),
    "tagger": (_texts_are_not_prose,),
}


def check(result: RowsAsRead) -> None:
    for each in _CHECKS[result.task]:
        for place, cause, remedy, is_grave in each(result):
            message = f"{place}: {cause}. {remedy}."
            if is_grave:
                raise DataError(message)
            log.warning(message)
