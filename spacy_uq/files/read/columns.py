"""Which column holds the text, and which the labels."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Any

from ..rows import DataError, Record, quoted

TEXT_NAMES = (
    "text", "texts", "message", "body", "content", "sentence", "utterance", "description",
    "comment", "review", "tweet", "query", "question", "texte", "texto",
)  # fmt: skip
LABEL_NAMES = (
    "label", "labels", "cats", "category", "categories", "class", "intent", "topic", "tag",
    "tags", "sentiment", "target",
)  # fmt: skip
ENTITY_NAMES = ("spans", "entities", "ents")
# These columns of a review queue hold a model's guesses, which are never labels.
SUGGESTION, SHORTLIST = "suggestion", "shortlist"
# In a review queue, `drawn` is "picked" or "random", and `draw` identifies a random row.
DRAWN, PICKED, RANDOM, DRAW = "drawn", "picked", "random", "draw"
# The labelling page sets `watched` on each of its rows, and `skipped` on any that was passed over.
WATCHED, SKIPPED = "watched", "skipped"
CHOICES = "choices."  # An annotation tool's answer gets a column that starts with this.
BOOKKEEPING = (
    SUGGESTION,
    SHORTLIST,
    DRAWN,
    DRAW,
    "score",
    "row",
    "place",
    "meta",
    "input",
    "answer",
    "options",
    "tokens",
    "predictions",
)
# These columns say who labelled a row, or which row it is. `label_id` may well hold labels.
PERSON_OR_ROW = re.compile(
    r"(annotator|labell?er|rater|coder|reviewer|worker|(annotation )?approver)s?( ?(id|name))?"
    r"|(annotated|labell?ed|created|updated|completed|reviewed) by|lead time|(created|updated) at"
    r"|((user|row|task|annotation|doc(ument)?|sent(ence)?|text) ?)?(id|idx|index|#)|unnamed: 0"
)
_IDENTIFIER = re.compile(r"[!-~]*[\d@/][!-~]*")
YES_OR_NO = {"1": True, "1.0": True, "true": True, "yes": True, "x": True}
YES_OR_NO |= dict.fromkeys(["0", "0.0", "false", "no"], False)


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip(" \ufeff\u200b").casefold()


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def column_named(wanted: str, names: Sequence[str]) -> str | None:
    """Find the column that the user means: by its name, in any case, or by its position from 1."""
    if wanted in names:
        return wanted
    for name in names:
        if plain_name(name) in (plain_name(wanted), plain_name(CHOICES + wanted)):
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    return None


class Columns:
    """What a sample of records shows about its columns."""

    def __init__(self, sample: Sequence[Record]) -> None:
        self._first, self._count = sample[0].place, len(sample)
        self._values: dict[str, list[Any]] = {}
        for record in sample:
            for name, value in record.fields.items():
                values = self._values.setdefault(name, [])
                if value.strip() if type(value) is str else value is not None:
                    values.append(value)

    def _listed(self) -> str:
        return quoted(list(self._values), 300)

    def _called(self, names: Collection[str]) -> list[str]:
        return [name for name in self._values if plain_name(name) in names]

    def _given(self, wanted: str) -> str:
        if (name := column_named(wanted, list(self._values))) is not None:
            return name
        raise DataError(f"{self._first}: no column is named {wanted!r}. It has {self._listed()}.")

    def _ambiguous(self, what: str, names: Sequence[str]) -> DataError:
        return DataError(
            f"{self._first}: the {what} could be in any of the columns {quoted(names, 300)}. "
            f"Pick one with --{what}-column."
        )

    def _wordiness(self, name: str) -> int:
        """Count the letters in a column's distinct texts. Labels repeat, so they score low."""
        texts = {value for value in self._values[name][:1000] if isinstance(value, str)}
        prose = (t for t in texts if not _IDENTIFIER.fullmatch(t) and t[0] not in "[{")
        return sum(sum(map(str.isalpha, text[:1000])) for text in prose)

    def text(self, wanted: Sequence[str], labels: Sequence[str]) -> list[str]:
        if wanted:
            return [self._given(name) for name in wanted]
        taken = [*self._called([*LABEL_NAMES, SUGGESTION, SHORTLIST]), *labels]
        names = self._called(["text"]) or self._called(TEXT_NAMES)
        names = [name for name in names if name not in labels] or [
            name
            for name, values in self._values.items()
            if name not in taken and any(isinstance(value, str) for value in values)
        ]
        scores = {name: self._wordiness(name) for name in names}
        best = max(scores.values(), default=0)
        if len(names) > 1:
            names = [name for name in names if scores[name] > best / 2]
        if not names:
            raise DataError(
                f"{self._first}: none of the columns {self._listed()} holds text. Name it "
                "'text', or pick it with --text-column."
            )
        if len(names) > 1:
            raise self._ambiguous("text", names)
        return names

    def entities(self) -> str | None:
        """Find the column of entities.

        One of that name that holds no lists, as of company names, is not it.
        """
        for name in self._called(ENTITY_NAMES):
            values = self._values[name]
            if not values or any(str(value).lstrip().startswith("[") for value in values):
                return name
        return None

    def holding(self, test: Callable[[Any], bool], taken: Collection[str]) -> list[str]:
        """Return the columns whose first few values, ignoring empty ones, pass the test."""
        found = []
        for name, values in self._values.items():
            some = list(islice((value for value in values if value not in ([], "[]")), 5))
            if name not in taken and some and all(map(test, some)):
                found.append(name)
        return found

    def spilled(self, taken: Collection[str]) -> list[str]:
        """Return the columns that have no heading and that only a few rows fill."""
        spare = (name for name in self._values if name.isdecimal() and name not in taken)
        return [name for name in spare if 0 < len(self._values[name]) < self._count / 4]

    def _distinct(self, name: str) -> set[str]:
        values = self._values[name]
        if set(map(type, values)) == {str}:
            return set(map(str.strip, set(values)))
        lists = (value if isinstance(value, list) else [value] for value in values)
        return {str(item).strip() for items in lists for item in items}

    def labels(
        self,
        wanted: Sequence[str],
        text: Sequence[str],
        known: Collection[str],
        *,
        guess: bool,
        spans: Collection[str] = (),
    ) -> list[str]:
        """Find one column of labels, or a yes-or-no column for each label.

        `known` is a model's labels. Unless `guess` is set, a column must hold some of those or be
        called `label`.
        """
        if wanted:
            return [self._given(name) for name in wanted]
        taken = [*text, *self._called([*ENTITY_NAMES, *BOOKKEEPING])]
        free = [n for n in self._values if n not in taken and not n.startswith("_")]
        filled = [name for name in free if self._values[name]]
        distinct = {name: self._distinct(name) for name in filled}
        flags = [n for n in filled if {value.lower() for value in distinct[n]} <= YES_OR_NO.keys()]
        named = [name for name in filled if plain_name(name) in LABEL_NAMES]
        unlike_ids = [name for name in filled if not PERSON_OR_ROW.fullmatch(plain_name(name))]
        for names in (
            [name for name in filled if name.startswith(CHOICES)],
            [name for name in free if plain_name(name) in ("label", "labels")],
            [n for n in unlike_ids if len(distinct[n].intersection(known)) > len(distinct[n]) / 2],
            [name for name in named if guess or distinct[name].intersection(known)],
        ):
            names = [name for name in names if name in filled] or names[:1]
            if len(names) > 1:
                raise self._ambiguous("label", names)
            if names:
                return names
        if len(set(flags).intersection(known)) > 1:
            return [name for name in flags if name in known]
        if not guess or self.entities():
            return []
        repeating = [n for n in filled if 1 < len(distinct[n]) <= 0.7 * len(self._values[n])]
        repeating = [name for name in repeating if not isinstance(self._values[name][0], dict)]
        repeating = [name for name in repeating if name not in spans]
        if len(flags) > 1 and set(repeating) <= set(flags):
            return flags
        if spans:  # A column of spans is better evidence than a column of ids that merely repeat.
            repeating = [name for name in repeating if name in unlike_ids]
        spilled = self.spilled(())
        repeating = [name for name in repeating if name not in spilled] or repeating
        # A column of people or ids is used only if there is no other. `labelled/sense.py` then
        # objects.
        repeating = [name for name in repeating if name in unlike_ids] or repeating
        if len(repeating) > 1:
            raise self._ambiguous("label", repeating)
        return repeating
