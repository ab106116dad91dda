"""Reading what a reviewer wrote beside a model's answer: approval of it, or the right answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from ..labels import spelt_plainly
from ..rows import DataError, quoted
from .annotation import SPAN_LABELS, as_text, parsed
from .columns import is_blank

_APPROVAL = re.compile(
    r"(?:ok(?:ay)?|k|y|yes|yep|yeah|correct|right|good|fine|agreed?|accept(?:ed)?|approved?"
    r"|confirm(?:ed)?|lgtm|(?:looks|all|it['’]?s|that['’]?s) (?:ok|good|right|fine|correct)"
    r"|no changes?|as is|ja|richtig|korrekt|stimmt|passt|oui|d['’]accord|s[iíì]|sim|correct[oa]"
    r"|corrett[oa]|correto|да|верно|是|对|正确|はい|[✓✔✅☑👍👌][\ufe0f🏻-🏿]?)"
)
# These do not say what is right. A tick in `corrected` may also mean that the answer was changed.
_NO_ANSWER = re.compile(
    r"n|no|nope|nok|wrong(?: label| answer)?|incorrect|bad|reject(?:ed)?|disagree|nein|non"
    r"|not (?:ok(?:ay)?|right|correct|sure)|unsure|maybe|skip|true|false|x|0|1|[\W_]+"
    r"|same|keep|unchanged|valid|checked|verified|reviewed|done|\+1|n/a|tbd|idk|unclear"
    r"|(?:do not|don['’]?t) know|falsch|faux|incorrect[oa]|não|нет|否|错|いいえ"
)
_OFTEN_MISTYPED = ("okay", "yes", "correct", "confirmed", "approved", "accepted")
_SHORT_FOR = {"y": "yes", "okay": "ok", "k": "ok"}
_MEANT_AS_LABEL = re.compile(r"label:\s*(\S.*)", re.IGNORECASE)
_PUNCTUATION = " .,!\"'“”‘’。"
_SEPARATORS = "|;,"
_CLOSE = 0.8  # In difflib's ratio. One wrong letter in five is still close.
_BY_CHANCE = 5  # So many corrections to a label need no explanation.


class Correction(NamedTuple):
    place: str
    cell: Any  # What the reviewer wrote. It may be blank.
    answer: Any  # The model's label, labels or entities.


def _plain(value: str) -> str:
    return spelt_plainly(value.strip(_PUNCTUATION) or value)


def _words(value: str) -> str:
    return " ".join(value.strip(_PUNCTUATION).casefold().split())


def _approves(value: str) -> bool:
    return bool(_APPROVAL.fullmatch(_words(value).replace("o.k", "ok")))


def _names_in(answer: Any) -> Iterator[str]:
    for part in answer if isinstance(answer := parsed(answer), list) else [answer]:
        name = part.get("label") if isinstance(part, dict) else part
        if isinstance(name, str) and name:
            yield name


class _Labels:
    """The model's labels, however a reviewer spells them."""

    def __init__(self, labels: Collection[str]) -> None:
        self.exact = set(labels)
        self._by_spelling: dict[str, list[str]] = defaultdict(list)
        for label in sorted(labels):
            self._by_spelling[_plain(label)].append(label)
        self.label = cache(self._label)

    def spelt_like(self, value: str) -> list[str]:
        plain = _plain(value)
        return self._by_spelling.get(plain) or self._by_spelling.get(_SHORT_FOR.get(plain, ""), [])

    def _label(self, value: str) -> str:
        """Return the label that `value` names, which may be new.

        Raises ValueError if that is unclear.
        """
        if value in self.exact:
            return value
        if meant := _MEANT_AS_LABEL.fullmatch(value):
            return meant[1]
        if len(alike := self.spelt_like(value)) == 1:
            return alike[0]
        first_word = re.split(r"[\s,;:]", value)[0]
        if alike:
            doubt = f"could be any of the labels {quoted(alike)}"
        elif _NO_ANSWER.fullmatch(_words(value)):
            doubt = "does not say what the right answer is"
        elif close := get_close_matches(_plain(value), self._by_spelling, 1, _CLOSE):
            doubt = f"is close to the label {self._by_spelling[close[0]][0]!r}"
        elif _approves(first_word) or get_close_matches(_plain(value), _OFTEN_MISTYPED, 1, _CLOSE):
            doubt = "could be approval or a new label"
        else:
            return value
        raise ValueError(
            f"{quoted(value)} {doubt}. Write ok to confirm the model's answer, or else the right "
            f"one. For a new label of that name, write {quoted(f'label: {value}')}."
        )

    def in_text(self, cell: str) -> str:
        """Read the label in a cell, or several that are joined, as in "billing|refund"."""
        if not self.spelt_like(cell):
            for separator in _SEPARATORS:
                parts = [part.strip() for part in cell.split(separator) if part.strip()]
                if len(parts) > 1 and (separator == "|" or any(map(self.spelt_like, parts))):
                    return separator.join(map(self.label, parts))
        return self.label(cell)

    def in_item(self, item: Any) -> Any:
        """Read an item of a list, which is a label or an entity that has one."""
        if isinstance(item, str) and item.strip():
            return self.label(item.strip())
        if isinstance(item, list | tuple) and len(item) == 3:
            return [*item[:2], self.in_item(item[2])]
        if isinstance(item, dict):
            return {k: self.in_item(v) if k in SPAN_LABELS else v for k, v in item.items()}
        return item


