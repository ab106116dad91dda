"""What can be said of a word by itself: whether it is an ordinary word, or resembles a name."""

from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from thinc.api import to_numpy

from ...core.word_table import PipelineSurroundings
from .recurrences import folded
from .word_lists import (
    ALSO_WORDS,
    NAME_LIKE_WORDS,
    NEVER_NAMES,
    PROPER_NAMES,
    SURNAME_WORDS,
    TYPICAL_NAMES,
)

# A word that a dictionary lists needs a higher cosine, if no capital marks it as a name.
_NAME_COSINE, _ORDINARY_WORDS_COSINE = 0.45, 0.6
_ENDINGS = (
    ("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""),
    ("ing", "e"), ("er", ""), ("est", ""),
)  # fmt: skip
_CACHED_WORDS = 2**16


def _dictionary_tables(nlp: Language) -> list[Any]:
    """The tables of a rule-based lemmatizer. In spaCy's English pipelines they hold WordNet."""
    return [
        lookups.get_table(name)
        for _, pipe in nlp.components
        for name in ("lemma_index", "lemma_exc")
        if (lookups := getattr(pipe, "lookups", None)) and name in lookups
    ]


def dictionary_size(nlp: Language) -> int:
    """The number of entries in the pipeline's dictionary. It is quick to count at every batch."""
    return sum(len(words) for table in _dictionary_tables(nlp) for words in table.values())


class Lexicon:
    """Judges words by a pipeline's stop words, dictionary and static vectors.

    With fewer of those, fewer words count as ordinary, and so more are hidden.
    """

    def __init__(self, nlp: Language) -> None:
        self._vocab, self._stop_words = nlp.vocab, nlp.Defaults.stop_words
        self._dictionary = frozenset(
            word for table in _dictionary_tables(nlp) for words in table.values() for word in words
        )
        self._name_direction = _unit(np.sum([self._vector(x) for x in sorted(TYPICAL_NAMES)], 0))
        self.is_ordinary = lru_cache(_CACHED_WORDS)(self._is_ordinary)
        self.resembles_a_name = lru_cache(_CACHED_WORDS)(self._resembles_a_name)
        self.hints = lru_cache(_CACHED_WORDS)(self._hints)

    @property
    def has_dictionary(self) -> bool:
        return bool(self._dictionary)

    def _vector(self, word: str) -> NDArray:
        vectors = self._vocab.vectors
        if vectors.size and (vectors.mode == "floret" or self._vocab.has_vector(word)):
            return _unit(to_numpy(self._vocab.get_vector(word)))
        return np.zeros(vectors.shape[1])

    def is_never_a_name(self, word: str) -> bool:
        plain = folded(word)
        is_listed = plain in NEVER_NAMES or word.lower() in self._stop_words
        return is_listed and plain not in ALSO_WORDS

    def is_also_a_name(self, word: str) -> bool:
        """Whether it is a word such as "rose" or "will"."""
        return folded(word) in ALSO_WORDS

    def may_be_a_name(self, word: str) -> bool:
        """Whether it is in no dictionary, or is listed as a word that people are also called."""
        is_listed = any(folded(word) in x for x in (ALSO_WORDS, SURNAME_WORDS, NAME_LIKE_WORDS))
        return is_listed or not self.is_ordinary(word)

    def is_mostly_a_name(self, word: str) -> bool:
        """Whether it is in no dictionary, or is there as the name of a person or a place."""
        is_a_word = len(word) > 2 and word.isalpha() and word.lower() not in self._stop_words
        return is_a_word and (folded(word) in NAME_LIKE_WORDS or not self.is_ordinary(word))

    def is_a_known_name(self, word: str) -> bool:
        return folded(word) in PROPER_NAMES or self.resembles_a_name(word.title())

    def is_foreign(self, word: str) -> bool:
        """Whether it is an unlisted word with an accent, which in English is mostly a name."""
        return (
            self._vocab.lang == "en" and not word.isascii() and not self.is_ordinary(folded(word))
        )

    def _is_ordinary(self, word: str) -> bool:
        return word.lower() not in PROPER_NAMES and self.is_in_dictionary(word)

    def is_in_dictionary(self, word: str) -> bool:
        lower = word.lower()
        stems = (lower[: -len(end)] + put for end, put in _ENDINGS if lower.endswith(end))
        return (
            lower in self._stop_words
            or folded(word) in NEVER_NAMES
            or not self._dictionary.isdisjoint((lower, *stems))
        )

    def _resembles_a_name(self, word: str) -> bool:
        """Whether its static vector is near those of names, as a place's may be too."""
        if len(word) < 3 or self.is_never_a_name(word):
            return False
        is_plain = word.islower() and self.is_ordinary(word)
        least = _ORDINARY_WORDS_COSINE if is_plain else _NAME_COSINE
        return self.name_cosine(word) > least

    def name_cosine(self, word: str) -> float:
        spellings = {word.title(), folded(word).title()}
        return max(float(self._vector(x) @ self._name_direction) for x in spellings)

    def _hints(self, word: str) -> tuple[float, float, float]:
        """Return a word's row of `WordTable.lexical`. Saved redactors rely on its order."""
        has_only_letters = word.replace("-", "").replace("'", "").isalpha()
        return (
            has_only_letters and self.may_be_a_name(word),
            word in self._stop_words and not self.is_also_a_name(word),
            self.name_cosine(word) if has_only_letters else 0,
        )


_LEXICONS: WeakKeyDictionary[Language, tuple[tuple[int, int], Lexicon]] = WeakKeyDictionary()


def lexicon_of(nlp: Language, surroundings: PipelineSurroundings) -> Lexicon:
    """The pipeline's lexicon, which is built again only if its vectors or dictionary change."""
    version = surroundings.vectors, surroundings.dictionary
    if nlp not in _LEXICONS or _LEXICONS[nlp][0] != version:
        _LEXICONS[nlp] = version, Lexicon(nlp)
    return _LEXICONS[nlp][1]


def _unit(vector: NDArray) -> NDArray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
