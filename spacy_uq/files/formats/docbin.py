"""spaCy's own `.spacy` files."""

import zlib
from collections.abc import Iterator
from itertools import groupby

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ...pipeline.annotation.attributes import records_of, scored_groups
from ...pipeline.judging.gold import GOLD, gold_reader
from ..limits import MAX_LOADED_BYTES, too_large
from ..read.annotation import read_flags
from ..read.protocol import Format, ReadContext, Sureness
from ..read.streams import ByteStream
from ..rows import DataError, Entity, GivenTokens, Row, quoted
from ..spacing import as_written


def sureness(source: ByteStream, context: ReadContext) -> Sureness:
    try:
        return Sureness.CERTAIN.when(b"attrs" in zlib.decompressobj().decompress(source.head, 64))
    except zlib.error:
        return Sureness.NO


def _docs(source: ByteStream) -> Iterator[Doc]:
    content = source.whole()
    try:
        unpacked = len(zlib.decompressobj().decompress(content, MAX_LOADED_BYTES + 1))
        if unpacked <= MAX_LOADED_BYTES:
            yield from DocBin().from_bytes(content).get_docs(Vocab())
            return
    except Exception as error:  # zlib, msgpack, numpy and spaCy each raise their own kinds.
        cause = quoted(str(error), 300)
        raise DataError(f"{source.name}: not a whole .spacy file ({cause}).") from None
    raise too_large(source.name)


def _own_predictions(whose: str) -> DataError:
    return DataError(
        f"{whose} annotation is a spacy-uq model's own prediction, which never counts as true. "
        "Use Docs that people have labelled or corrected."
    )


def read(source: ByteStream, context: ReadContext) -> Iterator[Row]:
    context.say(source.name, "a spaCy DocBin")
    annotated = context.annotated
    # This stays True while every Doc holds only one of our models' own predictions.
    predicted = annotated
    number = 0
    for number, doc in enumerate(_docs(source), start=1):
        kinds = [*GOLD.values(), *(gold_reader("ner", key) for key in scored_groups(doc))]
        predicted = (
            predicted
            and all(gold.is_predicted(doc) for gold in kinds if gold.is_annotated(doc))
            and bool(records_of(doc))
        )
        tokens = GivenTokens(
            [token.text for token in doc],
            [bool(token.whitespace_) for token in doc],
            [token.is_sent_start for token in doc],
            [token.tag_ for token in doc] if any(token.tag for token in doc) else None,
        )
        row = Row(f"{source.name}, Doc {number}", tokens.text, tokens=tokens)
        if predicted and doc.cats and any(0 < value < 1 for value in doc.cats.values()):
            raise _own_predictions(f"{source.name}, Doc {number}: the")
        if annotated and doc.cats:
            read_flags(row, doc.cats, blank_is_no=False)
        if annotated and doc.has_annotation("ENT_IOB"):
            row.entities = [Entity(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents]
            runs = (list(run) for known, run in groupby(doc, lambda t: t.ent_iob > 0) if not known)
            row.gaps = [(run[0].idx, run[-1].idx + len(run[-1])) for run in runs]
        if annotated and doc.spans:
            row.groups = {
                key: sorted({Entity(s.start_char, s.end_char, s.label_) for s in spans if len(s)})
                for key, spans in doc.spans.items()
            }
        yield as_written(row) if annotated else row
    if predicted and number:
        raise _own_predictions(f"{source.name}: every Doc's")


FORMAT = Format(("spacy",), ByteStream, sureness, read)
