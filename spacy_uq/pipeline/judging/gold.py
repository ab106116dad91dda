"""The annotation of reference Docs, as arrays for the judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import ENT_IOB
from spacy.tokens import Doc, Token
from spacy.training import Example

from ...core.judge import Gold, GoldLabels, GoldSpans
from ...core.predictions import Task
from ...core.spans import Spans
from .own_predictions import cats_are_predicted, group_is_predicted, tokens_are_predicted

_Span = tuple[int, int, str]


def _labels(examples: Sequence[Example], *, keep_false: bool) -> GoldLabels:
    rows = [
        (i, name, value)
        for i, example in enumerate(examples)
        for name, value in example.reference.cats.items()
        if value is not None and (value or keep_false)
    ]
    doc, name, value = zip(*rows, strict=True) if rows else ((), (), ())
    gold = GoldLabels(
        doc=np.array(doc, int), name=np.array(name, object), value=np.array(value, float)
    )
    return gold.take(~np.isnan(gold.value))


def _letters(text: str) -> NDArray:
    return np.array([i for i, character in enumerate(text) if not character.isspace()], int)


def _on_predicted_text(example: Example, spans: Iterable[_Span]) -> Iterator[_Span]:
    """Move the spans' offsets to the predicted text, which spaCy allows to differ in spacing."""
    spans = list(spans)
    if not spans or (text := example.predicted.text) == (annotated := example.reference.text):
        yield from spans
        return
    ours, theirs = _letters(text), _letters(annotated)
    if len(ours) != len(theirs):
        raise ValueError(
            f"An example's annotation is for another text: it has {len(theirs):,} characters "
            f"other than spaces, and the pipeline's text has {len(ours):,}."
        )
    for start, end, name in spans:
        first, after = theirs.searchsorted([start, end])
        if first < after:
            yield int(ours[first]), int(ours[after - 1]) + 1, name


def _spans(examples: Sequence[Example], read: Callable[[Doc], Iterable[_Span]]) -> Spans:
    return Spans.of(
        (i, *span)
        for i, example in enumerate(examples)
        for span in _on_predicted_text(example, read(example.reference))
    )


def _runs(doc: Doc, lacks_annotation: Callable[[Token], bool]) -> Iterator[_Span]:
    for lacks, run in groupby(doc, lacks_annotation):
        if lacks:
            tokens = list(run)
            yield tokens[0].idx, tokens[-1].idx + len(tokens[-1]), ""


def _entity_gaps(doc: Doc) -> Iterable[_Span]:
    return () if doc.to_array(ENT_IOB).all() else _runs(doc, lambda token: not token.ent_iob)


def _gold_spans(
    examples: Sequence[Example],
    true: Callable[[Doc], Iterable[_Span]],
    gaps: Callable[[Doc], Iterable[_Span]],
) -> GoldSpans:
    return GoldSpans(**vars(_spans(examples, true)), gaps=_spans(examples, gaps))


def _entities(examples: Sequence[Example]) -> GoldSpans:
    return _gold_spans(
        examples, lambda doc: ((e.start_char, e.end_char, e.label_) for e in doc.ents), _entity_gaps
    )


def _tags(examples: Sequence[Example]) -> GoldSpans:
    return _gold_spans(
        examples,
        lambda doc: ((t.idx, t.idx + len(t), t.tag_) for t in doc if t.tag),
        lambda doc: _runs(doc, lambda token: not token.tag),
    )


class GoldReader(NamedTuple):
    is_annotated: Callable[[Doc], bool]
    read: Callable[[Sequence[Example]], Gold]
    is_predicted: Callable[[Doc], bool]  # Whether the annotation is a model's own prediction.

    def can_judge(self, example: Example) -> bool:
        reference = example.reference
        return bool(len(example.predicted) and len(reference)) and self.is_annotated(reference)


GOLD: dict[Task, GoldReader] = {
    "textcat": GoldReader(
        lambda doc: any(doc.cats.values()), partial(_labels, keep_false=False), cats_are_predicted
    ),
    "textcat_multilabel": GoldReader(
        lambda doc: bool(doc.cats), partial(_labels, keep_false=True), cats_are_predicted
    ),
    "ner": GoldReader(
        lambda doc: doc.has_annotation("ENT_IOB"),
        _entities,
        partial(tokens_are_predicted, kind="entity"),
    ),
    "tagger": GoldReader(
        lambda doc: doc.has_annotation("TAG"), _tags, partial(tokens_are_predicted, kind="tag")
    ),
}


def gold_reader(task: Task, span_group: str | None) -> GoldReader:
    """Choose how to read the truth. A span group is read from `doc.spans`, or else `doc.ents`."""
    if (key := span_group) is None:
        return GOLD[task]

    def true(doc: Doc) -> Iterable[_Span]:
        return sorted({(s.start_char, s.end_char, s.label_) for s in doc.spans.get(key, doc.ents)})

    def gaps(doc: Doc) -> Iterable[_Span]:
        return () if key in doc.spans else _entity_gaps(doc)

    return GoldReader(
        lambda doc: key in doc.spans or GOLD[task].is_annotated(doc),
        partial(_gold_spans, true=true, gaps=gaps),
        partial(group_is_predicted, key=key),
    )


def labels_in(examples: Iterable[Example], task: Task) -> set[str]:
    """Collect the labels that the reference Docs use for this task."""
    docs = (example.reference for example in examples)
    if task == "ner":
        return {ent.label_ for doc in docs for ent in doc.ents}
    if task == "tagger":
        return {token.tag_ for doc in docs for token in doc if token.tag}
    return {label for doc in docs for label in doc.cats}
