"""Why a component answered or abstained: its threshold, its rival answers and similar rows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TypedDict

from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model

from ...core.results import DocResult, MultilabelResult, Record, TextResult, read_result
from ...models.few_shot import encodings
from ...models.few_shot.similar_rows import SimilarRow, has_rows, similar_rows
from ..sources.inner import InnerPipeline, inner_pipelines_of
from ..sources.protocol import Source, choose_sources, sources_of
from . import token_table
from .attributes import SCORED_CATS, record_of, records_of, spans_of
from .rivals import LISTED, Rival, ask_for_rivals, rivals_of


class RivalLabel(TypedDict):
    label: str
    score: float | None


class RivalSpan(TypedDict):
    text: str
    start_char: int
    end_char: int
    label: str
    score: float


class ExplainedSpan(TypedDict):
    text: str
    start_char: int
    end_char: int
    label: str
    confidence: float | None
    reason: str | None
    threshold: float | None
    alternatives: list[RivalSpan]


class Explanation(TypedDict):
    reason: str | None
    threshold: float | None
    alternatives: list[RivalLabel]
    similar: list[SimilarRow]
    entities: list[ExplainedSpan]  # For a tagger, these are the tokens that abstain.


def explain(nlp: Language, text: str) -> dict[str, Explanation]:
    """Run the pipeline on `text`, and say why each component answered or abstained.

    Returns, under each component's key in `._.uq`:

    reason: why it abstains, or None.
    threshold: the lowest confidence that it answers at, or None if no precision is promised.
    alternatives: a classifier's runner-up labels.
    similar: for the few-shot classifier, the places of the most similar training rows.
    entities: each entity, with its own reason and threshold, and its rival bounds and labels.
    """
    if not isinstance(text, str):
        raise TypeError(f"explain takes one text, as a string, not a {type(text).__name__}.")
    choose_sources(nlp)  # This refuses a pipeline that has nothing to explain.
    return explanations_of(doc_with_rivals(nlp, text))


def doc_with_rivals(nlp: Language, text: str) -> Doc:
    return scored_with_rivals(nlp, [text])[0]


def scored_with_rivals(nlp: Language, texts: Sequence[str]) -> list[Doc]:
    """Run the pipeline once, and leave on each Doc all that its explanation needs."""
    with encodings.reusing({}):  # Finding the similar rows then costs no second encoding.
        docs = list(nlp.pipe(ask_for_rivals(nlp.make_doc(text)) for text in texts))
        for source in sources_of(nlp).values():
            _note_similar_rows(nlp, source, docs)
    return docs


def _note_similar_rows(nlp: Language, source: Source, docs: Sequence[Doc]) -> None:
    """Note each Doc's most similar training rows. In a cascade, ask the model that answered."""
    name = source.filed_under
    for role, host, part, _ in inner_pipelines_of(source) or [InnerPipeline("", nlp, source, True)]:
        if not (isinstance(model := getattr(part, "model", None), Model) and has_rows(model)):
            continue
        records = ((doc, record_of(doc, name)) for doc in docs if len(doc))
        own = [doc for doc, record in records if record and record.get("stage", "") == role]
        if own:
            as_read = own if host is nlp else [host.make_doc(doc.text) for doc in own]
            for doc, rows in zip(own, similar_rows(model, as_read), strict=True):
                rivals_of(doc, name).similar = rows


def explanations_of(doc: Doc) -> dict[str, Explanation]:
    """Explain any scored Doc. Rival spans and similar rows need `scored_with_rivals`."""
    explanations: dict[str, Explanation] = {}
    for name, record in records_of(doc).items():
        result = read_result(record)
        explanations[name] = {
            "reason": result.reason,
            "threshold": result.threshold,
            "alternatives": _runners_up(doc, name, result),
            "similar": rivals_of(doc, name).similar,
            "entities": [] if isinstance(result, TextResult) else _explained_spans(doc, name),
        }
    return explanations


def _runners_up(doc: Doc, component: str, result: DocResult) -> list[RivalLabel]:
    """List the likeliest labels that were not given. Only a classifier has any."""
    given, scores, are_calibrated = [result.label], rivals_of(doc, component).label_scores, True
    if isinstance(result, MultilabelResult):
        given, scores = [*(result.labels or ())], result.label_scores or {}
    elif not scores and result.label in (cats := doc.user_data.get(SCORED_CATS, {})):
        # A stock component's cats are in the right order, but are not the calibrated scores.
        scores, are_calibrated = cats, abs(cats[result.label] - result.confidence) < 1e-6
    others = sorted((x for x in scores if x not in given), key=lambda label: -scores[label])
    return [{"label": x, "score": scores[x] if are_calibrated else None} for x in others[:LISTED]]


def _scored_spans(doc: Doc, component: str) -> Iterator[tuple[Span, Record]]:
    for span in spans_of(doc):
        if record := record_of(span, component):
            yield span, record
    for token in doc:
        if (record := token_table.read(token, "tag").get(component)) and record["abstain"]:
            yield doc[token.i : token.i + 1], record


def _explained_spans(doc: Doc, component: str) -> list[ExplainedSpan]:
    text, rivals = doc.text, sorted(rivals_of(doc, component).spans)
    starts = [rival.start_char for rival in rivals]
    furthest = list(accumulate((rival.end_char for rival in rivals), max))

    def overlapping(start: int, end: int) -> list[Rival]:
        near = rivals[bisect_left(furthest, start + 1) : bisect_left(starts, end)]
        return sorted((x for x in near if x.end_char > start), key=lambda rival: -rival.score)

    return [
        {
            "text": span.text,
            "start_char": span.start_char,
            "end_char": span.end_char,
            "label": record["label"],
            "confidence": record["confidence"],
            "reason": record.get("reason"),
            "threshold": record.get("threshold"),
            "alternatives": [
                {"text": text[a:b], "start_char": a, "end_char": b, "label": label, "score": score}
                for a, b, label, score in overlapping(span.start_char, span.end_char)[:LISTED]
            ],
        }
        for span, record in _scored_spans(doc, component)
    ]
