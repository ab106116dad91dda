"""Finds a name that was hidden once wherever else it is written, however it is spelt there."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple
from urllib.parse import unquote

from ..patterns.finding import Found, without_overlaps

Search = Callable[[str], list[Found]]

# JSON, HTML and URLs each have a way to write a character as several.
_ESCAPE = re.compile(r"\\u[\da-fA-F]{4}|\\[nrt](?![a-z])|&#?\w{2,8};|(?:%[\da-fA-F]{2})+")
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between words
_ACCENTS = r"\u0300-\u036f\u0900-\u0903\u093a-\u094f\u1100-\u11ff\u3099\u309a\u00ad"
_WORD = re.compile(rf"[{_UNSPACED}][{_ACCENTS}]*|(?:[^\W\d_{_UNSPACED}][{_ACCENTS}]*)+|\d+")
_ASCII_WORD = re.compile(r"[a-zA-Z]+|\d+")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "\u00ad": None})
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_ADDRESS_MARK = re.compile(r"[@_/\\\d]|\w\.\w")
_LONGEST_GAP = 3  # characters between two words of one name
_LONGEST_JOINED = 40  # letters in a word such as "danasmith"


class _Word(NamedTuple):
    start: int
    end: int
    folded: str


@lru_cache(maxsize=4096)
def _folded_slowly(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold().translate(_STROKED))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f").lower()


def folded(word: str) -> str:
    """The word in lower case and without accents, as an e-mail address would spell it."""
    return word.lower() if word.isascii() else _folded_slowly(word)


def _unescaped(escape: str) -> str:
    if escape.startswith("\\"):
        return chr(int(escape[2:], 16)) if escape[1] == "u" else " "
    return html.unescape(escape) if escape.startswith("&") else unquote(escape)


def _decoded(text: str) -> tuple[str, list[int]]:
    """The text with its escapes read, and where each character of that starts in `text`."""
    parts: list[str] = []
    offsets: list[int] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        meaning = _unescaped(escape[0])
        parts += text[done : escape.start()], meaning
        offsets += [*range(done, escape.start()), *(escape.start() for _ in meaning)]
        done = escape.end()
    return "".join([*parts, text[done:]]), [*offsets, *range(done, len(text) + 1)]


def _words(text: str) -> list[_Word]:
    pattern = _ASCII_WORD if text.isascii() else _WORD
    return [_Word(*match.span(), folded(match[0])) for match in pattern.finditer(text)]


def _humps(text: str, word: _Word) -> list[_Word]:
    """The parts of a word such as "DanaSmith" or "DSmith". An ordinary word has none."""
    written = text[word.start : word.end]
    if len(written) < 3 or written[1:].islower() or written.isupper() or written.isdecimal():
        return []
    cuts = [
        index
        for index in range(1, len(written))
        if written[index].isupper()
        and (not written[index - 1].isupper() or written[index + 1 : index + 2].islower())
    ]
    return [
        _Word(word.start + start, word.start + end, folded(written[start:end]))
        for start, end in zip([0, *cuts], [*cuts, len(written)], strict=True)
    ]


class _Names:
    """The names to look for, each as a sequence of folded words."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.labels: dict[tuple[str, ...], str] = {}
        for name, label in names.items():
            spellings = [name]
            if not name.isascii():  # Müller is also written Mueller.
                spellings.append(unicodedata.normalize("NFC", name).lower().translate(_UMLAUTS))
            for spelling in spellings:
                words = tuple(word.folded for word in _words(spelling))
                if len("".join(words)) > 1:
                    self.labels.setdefault(words, label)
                    self.labels.setdefault(("".join(words),), label)
        self._beginnings = {words[:n] for words in self.labels for n in range(1, len(words) + 1)}
        self._label_of_part = {
            word: label for words, label in self.labels.items() for word in words if len(word) > 2
        }
        self._initials = {word[0] for word in self._label_of_part}

    def written_out(self, text: str, words: list[_Word]) -> Iterator[Found]:
        for index, first in enumerate(words):
            read: tuple[str, ...] = (first.folded,)
            last = index
            while read in self._beginnings:
                end = words[last].end
                # "Don" is a name, and "don't" is not.
                if read in self.labels and text[end : end + 2].lower() not in ("'t", "\u2019t"):
                    yield Found(first.start, end, self.labels[read])
                last += 1
                if last == len(words) or words[last].start - end > _LONGEST_GAP:
                    break
                read += (words[last].folded,)

    def run_together(self, text: str, word: _Word) -> str | None:
        """The label of a word such as "smithdana", or "dsmith" in an address or a file name."""
        letters, parts = word.folded, self._label_of_part
        if not 4 < len(letters) <= _LONGEST_JOINED:
            return None
        for initial, rest in ((letters[0], letters[1:]), (letters[-1], letters[:-1])):
            is_known = rest in parts and initial in self._initials
            if is_known and _ADDRESS_MARK.search(text, max(0, word.start - 2), word.end + 2):
                return parts[rest]
        if letters[0] in self._initials:
            for cut in range(3, len(letters) - 2):
                if letters[:cut] in parts and letters[cut:] in parts:
                    return parts[letters[:cut]]
        return None


def _find(text: str, names: _Names) -> Iterator[Found]:
    words = _words(text)
    yield from names.written_out(text, words)
    for word in words:
        if label := names.run_together(text, word):
            yield Found(word.start, word.end, label)
        elif humps := _humps(text, word):
            yield from names.written_out(text, humps)


def find_again(text: str, names: Mapping[str, str]) -> list[Found]:
    """Find each place in `text` where one of `names` is written, in order and with no overlaps.

    `names` maps a name, or a word of one, to its label. Case, accents and the punctuation between
    its words do not matter, so "Dana Müller" is found in dana_muller.pdf and in DanaMueller. A name
    is not found inside an ordinary word: "Ann" leaves "annual" alone.
    """
    return search_for(names)(text)


def search_for(names: Mapping[str, str]) -> Search:
    """Return `find_again` as a function of the text alone, which prepares the names only once."""
    if not names:
        return lambda text: []
    return partial(_find_written_or_escaped, wanted=_Names(names))


def _find_written_or_escaped(text: str, wanted: _Names) -> list[Found]:
    found = list(_find(text, wanted))
    if _ESCAPE.search(text):
        decoded, offsets = _decoded(text)
        found += (Found(offsets[x.start], offsets[x.end], x.label) for x in _find(decoded, wanted))
    return without_overlaps(found)
