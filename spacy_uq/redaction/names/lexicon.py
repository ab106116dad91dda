"""What can be said of a word by itself: whether it is an ordinary word, or resembles a name."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from thinc.api import to_numpy

from .recurrences import folded


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Statuses, and other words that are written with a capital or are missing from dictionaries.
_NEVER_NAMES = _words(
    "monday tuesday wednesday thursday friday saturday sunday january february march july "
    "september october november december hi hello hey dear thanks regards cheers sincerely re "
    "fwd fw cc ok okay pls plz thx asap fyi lol tel iban faq app online login website email sms "
    "omg lmao wtf im cust callback "
    "mr mrs ms dr prof sir madam team support customer admin system bot "
    "open opened reopened closed new pending solved resolved unresolved done active inactive hold "
    "waiting progress escalated cancelled canceled refunded paid unpaid shipped delivered failed "
    "approved rejected completed draft archived spam low medium normal high urgent critical yes "
    "no true false none null nan unknown unassigned other "
    "offen geschlossen neu erledigt gelost wartend ausstehend bearbeitung storniert bezahlt aktiv "
    "abgeschlossen niedrig mittel hoch dringend ja nein ouvert ouverte ferme fermee clos nouveau "
    "resolu attente cours annule paye actif basse moyenne haute oui non abierto cerrado nuevo "
    "pendiente resuelto cancelado pagado activo baja media alta urgente aperto chiuso nuovo "
    "risolto attesa annullato aberto fechado novo pendente resolvido gesloten nieuw opgelost "
    "otwarte zamkniete"
)
# Given names that a dictionary lists too, and that models therefore miss.
_ALSO_WORDS = _words(
    "amber anna april art autumn basil ben bill billy bob brook carol chuck cliff daisy dawn dean "
    "don drew earl faith fern frank gene ginger grace grant guy harry hazel heather holly hope "
    "hunter iris ivy jack jade jasmine jay jenny jimmy john joy june ken lance lee lily maria "
    "mark martin mason matt max may melody mike miles molly nick norm olive pat pearl penny peter "
    "poppy ray rich rob robin rose ruby ruth sally sandy sue summer ted tom victor violet wade will"
)
# The mean of these names' static vectors is the direction in which other names lie.
_TYPICAL_NAMES = _words(
    "James Mary Robert Linda Michael Sarah David Emma Daniel Laura Carlos Sofia Luis Elena Pierre "
    "Camille Hans Greta Marco Giulia Ivan Olga Omar Fatima Raj Anita Wei Yuki Kwame Amara Lars "
    "Ingrid Johnson Williams Murphy Garcia Rodriguez Schmidt Rossi Dubois Novak Petrov Hassan "
    "Patel Wang Kim Nguyen Suzuki Cohen Andersson"
)
# A word that a dictionary lists needs a higher cosine, if no capital marks it as a name.
_NAME_COSINE, _ORDINARY_WORDS_COSINE = 0.45, 0.6
_ENDINGS = (
    ("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ied", "y"), ("ing", ""),
    ("ing", "e"), ("er", ""), ("est", ""),
)  # fmt: skip
_CACHED_WORDS = 2**16


def _dictionary_of(nlp: Language) -> frozenset[str]:
    """The words that a rule-based lemmatizer knows. spaCy's English pipelines have WordNet's."""
    words: set[str] = set()
    for _, pipe in nlp.components:
        for name in ("lemma_index", "lemma_exc"):
            if (lookups := getattr(pipe, "lookups", None)) and name in lookups:
                words.update(*lookups.get_table(name).values())
    return frozenset(words)


class Lexicon:
    """Uses what a pipeline has of stop words, a dictionary and static vectors.

    With fewer of those, fewer words count as ordinary, and so more are hidden.
    """

    def __init__(self, nlp: Language) -> None:
        self._vocab, self._stop_words = nlp.vocab, nlp.Defaults.stop_words
        self._dictionary = _dictionary_of(nlp)
        self._name_direction = _unit(sum(map(self._vector, sorted(_TYPICAL_NAMES))))
        self.is_ordinary = lru_cache(_CACHED_WORDS)(self._is_ordinary)
        self.resembles_a_name = lru_cache(_CACHED_WORDS)(self._resembles_a_name)

    @property
    def has_dictionary(self) -> bool:
        return bool(self._dictionary)

    def _vector(self, word: str) -> NDArray:
        vectors = self._vocab.vectors
        if vectors.mode == "floret" or self._vocab.has_vector(word):
            return _unit(to_numpy(self._vocab.get_vector(word)))
        return np.zeros(vectors.shape[1])

    def is_never_a_name(self, word: str) -> bool:
        plain = folded(word)
        is_listed = plain in _NEVER_NAMES or word.lower() in self._stop_words
        return is_listed and plain not in _ALSO_WORDS

    def is_also_a_name(self, word: str) -> bool:
        """Whether it is a word such as "rose" or "will"."""
        return folded(word) in _ALSO_WORDS

    def is_foreign(self, word: str) -> bool:
        """In English text, a word with an accent that no dictionary lists is mostly a name."""
        return (
            self._vocab.lang == "en" and not word.isascii() and not self.is_ordinary(folded(word))
        )

    def _is_ordinary(self, word: str) -> bool:
        lower = word.lower()
        stems = (lower[: -len(end)] + put for end, put in _ENDINGS if lower.endswith(end))
        return (
            lower in self._stop_words
            or folded(word) in _NEVER_NAMES
            or not self._dictionary.isdisjoint((lower, *stems))
        )

    def _resembles_a_name(self, word: str) -> bool:
        """By its static vector, with or without its accents. Places resemble names too."""
        if len(word) < 3 or self.is_never_a_name(word):
            return False
        is_plain = word.islower() and self.is_ordinary(word)
        least = _ORDINARY_WORDS_COSINE if is_plain else _NAME_COSINE
        spellings = {word.title(), folded(word).title()}
        return any(self._vector(x) @ self._name_direction > least for x in spellings)


def _unit(vector: NDArray) -> NDArray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
