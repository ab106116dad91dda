"""A scored Doc as a plain row, which `predict`, Ray and the review files all write."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, TypedDict, cast

from spacy.language import Language
from spacy.tokens import Doc, Span

from ...core.results import DocResult, MultilabelResult, Result, TextResult, read_result
from ..sources.protocol import sources_of
from . import token_table
from .attributes import is_audit, leading_component, records_of, redactions_of, shown, spans_of
from .explaining import Explanation, explanations_of, scored_with_rivals

# The vocabulary keeps this many words. Making every lexeme anew takes as long as the model does.
_KEPT_WORDS = 50_000


class ExportedSpan(TypedDict):
    start_char: int
    end_char: int
    label: str
    confidence: float | None


class ExportedEntity(TypedDict, total=False):
    text: str
    start_char: int
    end_char: int
    label: str
    confidence: float | None
    abstain: bool | None
    stage: str | None  # Present only if the row has a `stage`.


class ExportedTag(TypedDict):
    text: str
    start_char: int
    tag: str
    confidence: float | None
    abstain: bool | None


class ExportedComponent(TypedDict):
    component: str
    label: str | None
    labels: list[str] | None
    uncertainty: float | None
    confidence: float | None
    abstain: bool | None
    reason: str | None
    label_set: list[str] | None
    novelty: float | None


class ExportedRow(TypedDict, total=False):
    """Every key that a row can have. `arrow.py` makes the columns' types from these."""

    text: str
    label: str | None
    labels: list[str] | None
    uncertainty: float | None
    confidence: float | None
    abstain: bool | None
    reason: str | None
    ents: list[ExportedEntity]
    label_set: list[str] | None
    novelty: float | None
    label_scores: dict[str, float] | None
    stage: str | None
    failure: str | None
    candidates: list[ExportedSpan]
    redactions: list[ExportedSpan] | None
    tags: list[ExportedTag]
    audit: bool
    calibration: str | None
    components: list[ExportedComponent]
    explanation: dict[str, Explanation]


def _entity(ent: Span, with_stage: bool) -> ExportedEntity:
    result = Result.from_record(shown(records_of(ent)))
    entity: ExportedEntity = {
        "text": ent.text,
        "start_char": ent.start_char,
        "end_char": ent.end_char,
        "label": ent.label_,
        "confidence": result.confidence,
        "abstain": result.abstain,
    }
    if with_stage:
        entity["stage"] = None if result.answered_by is None else result.answered_by.stage
    return entity


def _tags(doc: Doc) -> list[ExportedTag]:
    records = (shown(token_table.read(token, "tag")) for token in doc)
    return [
        {
            "text": token.text,
            "start_char": token.idx,
            "tag": token.tag_,
            "confidence": record["confidence"],
            "abstain": record["abstain"],
        }
        for token, record in zip(doc, records, strict=True)
    ]


def _component(name: str, result: DocResult) -> ExportedComponent:
    return {
        "component": name,
        "label": None if isinstance(result, MultilabelResult) else result.label,
        "labels": result.labels if isinstance(result, MultilabelResult) else None,
        "uncertainty": result.entropy,
        "confidence": result.confidence,
        "abstain": result.abstain,
        "reason": result.reason,
        "label_set": result.label_set if isinstance(result, TextResult) else None,
        "novelty": result.novelty if isinstance(result, TextResult) else None,
    }


def _row(text: str, doc: Doc, with_tags: bool, component: str | None) -> ExportedRow:
    records = records_of(doc)
    by_name = {name: read_result(record) for name, record in records.items()}
    name = leading_component(records) if component is None else component
    main = DocResult() if name is None else by_name[name]
    main_first = main, *by_name.values()
    answered_by = next((x.answered_by for x in main_first if x.answered_by is not None), None)

    row: ExportedRow = {"text": text}
    if isinstance(main, MultilabelResult):
        row["labels"] = main.labels
    elif isinstance(main, TextResult):
        row["label"] = main.label
    row["uncertainty"] = main.entropy
    row["confidence"] = main.confidence
    row["abstain"], row["reason"] = main.abstain, main.reason
    row["ents"] = [_entity(ent, answered_by is not None) for ent in spans_of(doc)]
    if isinstance(main, TextResult):
        row["label_set"], row["novelty"] = main.label_set, main.novelty
    if isinstance(main, MultilabelResult):
        row["label_scores"] = main.label_scores
    if answered_by is not None:
        row["stage"], row["failure"] = answered_by
    for result in (*by_name.values(), main):  # The main result's candidates win, or else the last.
        if result.candidates is not None:
            row["candidates"] = cast(list[ExportedSpan], result.candidates)
    if any(result.redactions is not None for result in main_first):
        row["redactions"] = cast(list[ExportedSpan] | None, redactions_of(doc))
    if with_tags:
        row["tags"] = _tags(doc)
    if (audit := is_audit(records, main.abstain)) is not None:
        names = (result.audit.calibration for result in main_first if result.audit is not None)
        row["audit"], row["calibration"] = audit, "+".join(dict.fromkeys(names))
    if len(by_name) > 1:
        row["components"] = [_component(*item) for item in by_name.items()]
    return row


def results(
    nlp: Language, texts: Sequence[str], component: str | None = None, explain: bool = False
) -> list[dict[str, Any]]:
    """Run the pipeline, and return an `ExportedRow` for each text.

    `component` is the key in `._.uq` of the result that fills the row's main columns.
    """
    with_tags = any(source.task == "tagger" for source in sources_of(nlp).values())
    # Once the vocabulary holds the common words, new ones are freed again, to save memory.
    with nlp.memory_zone() if len(nlp.vocab) > _KEPT_WORDS else nullcontext():
        docs = scored_with_rivals(nlp, texts) if explain else nlp.pipe(texts)
        rows: list[Any] = []
        for text, doc in zip(texts, docs, strict=True):
            rows.append(row := _row(text, doc, with_tags, component))
            if explain:
                row["explanation"] = explanations_of(doc)
        return rows


def result_keys(nlp: Language, component: str | None = None) -> list[str]:
    """List the keys of this pipeline's rows, which are the same for every text."""
    return list(results(nlp, [""], component)[0])