def _either_error(place: str, cell: str, label: str) -> DataError:
    return DataError(
        f"{place}: {quoted(cell)} could confirm the model's answer, or be the label {label!r}. To "
        f"confirm the answer, repeat it. For the label, write {quoted(f'label: {label}')}."
    )


def _truth(correction: Correction, labels: _Labels) -> Any:
    place, cell, answer = correction
    if isinstance(cell := parsed(cell), list):
        return list(map(labels.in_item, cell))
    if isinstance(cell, dict):
        return cell
    cell = as_text(cell, "the correction", place).strip()
    if cell in labels.exact or not _approves(cell):
        return labels.in_text(cell)
    if is_blank(answer):
        raise ValueError(f"{quoted(cell)} confirms an answer that is missing.")
    if (alike := labels.spelt_like(cell)) and list(_names_in(answer)) != alike:
        raise _either_error(place, cell, alike[0])
    return answer


def _require_meant_as_labels(
    corrections: Sequence[Correction], truths: Sequence[Any], labels: _Labels
) -> None:
    """Refuse a label such as "yes" where reviewers seem to use the word to confirm answers.

    The sign is that it overrules the model far more often than the model gives it, or more often
    than the other answers are confirmed.
    """
    answered = Counter(name for each in corrections for name in _names_in(each.answer))
    for word in sorted(filter(_approves, labels.exact)):
        overruled, confirmed = [], 0
        for (place, cell, answer), truth in zip(corrections, truths, strict=True):
            if (names := list(_names_in(answer))) == [word]:
                continue
            if isinstance(cell, str) and cell.strip() == word:
                overruled.append(place)
            confirmed += truth is not None and list(_names_in(truth)) == names
        if len(overruled) > min(confirmed, _BY_CHANCE + answered[word]):
            raise _either_error(overruled[0], word, word)


def true_answers(corrections: Sequence[Correction], known: Collection[str]) -> list[Any]:
    """Return each row's true label, labels or entities, or None where nothing was written."""
    labels = _Labels({*known, *(name for each in corrections for name in _names_in(each.answer))})
    truths = []
    for each in corrections:
        try:
            truths.append(None if is_blank(each.cell) else _truth(each, labels))
        except DataError:
            raise
        except ValueError as error:
            raise DataError(f"{each.place}: {error}") from None
    _require_meant_as_labels(corrections, truths, labels)
    return truths
