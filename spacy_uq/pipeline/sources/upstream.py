"""Docs as a component would get them."""

from collections.abc import Iterable

from spacy.attrs import NORM, SENT_START
from spacy.language import Language
from spacy.tokens import Doc


def _bare(nlp: Language, doc: Doc) -> Doc:
    """Tokens and sentences alone: entities already on a Doc would be kept, not predicted."""
    bare = Doc(nlp.vocab, [token.text for token in doc], [bool(token.whitespace_) for token in doc])
    kept = [NORM, SENT_START]  # the tokenizer sets norms, which stock components read
    return bare.from_array(kept, doc.to_array(kept))  # type: ignore[arg-type]


def run_before(nlp: Language, name: str, docs: Iterable[Doc]) -> list[Doc]:
    """Copies of `docs`, through the components before `name`: a listener needs its encoder."""
    later = nlp.pipe_names[nlp.pipe_names.index(name) :]
    return list(nlp.pipe((_bare(nlp, doc) for doc in docs), disable=later))
