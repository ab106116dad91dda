"""Switching off the components whose work no redaction uses. They take a quarter of the time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from spacy.language import Language

_GRAMMAR = {"tagger", "morphologizer", "attribute_ruler", "lemmatizer"}
# The parser stays on, because an entity cannot cross the sentence boundaries that it sets.
_READ_NO_GRAMMAR = {"tok2vec", "parser", "senter", "sentencizer", "ner", "uq_confidence"}
_GRAMMAR_FEATURE = re.compile(r"\b(?:POS|TAG|LEMMA|MORPH)\b")


@contextmanager
def without_idle_components(nlp: Language) -> Iterator[None]:
    """Disable the tagger and the lemmatizer, unless a ruler or a user's component may need them."""
    factories = {name: nlp.pipe_factories[name] for name in nlp.pipe_names}
    settings = str(nlp.config["components"])
    is_stock = set(factories.values()) <= _GRAMMAR | _READ_NO_GRAMMAR
    are_idle = is_stock and not _GRAMMAR_FEATURE.search(settings)
    idle = [name for name, factory in factories.items() if are_idle and factory in _GRAMMAR]
    with nlp.select_pipes(disable=idle):
        yield
