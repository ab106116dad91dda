"""What a pipeline's rulers find, whether or not it reaches `doc.ents`."""

import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from spacy.errors import Errors
from spacy.language import Language
from spacy.pipeline import EntityRuler, SpanRuler
from spacy.tokens import Doc

from ....core.spans import Spans
from ..inner import inner_pipelines_of

_LACKS_ANNOTATION = Errors.E155.split()[0]
_HASHES: WeakKeyDictionary[Any, tuple[Any, int, frozenset[int]]] = WeakKeyDictionary()


def rulers_of(nlp: Language) -> list[Any]:
    """List the rulers that run on this pipeline's Docs, those of any inner pipeline included."""
    pipes: list[Any] = [pipe for _, pipe in nlp.pipeline]
    for _, pipe in nlp.pipeline:
        for inner in inner_pipelines_of(pipe):
            if inner.shares_docs:
                pipes += rulers_of(inner.nlp)
    return [pipe for pipe in pipes if isinstance(pipe, EntityRuler | SpanRuler) and len(pipe)]


def pattern_hashes(ruler: Any) -> frozenset[int]:
    """Hash a ruler's patterns. The result is cached until the ruler grows or is cleared."""
    store = ruler.patterns if isinstance(ruler, SpanRuler) else ruler.phrase_patterns
    known_store, size, hashes = _HASHES.get(ruler, (None, 0, frozenset()))
    if known_store is not store or size != len(ruler):
        written = (json.dumps(each["pattern"], sort_keys=True) for each in ruler.patterns)
        hashes = frozenset(zlib.crc32(pattern.encode()) for pattern in written)
        _HASHES[ruler] = store, len(ruler), hashes
    return hashes


def ruler_groups(nlp: Language) -> list[str]:
    """List the keys in `doc.spans` that rulers write to."""
    return [ruler.key for ruler in rulers_of(nlp) if isinstance(ruler, SpanRuler) and ruler.key]


def matches_of(ruler: Any, doc: Doc) -> Iterator[tuple[int, int, str]]:
    """Yield the character offsets and the label of each match."""
    try:
        matches = ruler.match(doc)
    except ValueError as error:
        if _LACKS_ANNOTATION not in str(error):
            raise
        # This ruler reads annotations that a later component sets. `doc._.redactions` picks up its
        # matches once it has run.
        return
    if isinstance(ruler, SpanRuler):
        yield from ((span.start_char, span.end_char, span.label_) for span in matches)
        return
    for key, start, end in matches:
        label = doc.vocab.strings[key].partition(ruler.ent_id_sep)[0]
        yield doc[start:end].start_char, doc[start:end].end_char, label


def found_by_rules(nlp: Language, docs: Sequence[Doc]) -> Spans:
    """Match the rulers again, since they drop any match that overlaps a model's entity."""
    rulers = rulers_of(nlp)
    return Spans.of(
        (i, *span)
        for i, doc in enumerate(docs if rulers else ())
        for span in sorted({span for ruler in rulers for span in matches_of(ruler, doc)})
    )
