"""A Presidio NLP engine that passes on our spans and confidences, in place of a constant."""

from collections.abc import Iterator, Mapping

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..pipeline.annotation.attributes import records_of, redactions_of, shown, spans_of
from ..pipeline.sources.protocol import redacts, sources_of
from ..pipeline.sources.validity.rulers import rulers_of
from ..redaction.redacted_text import NO_PROMISE

try:
    from presidio_analyzer.nlp_engine import NerModelConfiguration, NlpArtifacts, SpacyNlpEngine
except ImportError:
    raise ImportError(
        "spacy_uq.integrations.presidio needs presidio-analyzer: install spacy-uq with its "
        "'presidio' extra."
    ) from None

# What spaCy's stock pipelines find beside personal data. Presidio's own engine leaves them out.
_IMPERSONAL = {
    "CARDINAL", "EVENT", "LANGUAGE", "LAW", "MONEY", "ORDINAL", "PERCENT", "PRODUCT", "QUANTITY",
    "WORK_OF_ART",
}  # fmt: skip
_OTHER = "GENERIC_PII"


def _default_configuration() -> NerModelConfiguration:
    """Take Presidio's defaults, and count FAC as a place, as its own configuration files do."""
    mapping = NerModelConfiguration().model_to_presidio_entity_mapping or {}
    return NerModelConfiguration(model_to_presidio_entity_mapping={**mapping, "FAC": "LOCATION"})


def _labels(nlp: Language) -> Iterator[str]:
    for ruler in rulers_of(nlp):
        yield from ruler.labels
    for source in sources_of(nlp).values():
        calibration = source.calibration.current()
        if calibration is not None:
            yield from calibration.summary.get("redacted_labels", ())
        if source.task == "ner":
            labels = set(source.labels)
            yield from labels - _IMPERSONAL if labels >= _IMPERSONAL else labels


class UQNlpEngine(SpacyNlpEngine):
    """Wraps loaded pipelines, or one for its own language.

    A pipeline with a stock `ner` and no scores gets a `uq_confidence` component. Presidio sees
    `doc._.redactions` if the pipeline has a promise to redact, and otherwise `doc.ents`; with
    `use_candidates`, it sees `doc._.candidates`. A span with no confidence, such as a ruler's,
    gets Presidio's default score. A label that Presidio has no name for keeps its own.
    """

    def __init__(
        self,
        pipelines: Language | Mapping[str, Language],
        ner_model_configuration: NerModelConfiguration | None = None,
        *,
        use_candidates: bool = False,
    ) -> None:
        loaded = {str(pipelines.lang): pipelines} if isinstance(pipelines, Language) else pipelines
        models = [
            {"lang_code": code, "model_name": nlp.meta["name"]} for code, nlp in loaded.items()
        ]
        super().__init__(models, ner_model_configuration or _default_configuration())
        for nlp in loaded.values():
            if not any(source.task == "ner" for source in sources_of(nlp).values()):
                nlp.add_pipe("uq_confidence", "uq_confidence_ner", after="ner")
        self._pipelines = dict(loaded)
        self.nlp = self._pipelines  # type: ignore[assignment]
        self.use_candidates = use_candidates
        self.get_supported_entities()

    def load(self) -> None:
        """Do nothing: the pipelines were given already loaded."""

    def _name(self, label: str) -> str:
        return (self.ner_model_configuration.model_to_presidio_entity_mapping or {}).get(
            label, label
        )

    def get_supported_entities(self) -> list[str]:
        """List every label that may be found. Presidio silently drops any that is not listed."""
        own = {self._name(label) for nlp in self._pipelines.values() for label in _labels(nlp)}
        ignored = self.ner_model_configuration.labels_to_ignore or ()
        self._listed = own.difference(ignored).union(super().get_supported_entities(), [_OTHER])
        return sorted(self._listed)

    def _listed_label(self, label: str, language: str) -> str:
        """Replace a label that appeared after Presidio asked for the list, so it is not dropped."""
        name, ignored = self._name(label), self.ner_model_configuration.labels_to_ignore or ()
        left_out = label in _IMPERSONAL and not redacts(self._pipelines[language])
        return label if name in self._listed or {label, name} & {*ignored} or left_out else _OTHER

    def _scored(self, doc: Doc, language: str) -> list[tuple[Span, float | None]]:
        # Read from the records, since another package may own the short attributes.
        if self.use_candidates:
            lists = [r["candidates"] for r in records_of(doc).values() if "candidates" in r]
            if not lists:
                raise ValueError("use_candidates needs a pipeline that is calibrated to a recall.")
            return _as_spans(doc, lists[-1], 0)
        if not redacts(self._pipelines[language]):
            return [(span, shown(records_of(span))["confidence"]) for span in spans_of(doc)]
        if (redactions := redactions_of(doc)) is None:
            raise ValueError(f"This text cannot be analysed, since {NO_PROMISE}")
        # The promise needs the unlikely spans hidden too, so raise them above a `score_threshold`.
        return _as_spans(doc, redactions, self.ner_model_configuration.default_score or 0)

    def _doc_to_nlp_artifact(self, doc: Doc, language: str) -> NlpArtifacts:
        scored, default = self._scored(doc, language), self.ner_model_configuration.default_score
        # Copies, since Presidio renames the labels in place.
        spans = [
            Span(doc, span.start, span.end, self._listed_label(span.label_, language))
            for span, _ in scored
        ]
        scores = [default if score is None else score for _, score in scored]
        spans, scores = self._get_updated_entities(spans, scores)  # type: ignore[arg-type, assignment]
        return NlpArtifacts(
            entities=spans,
            tokens=doc,
            tokens_indices=[token.idx for token in doc],
            # Context words are looked for among the lemmas, which a pipeline may not give.
            lemmas=[token.lemma_ or token.lower_ for token in doc],
            nlp_engine=self,
            language=language,
            scores=scores,  # type: ignore[arg-type]
        )


def _as_spans(doc: Doc, records: list[dict], least: float) -> list[tuple[Span, float | None]]:
    found = []
    for each in records:
        bounds, score = (each["start_char"], each["end_char"]), each["confidence"]
        if span := doc.char_span(*bounds, each["label"], alignment_mode="expand"):
            found.append((span, None if score is None else max(score, least)))
    return found
