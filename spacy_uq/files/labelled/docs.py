"""From a row to an annotated Doc."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise

from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span
from spacy.util import get_lang_class

from ..rows import Row


def _tokenised(nlp: Language, row: Row) -> Doc:
    if row.tokens is not None:
        words, spaces, sent_starts, tags = row.tokens
        return Doc(nlp.vocab, words, spaces, sent_starts=list(sent_starts), tags=tags)
    doc = nlp.make_doc(row.text)
    if all(doc.char_span(start, end) is not None for start, end, _ in row.entities or ()):
        return doc
    # Cut tokens where entities do, so that no entity is lost. Training reports the mismatch.
    edges = sorted({at for entity in row.entities or () for at in entity[:2]})
    words, spaces = [], []
    for token in doc:
        start, end = token.idx, token.idx + len(token)
        cuts = [start, *edges[bisect_left(edges, start + 1) : bisect_left(edges, end)], end]
        words += [row.text[a:b] for a, b in pairwise(cuts)]
        spaces += [False] * (len(cuts) - 2) + [bool(token.whitespace_)]
    return Doc(nlp.vocab, words, spaces)


def reference_doc(nlp: Language, row: Row, labels: Sequence[str] = ()) -> Doc:
    """Make the annotated Doc of a row.

    Any of `labels` that the row lacks is false, unless the row lists its false labels itself.
    """
    doc = _tokenised(nlp, row)
    if row.labels is not None:
        false = labels if row.denied is None else row.denied
        doc.cats = dict.fromkeys(false, 0.0) | dict.fromkeys(row.labels, 1.0)
    if row.entities is not None:
        spans = [doc.char_span(*entity, alignment_mode="expand") for entity in row.entities]
        ents = [span for span in spans if span is not None]
        if row.group is not None:
            doc.spans[row.group] = ents
            return doc
        inside = {i for ent in ents for i in range(ent.start, ent.end)}
        gaps = (doc.char_span(*gap, alignment_mode="expand") or () for gap in row.gaps or ())
        missing = [Span(doc, t.i, t.i + 1) for gap in gaps for t in gap if t.i not in inside]
        doc.set_ents(ents, missing=missing, default="outside")
    return doc


def blank_pipeline(lang: str) -> Language:
    try:
        return get_lang_class(lang)()
    except ImportError as error:
        if "E048" not in str(error):  # The language exists, but needs another package.
            raise
        raise ValueError(f"spaCy has no language {lang!r}. Try a code such as de, or xx.") from None


def to_docbin(docs: Iterable[Doc], *, user_data: bool = False) -> bytes:
    attributes = ["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE"]
    return DocBin(attributes, store_user_data=user_data, docs=docs).to_bytes()
