"""The scores of a Hugging Face classifier, for Docs and their own tokens."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from spacy.strings import get_string_id
from spacy.tokens import Doc

from ...core.predictions import FineTunedPredictions, Task
from ...core.tag_schemes import in_usual_scheme
from ...models.pretrained.classifier import CheckpointClassifier
from ...models.pretrained.words import WordScores, joined, on_words, whole_word_starts
from ...stats.entropy import measure
from ...stats.iob import TaggerLabels, across_hyphens, as_biluo
from ..annotation.earlier_entities import Recogniser
from ..annotation.tagging import decode_entities, decode_tags
from ..sources.scores.entities import EntityScores
from ..sources.scores.tags import MISSING, TokenScores
from ..sources.scores.texts import TextScores
from ..sources.tokens import Tokens, by_token_count


def _inner_hyphens(tokens: Tokens) -> NDArray:
    """Find the positions of the hyphens that have no space on either side."""
    # A token "touches" if the next token starts where it ends.
    touches = np.append(tokens.start_char[1:] == tokens.end_char[:-1], False)
    return np.flatnonzero((tokens.orth == get_string_id("-")) & touches & np.roll(touches, 1))


class HuggingFaceScorer:
    """Works out the model's task from its head and labels, and turns its outputs into scores."""

    task: Task

    def __init__(self, classifier: CheckpointClassifier) -> None:
        self.classifier, checkpoint = classifier, classifier.checkpoint
        self.labels = tuple(checkpoint.labels)
        if checkpoint.model.config.problem_type == "regression":
            raise ValueError("it predicts a number, and not a label.")
        if len(set(self.labels)) < len(self.labels):
            raise ValueError(f"its id2label has a name twice: {list(self.labels)}.")
        self._scheme = None
        # A calibration that was fitted under another reading of the model lacks these settings.
        self.settings: dict[str, str] = {}
        if checkpoint.head == "token":
            self._scheme = TaggerLabels.of(tags := in_usual_scheme(self.labels))
            if tuple(tags) != self.labels:
                self.settings["the reading of its tags"] = "as entities"
            if classifier.word_marks:
                self.settings["the piece that tags a word"] = "its first"
        if checkpoint.model.config.model_type.startswith(("big_bird", "bigbird")):
            self.settings["its attention"] = "full"
        if checkpoint.head == "sequence":
            self.task = "textcat_multilabel" if classifier.multilabel else "textcat"
        elif self._scheme is None:
            self.task = "tagger"
        else:
            self.task, self.labels = "ner", tuple(self._scheme.types)
        self._checksum: tuple[list[int], int] = [], 0

    def checksum(self) -> int:
        """Checksum the weights, reading them again only when torch has counted a change."""
        checkpoint = self.classifier.checkpoint
        versions = [parameter._version for parameter in checkpoint.model.parameters()]
        if versions != self._checksum[0]:
            self._checksum = versions, int(checkpoint.fingerprint(), 16)
        return self._checksum[1]

    def score(
        self, docs: Iterable[Doc], component: Recogniser
    ) -> list[TextScores] | list[TokenScores]:
        batches = by_token_count(docs, len(self.labels))
        if self.classifier.checkpoint.head == "sequence":
            return [self._texts(batch) for batch in batches]
        read = self._tags if self._scheme is None else self._entities
        return [read(Tokens(batch), component) for batch in batches]

    def _texts(self, docs: list[Doc]) -> TextScores:
        probs, features = self.classifier.classify([doc.text for doc in docs])
        measures = measure(probs[:, None], exclusive=(exclusive := self.task == "textcat"))
        return TextScores(docs, self.labels, exclusive, measures, features, FineTunedPredictions)

    def _words(self, tokens: Tokens) -> WordScores:
        """Run the model, and move its probabilities from word pieces onto the Docs' tokens.

        Where a Doc has sentences, each is read alone, because that is how such models are trained.
        """
        whole = [doc.text for doc in tokens.docs]
        texts, places = [], []
        for first, after in pairwise([*np.flatnonzero(tokens.breaks).tolist(), len(tokens.breaks)]):
            start, end = tokens.start_char[first:after], tokens.end_char[first:after]
            texts.append(whole[tokens.doc[first]][start[0] : end[-1]])
            start, end = start - start[0], end - start[0]
            # An entity tag belongs to a whole word. Other tags may differ between a word's tokens,
            # as in "do" and "n't".
            if self._scheme is not None:
                start = whole_word_starts(texts[-1], start, end)
            places.append((start, end, tokens.is_space[first:after]))
        pairs = zip(self.classifier.pieces(texts), places, strict=True)
        return joined([on_words(pieces, *place) for pieces, place in pairs])

    def _entities(self, tokens: Tokens, component: Recogniser) -> TokenScores:
        assert self._scheme is not None
        probs, shared, skipped = self._words(tokens)
        letters = across_hyphens(self._scheme.letters(probs), _inner_hyphens(tokens))
        probs = as_biluo(letters, tokens.breaks, shared, skipped)
        scores = EntityScores.unrefined(tokens, self.labels, probs)
        scores.tags = decode_entities(scores, component)
        return scores

    def _tags(self, tokens: Tokens, component: Recogniser) -> TokenScores:
        probs, _, skipped = self._words(tokens)
        # Make skipped tokens certain, so that they add no entropy.
        probs[skipped] = np.arange(len(self.labels)) == 0
        scores = TokenScores.unrefined(tokens, self.labels, probs)
        scores.tags = np.where(skipped, MISSING, decode_tags(scores, component.name))
        return scores
