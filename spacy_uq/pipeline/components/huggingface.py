"""`uq_huggingface`: a Hugging Face sequence or token classifier as a component."""

from collections.abc import Iterable, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from thinc.util import get_torch_default_device

from ...core.predictions import Task
from ...models.pretrained.checkpoint import Checkpoint
from ...models.pretrained.classifier import CheckpointClassifier
from ..annotation.answering import annotate_docs
from ..annotation.earlier_entities import surviving_tokens
from ..annotation.tagging import set_entities, set_tags
from ..annotation.writing import Destination
from ..judging.scorers import SCORERS
from ..sources.validity.fingerprint import Fingerprint
from .huggingface_scores import HuggingFaceScorer
from .overwriting import OverwritesEntities
from .saved_parts import Parts
from .untrained import UntrainedSource


class HuggingFace(OverwritesEntities, UntrainedSource):
    """Runs a Hugging Face model on Docs.

    The model is fetched at its first use and not on construction, because a saved pipeline brings
    its own copy and must load with no network.
    """

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: str,
        spans_key: str | None,
        overwrite_ents: bool | None,
    ) -> None:
        if not model:
            raise ValueError(
                f"{name} needs the name or folder of a Hugging Face model, such as "
                'config={"model": "dslim/bert-base-NER"}.'
            )
        super().__init__(nlp, name)
        self.model_name, self.spans_key, self.overwrite_ents = model, spans_key, overwrite_ents
        # Choose the device now, because the first use may be in another thread.
        self._device = get_torch_default_device()
        self._scorer: HuggingFaceScorer | None = None

    def use(self, classifier: CheckpointClassifier) -> None:
        classifier.checkpoint.to(self._device)
        try:
            self._scorer = HuggingFaceScorer(classifier)
        except ValueError as error:
            raise ValueError(f"{self.name} cannot use {self.model_name}: {error}") from None

    def load(self) -> HuggingFaceScorer:
        if self._scorer is None:
            checkpoint = Checkpoint.load(self.model_name, classifier=True, device=self._device)
            self.use(CheckpointClassifier(checkpoint))
        assert self._scorer is not None
        return self._scorer

    @property
    def hide_labels(self) -> bool:
        """Hide the labels until the model is loaded, so that listing them downloads nothing."""
        return self._scorer is None

    @property
    def task(self) -> Task:
        return self.load().task

    @property
    def labels(self) -> Sequence[str]:  # type: ignore[override]
        return self.load().labels

    @property
    def sets_doc_ents(self) -> bool:
        return self.task == "ner"

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.load().checksum(), self.load().settings)

    def predict(self, docs: Iterable[Doc]) -> list[Any]:
        return self.load().score(docs, self)

    def annotate(self, docs: Sequence[Doc]) -> None:
        scores = self.predict(docs)
        for part in scores if self.task in ("ner", "tagger") else ():
            for label in self.labels:
                part.docs[0].vocab.strings.add(label)
            if self.task == "ner":
                set_entities(part, surviving_tokens(part, self.name))
            else:
                set_tags(part)
        where = Destination(self, self.labels, True, self.spans_key)
        annotate_docs(docs, scores, where, self.calibration.current())

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return SCORERS[self.task](examples, component=self.name, labels=self.labels)

    def _cfg(self) -> dict[str, Any]:
        return super()._cfg() | {"model": self.model_name}

    def _parts(self, exclude: Sequence[str]) -> dict[str, bytes]:
        parts = super()._parts(exclude)
        if "model" not in exclude:
            parts["model"] = self.load().classifier.checkpoint.to_bytes()
        return parts

    def _restore(self, parts: Parts) -> None:
        if (saved := parts.cfg().get("model")) != self.model_name:
            raise ValueError(
                f"{self.name} was saved with the weights of {saved}, so its model cannot be set "
                f"to {self.model_name}. Add a new uq_huggingface instead."
            )
        if "model" not in parts.excluded:
            self.use(CheckpointClassifier(parts.load("model", Checkpoint.from_bytes)))
        super()._restore(parts)
