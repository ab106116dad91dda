"""Finds everything in a text that looks like a name, for redacting with no promise."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from ..patterns.finding import Found

if TYPE_CHECKING:
    from .lexicon import Lexicon

# A word may hold an apostrophe before a capital, as O'Neil does, and decomposed accents.
WORD = re.compile(r"(?:[^\W\d_][\u0300-\u036f]*|(?<=[^\W\d_])['’](?=[A-Z][^\W\d_]))+")
PERSON_LABELS = frozenset({"PERSON", "PER", "PERS", "PRS", "persName"})
NAME = "NAME"  # of a word that looks like a name, although the model found no entity there
_NUMBER_LABELS = {"CARDINAL", "ORDINAL", "PERCENT", "QUANTITY", "MONEY", "TIME", "LANGUAGE"}
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# A day of the calendar can identify a person, as a date of birth does. "Last week" cannot.
_CALENDAR_DATE = re.compile(rf"\b(?:{_MONTH}\b|(?:19|20)\d\d\b|\d\d?[./-]\d\d?[./-]\d\d)", re.I)
_FULL_DATE = re.compile(
    rf"\b(?:\d\d?(?:st|nd|rd|th)?\s(?:of\s)?{_MONTH}|{_MONTH}\.?\s\d\d?(?:st|nd|rd|th)?),?\s\d{{4}}\b"
    r"|(?<![\d./-])(?:\d\d?([./-])\d\d?\1(?:19|20)\d\d|(?:19|20)\d\d-\d\d-\d\d)(?!\d)",
    re.I,
)
_TITLE = r"mrs?|ms|miss|mx|dr|prof|herr|frau|mme|sra?"
_INTRODUCTION = re.compile(
    rf"\b(?:{_TITLE}|dear|hi|hello|hey|regards|thanks|cheers|sincerely|name is|this is|i am|i'm|"
    r"named|called|wife|husband|son|daughter|colleague|friend|to|with|from|by|for|ask|tell)"
    r"[.,:]?\s{1,3}$",
    re.I,
)
_IS_TITLE = re.compile(_TITLE, re.I)
_OPENS_A_SENTENCE = re.compile(
    r"(?:^|[.!?:\n\"“(\[*>|]|\s-+|(?i:\b(?:hi|hello|team)),)"
    r"[\s\"'“(\[*-]*$"
)
PARTICLES = (
    "d", "de", "da", "di", "du", "del", "della", "dos", "la", "le", "van", "von", "der", "den",
    "bin", "al", "el",
)  # fmt: skip
_INSIDE_A_NAME = re.compile(
    r"[ \u00a0'’_-]|\. ?"
    rf"| (?:(?:{'|'.join(PARTICLES)})[ '’-]){{1,2}}"
)
_IN_A_CODE = re.compile(r"\d[A-Z]|[A-Z]-?\d")
_LOOK_BACK = 16  # characters


def _entities(
    text: str, entities: Iterable[Mapping[str, Any]], lexicon: "Lexicon"
) -> Iterator[Found]:
    for entity in entities:
        start, end, label = entity["start_char"], entity["end_char"], entity["label"]
        is_by_rule, words = entity["confidence"] is None, WORD.findall(text, start, end)
        if label == "DATE" and not is_by_rule:
            if _CALENDAR_DATE.search(text[start:end]):
                yield Found(start, end, label)
        elif (
            is_by_rule
            or label in PERSON_LABELS
            or label not in _NUMBER_LABELS
            and not all(map(lexicon.is_never_a_name, words))
        ):
            yield Found(start, end, label)
    yield from (Found(*date.span(), "DATE") for date in _FULL_DATE.finditer(text))


def _looks_like_a_name(text: str, match: re.Match[str], lexicon: "Lexicon") -> bool:
    word, start = match[0], match.start()
    if len(word) < 2 or lexicon.is_never_a_name(word) or text[match.end() :][:2] in ("'t", "’t"):
        return False
    if lexicon.resembles_a_name(word):
        return True
    if word.isupper() and _IN_A_CODE.search(text, max(0, start - 2), match.end() + 2):
        return False
    before = text[max(0, start - _LOOK_BACK) : start]
    is_unusual = lexicon.may_be_a_name(word)
    if word.islower():
        # With no dictionary, any word after "to" or "with" would count as unusual.
        can_tell = lexicon.has_dictionary or lexicon.is_also_a_name(word)
        if lexicon.is_foreign(word):
            return True
        return is_unusual and can_tell and bool(_INTRODUCTION.search(before))
    # A capital says nothing at the start of a sentence, or in a word that is all capitals.
    return is_unusual or not (word.isupper() or _OPENS_A_SENTENCE.search(before))


def _are_joined(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether two words could be parts of one name."""
    if not _INSIDE_A_NAME.fullmatch(text, first.end(), second.start()):
        return False
    return text[first.end()] != "." or len(first[0]) == 1 or bool(_IS_TITLE.fullmatch(first[0]))


def _continues_a_name(word: str, name: str, lexicon: "Lexicon") -> bool:
    """Whether a word that stands beside a name is a part of it."""
    if word[0].isupper() and (len(word) == 1 or _IS_TITLE.fullmatch(word)):
        return word not in ("I", "A")
    if lexicon.is_never_a_name(word):
        return False
    if word[0].isupper() and not word.isupper():
        return True
    is_unusual = not lexicon.is_ordinary(word) and lexicon.has_dictionary and len(word) > 2
    return word.islower() == name.islower() and (is_unusual or lexicon.resembles_a_name(word))


def guess_names(
    text: str, entities: Iterable[Mapping[str, Any]], lexicon: "Lexicon"
) -> list[Found]:
    """List the model's named entities, the dates, and other words that look like names.

    Each is grown over the words beside it, so that no name is half hidden. They may overlap.
    """
    found = list(_entities(text, entities, lexicon))
    label_at: list[str | None] = [None] * len(text)
    for start, end, label in found:
        label_at[start:end] = [label] * (end - start)
    words = [word for word in WORD.finditer(text) if word[0] not in PARTICLES]
    labels = [
        label_at[word.start()] or (NAME if _looks_like_a_name(text, word, lexicon) else None)
        for word in words
    ]
    neighbours = [(i, i + 1) for i, pair in enumerate(pairwise(words)) if _are_joined(text, *pair)]
    for known, other in (*neighbours, *((j, i) for i, j in reversed(neighbours))):
        can_grow = labels[known] not in (None, "DATE") and labels[other] is None
        if can_grow and _continues_a_name(words[other][0], words[known][0], lexicon):
            labels[other] = labels[known]
    found += (Found(*x.span(), label) for x, label in zip(words, labels, strict=True) if label)
    for i, j in neighbours:
        first, second = labels[i], labels[j]
        if first and second and "DATE" not in (first, second):
            found.append(Found(words[i].start(), words[j].end(), first))
    return found
