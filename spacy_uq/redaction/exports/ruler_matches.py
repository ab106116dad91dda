"""Every match of a pipeline's rulers. A result's entities hold only some of the matches."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from spacy.language import Language

from ...core.hidden_spans import HiddenSpan, redaction
from ...pipeline.sources.validity.rulers import matches_of, rulers_of

_SET_BY_THE_TOKENIZER = re.compile(
    r"ORTH|TEXT|LOWER|LENGTH|SHAPE|PREFIX|SUFFIX|SPACY|OP|IS_(?!SENT)\w+|LIKE_\w+", re.I
)


def _attributes_read_by(ruler: Any) -> Iterator[str]:
    yield str(ruler.phrase_matcher_attr or "ORTH")
    for each in ruler.patterns:
        if not isinstance(each["pattern"], str):
            yield from (str(key) for token in each["pattern"] for key in token)


class RulerMatches:
    """Matches the rulers again. The model runs again too, but only if a pattern needs its work."""

    def __init__(self, nlp: Language) -> None:
        self._nlp, self._rulers = nlp, rulers_of(nlp)
        read = {name for ruler in self._rulers for name in _attributes_read_by(ruler)}
        retokenizes = any(nlp.get_pipe_meta(name).retokenizes for name in nlp.pipe_names)
        self._needs_model = retokenizes or not all(map(_SET_BY_THE_TOKENIZER.fullmatch, read))

    def in_each(self, texts: Sequence[str]) -> list[list[HiddenSpan]]:
        """List the matches in each text. They may overlap."""
        if not self._rulers:
            return [[] for _ in texts]
        nlp = self._nlp
        with nlp.memory_zone():
            docs = nlp.pipe(texts) if self._needs_model else map(nlp.make_doc, texts)
            return [
                [redaction(*match) for ruler in self._rulers for match in matches_of(ruler, doc)]
                for doc in docs
            ]
