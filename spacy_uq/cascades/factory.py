"""The factory of `uq_cascade`. spaCy imports this file in every process, so it must stay light."""

from spacy.language import Language
from spacy.pipeline import Pipe

NAME = "uq_cascade"


@Language.factory(NAME, assigns=["doc._.uq"])
def make_cascade(nlp: Language, name: str) -> Pipe:
    from .component import Cascade

    return Cascade(nlp, name)
