"""Registers redaction with the layers below it. `setup.cfg` lists this module as a plugin."""

from spacy.language import Language

from ..core.promises import PROMISES
from ..core.promises.protocol import Promise
from ..pipeline.sources.redactor import register_redactor
from .promise import Redaction
from .texts.reading import read_words
from .texts.spans import redactions_by_doc
from .texts.word_features import surroundings_of


class WordRedactor:
    """Meets the pipeline's `Redactor` protocol."""

    read_words = staticmethod(read_words)
    redactions = staticmethod(redactions_by_doc)

    @staticmethod
    def holds(promise: Promise | None, nlp: Language) -> bool:
        return isinstance(promise, Redaction) and not promise.changed_since(surroundings_of(nlp))


PROMISES.register(Redaction)
register_redactor(WordRedactor())
