"""The scored spans that any component leaves in a span group, or in `doc.ents`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span

from ....core.predictions import Task
from ....core.quoting import quoted
from ....core.spans import Spans
from ....stats import biluo
from ..scores.spans import SpanScores
from ..scores.tags import MISSING
from ..tokens import Tokens, by_token_count
from .custom import CustomReader
from .protocol import group_in

_HOW = 'Put them in span._.score, or for a span group in its attrs["scores"].'


class CustomSpansReader(CustomReader):
    task: Task = "ner"
    # Labels are kept in the order in which they were first seen, so that each keeps its number.
    _met_labels: tuple[str, ...] = ()

    @property
    def labels(self) -> Sequence[str]:
        return list(dict.fromkeys([*self._declared_labels, *self._met_labels]))

    def _spans(self, doc: Doc) -> Iterator[tuple[Span, Any]]:
        """Yield each span with its score. A span that has none, such as a ruler's, gets None."""
        if (key := group_in(self.reads)) is not None and key not in doc.spans:
            raise ValueError(
                f"{self._name} wrote no doc.spans[{key!r}] for {quoted(doc.text)}, which has the "
                f"groups {list(doc.spans)}. It must set that group, to [] if it finds nothing."
            )
        spans: Any = doc.ents if key is None else doc.spans[key]
        if not len(spans):
            return iter(())
        if key is not None and (scores := spans.attrs.get("scores")) is not None:
            if len(scores) != len(spans):
                raise ValueError(
                    f"{self._name} gave {len(scores)} scores for {len(spans)} spans in "
                    f"{quoted(doc.text)}."
                )
            return zip(spans, scores, strict=True)
        if not Span.has_extension("score"):
            raise ValueError(f"{self._name} gives its spans no scores. {_HOW}")
        unset = Span.get_extension("score")[0]
        return ((span, None if span._.score == unset else span._.score) for span in spans)

    def _run_on(self, doc: Doc) -> Mapping[str, float]:
        found = self._spans(self.pipe(doc))
        return {f"{s.start} {s.end} {s.label_}": float(x) for s, x in found if x is not None}

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[SpanScores]:
        return [self._score(Tokens(batch), labels) for batch in by_token_count(docs)]

    def _score(self, tokens: Tokens, labels: tuple[str, ...]) -> SpanScores:
        scored: dict[tuple[int, int, str], float] = {}
        others, taken = [], np.zeros(len(tokens.orth), bool)
        for number, (doc, offset, _) in enumerate(tokens.ranges()):
            for span, value in self._spans(doc):
                if not (len(span) and span.label):
                    raise ValueError(f"{self._name} wrote a span with no label or no tokens.")
                place = offset + span.start, offset + span.end, span.label_
                if value is None:
                    others.append((number, span.start_char, span.end_char, span.label_))
                    taken[place[0] : place[1]] = self.reads == "ents"
                else:  # A span that is listed twice counts as one prediction.
                    score = self._probability(value, quoted(span.text), doc)
                    scored[place] = max(score, scored.get(place, 0))
        self._met_labels = tuple(dict.fromkeys([*self._met_labels, *(x for *_, x in scored)]))
        labels = tuple(dict.fromkeys([*labels, *self._met_labels]))
        rows = np.array([(start, end, labels.index(x)) for start, end, x in scored], int)
        spans, values = biluo.Entities(*rows.reshape(-1, 3).T), np.array(list(scored.values()))
        scores = SpanScores.of(tokens, labels, spans, values, len(values), Spans.of(others))
        scores.tags[taken] = MISSING
        return scores
