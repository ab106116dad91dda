"""Reading a source's scores into the table of words that redaction judges.

A model finds fewer names when accents are decomposed, when HTML tags cling to words, or when
everything is in capitals. So the source reads such a text a second time, in a plainer spelling, and
those words replace the first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from ...core.predictions import Detail
from ...core.rows import joined
from ...core.spans import Spans
from ...core.word_table import WordTable
from ...pipeline.judging.collect import scores_of
from ...pipeline.sources.protocol import Source
from ...pipeline.sources.scores.entities import EntityScores
from ..patterns.finding import find_patterns
from ..patterns.switch import uses_patterns
from .spelling import Spelling, is_caseless, is_plain, respelt
from .word_features import words_of

Placed = TypeVar("Placed", WordTable, Spans)


def read_words(scores: EntityScores, detail: Detail, nlp: Language, source: Source) -> WordTable:
    texts = [doc.text for doc in scores.docs]
    words, lower_case = words_of(scores, nlp), None
    if detail.respelt:
        caseless = [is_caseless(text) for text in texts]
        plainer = {
            number: respelt(text, lower_case=caseless[number])
            for number, text in enumerate(texts)
            if not is_plain(text, lower_case=caseless[number])
        }
        # A ruler's pattern may match only the text as it was written, so those matches stay.
        words = _read_again(words, plainer, nlp, source, also_hidden=words.rules)
        words = replace(words, caseless=np.array(caseless)[words.doc])
        if detail.recased:
            cased = np.flatnonzero(~np.array(caseless)).tolist()
            lowered = {number: respelt(texts[number], lower_case=True) for number in cased}
            lower_case = _read_again(words, lowered, nlp, source, also_hidden=Spans.of([]))
    patterns = Spans.of(
        (number, *found)
        for number, text in enumerate(texts if uses_patterns(nlp) else ())
        for found in find_patterns(text)
    )
    if lower_case is not None:
        lower_case = replace(lower_case, patterns=patterns)
    return replace(words, patterns=patterns, lower_case=lower_case)


def _read_again(
    words: WordTable,
    spellings: Mapping[int, Spelling],
    nlp: Language,
    source: Source,
    also_hidden: Spans,
) -> WordTable:
    """Replace the rows of the Docs in `spellings` with what the source makes of those spellings."""
    if not spellings:
        return words
    copies: list[Doc] = [nlp.make_doc(spelling.text) for spelling in spellings.values()]
    numbers, parts = list(spellings), []
    for scores in scores_of(nlp, source, copies):
        assert isinstance(scores, EntityScores)
        own_numbers, numbers = numbers[: len(scores.docs)], numbers[len(scores.docs) :]
        part = words_of(scores, nlp)
        part = replace(part, rules=_in_order([part.rules, scores.unchecked()]))
        parts.append(_each_table(part, _moved_back, own_numbers, spellings))
    parts.append(_each_table(words, _without_docs, list(spellings)))
    together = joined(parts, [0] * len(parts))
    return replace(
        together.take(np.argsort(together.doc, kind="stable")),
        entities=_in_order([together.entities]),
        rules=_in_order([together.rules, also_hidden]),
    )


def _each_table(words: WordTable, change: Any, *arguments: Any) -> WordTable:
    inner = {name: change(getattr(words, name), *arguments) for name in ("entities", "rules")}
    return replace(change(words, *arguments), **inner)


def _without_docs(table: Placed, numbers: Sequence[int]) -> Placed:
    return table.take(~np.isin(table.doc, numbers))


def _moved_back(table: Placed, numbers: Sequence[int], spellings: Mapping[int, Spelling]) -> Placed:
    """Give the rows of some copies their original Docs' numbers and offsets."""
    own: list[Spelling] = [spellings[number] for number in numbers]
    offset = np.cumsum([0, *(len(spelling.text) for spelling in own)])[table.doc]
    return replace(
        table,
        doc=np.array(numbers)[table.doc],
        start=np.concatenate([spelling.starts for spelling in own])[offset + table.start],
        end=np.concatenate([spelling.ends for spelling in own])[offset + table.end - 1],
    )


def _in_order(parts: Sequence[Spans]) -> Spans:
    spans = joined(parts, [0] * len(parts))
    return spans.take(np.lexsort((spans.start, spans.doc)))
