"""Preparing Docs as a component would receive them, by running the components before it."""

from collections.abc import Iterable

from spacy.attrs import NORM, SENT_START
from spacy.language import Language
from spacy.tokens import Doc


def _bare(nlp: Language, doc: Doc) -> Doc:
    """Copy only the tokens and sentences. A recogniser would keep any entities on the Doc."""
    bare = Doc(nlp.vocab, [token.text for token in doc], [bool(token.whitespace_) for token in doc])
    kept = [NORM, SENT_START]  # The tokenizer sets norms, and stock components read them.
    return bare.from_array(kept, doc.to_array(kept))  # type: ignore[arg-type]


def run_before(nlp: Language, name: str, docs: Iterable[Doc]) -> list[Doc]:
    """Run the components before `name`, such as a shared encoder, on copies of the Docs."""
    later = nlp.pipe_names[nlp.pipe_names.index(name) :]
    return list(nlp.pipe((_bare(nlp, doc) for doc in docs), disable=later))
