"""A Presidio NLP engine that passes on each entity's confidence, in place of a constant."""

from collections.abc import Mapping

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..pipeline.extensions.attributes import records_of, shown, spans_of
from ..pipeline.sources.protocol import sources_of

try:
    from presidio_analyzer.nlp_engine import NerModelConfiguration, SpacyNlpEngine
except ImportError:
    raise ImportError(
        "spacy_uq.integrations.presidio needs presidio-analyzer: install spacy-uq with its "
        "'presidio' extra."
    ) from None


class UQNlpEngine(SpacyNlpEngine):
    """Wraps loaded pipelines, or one for its own language.

    A pipeline with a stock `ner` and no scores gets a `uq_confidence` component. With
    `use_candidates`, Presidio sees `doc._.candidates`, near misses and all, in place of
    `doc.ents`. An entity with no confidence, such as a ruler's, gets Presidio's default score.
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
        super().__init__(models, ner_model_configuration)
        for nlp in loaded.values():
            if not any(source.task == "ner" for source in sources_of(nlp).values()):
                nlp.add_pipe("uq_confidence", "uq_confidence_ner", after="ner")
        self.nlp = dict(loaded)  # type: ignore[assignment]
        self.use_candidates = use_candidates

    def load(self) -> None:
        """The pipelines came loaded."""

    def _scored(self, doc: Doc) -> list[tuple[Span, float | None]]:
        # Read from the records, since another package may own the short attributes.
        if not self.use_candidates:
            return [(span, shown(records_of(span))["confidence"]) for span in spans_of(doc)]
        lists = [record["candidates"] for record in doc._.uq.values() if "candidates" in record]
        if not lists:
            raise ValueError("use_candidates needs a pipeline that is calibrated to a recall.")
        spans = (
            doc.char_span(c["start_char"], c["end_char"], c["label"], alignment_mode="expand")
            for c in lists[-1]
        )
        return [(span, c["confidence"]) for span, c in zip(spans, lists[-1], strict=True) if span]

    def _get_entities(self, doc: Doc) -> list[Span]:
        return [span for span, _ in self._scored(doc)]

    def _get_scores_for_entities(self, doc: Doc) -> list[float]:
        default = self.ner_model_configuration.default_score
        return [default if score is None else score for _, score in self._scored(doc)]  # type: ignore[misc]
