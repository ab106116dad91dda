"""What `uanet_ner` and `uanet_tagger` share: one sequence model, its threshold and its scores."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.attrs import IDX, ORTH, SENT_START
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from ..models import task
from ..stats.entropy import Measures, measure
from . import columns
from .base import UncertainPipe, by_token_count
from .extensions import BLANK, Record, Writer
from .gold import MISSING, Gold, read_gold

DEFAULT_MODEL = {
    "@architectures": "spacy-uq.UANet.v1",
    "tok2vec": {
        "@architectures": "spacy-uq.TokenEmbed.v1",
        "characters": {"@architectures": "spacy-uq.CharacterCNN.v1"},
    },
    "encoder": {"@architectures": "spacy-uq.BiLSTM.v1"},
    "refiner": {"@architectures": "spacy-uq.Refiner.v1"},
}
_UNTUNED_THRESHOLD = 0.15


class TokenScores(NamedTuple):
    """For a run of non-empty Docs, flat over their tokens."""

    docs: list[Doc]
    breaks: NDArray  # True at the start of a Doc or a known sentence
    draft: Measures
    refined_tokens: NDArray
    refined: NDArray

    def final_probs(self) -> NDArray:
        probs = self.draft.probs.copy()
        probs[self.refined_tokens] = self.refined
        return probs

    def gated(self, threshold: float) -> "TokenScores":
        """As if predicted with a higher threshold."""
        kept = self.draft.entropy[self.refined_tokens] > threshold
        return self._replace(refined_tokens=self.refined_tokens[kept], refined=self.refined[kept])

    def column(self, attribute: int) -> NDArray:
        return np.concatenate([doc.to_array(attribute) for doc in self.docs])

    def ranges(self) -> Iterator[tuple[Doc, int, int]]:
        """Each Doc, with where its tokens start and end."""
        end = 0
        for doc in self.docs:
            yield doc, end, (end := end + len(doc))


class SequencePipe(UncertainPipe):
    kind: columns.Kind

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        n_samples: int,
        threshold: float | None,
        scorer: Callable | None,
    ) -> None:
        super().__init__(vocab, model, name, n_samples=n_samples, scorer=scorer)
        self.cfg["threshold"] = _UNTUNED_THRESHOLD
        self.threshold = threshold  # type: ignore[assignment]
        self._warned_of_masking = False

    @property
    def threshold(self) -> float:
        """The entropy above which a token is refined. Set None for the value saved by training."""
        return self.cfg["threshold"] if self._threshold is None else self._threshold

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        if value is not None and not value >= 0:
            raise ValueError(f"{self.name}: threshold must be 0 or more, or null, not {value}.")
        self._threshold = value

    @property
    def tags(self) -> Sequence[str]:
        """The name of each of the network's outputs."""
        raise NotImplementedError

    def decode(self, scores: TokenScores) -> NDArray:
        """Each token's tag, or MISSING where another component's annotation stands."""
        raise NotImplementedError

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        """Predictions that are right, predictions, and true annotations."""
        raise NotImplementedError

    def _apply(self, scores: TokenScores, rows: NDArray, writer: Writer) -> None:
        """Set the annotation itself, from the tokens' `rows`."""
        raise NotImplementedError

    def _apply_to_empty(self, doc: Doc) -> None:
        """Set what a caller may look up on any Doc."""

    def predict(self, docs: Iterable[Doc]) -> list[TokenScores]:
        self._require_initialized()
        return [self.score_tokens(batch, self.threshold) for batch in by_token_count(docs)]

    def score_tokens(self, docs: list[Doc], threshold: float) -> TokenScores:
        breaks = np.concatenate([doc.to_array(SENT_START) for doc in docs]) == 1
        breaks[np.cumsum([0, *map(len, docs[:-1])])] = True
        arguments = {"breaks": breaks, "n_samples": self.n_samples, "threshold": threshold}
        output = self.model.predict(task.Batch(docs, arguments))
        return TokenScores(docs, breaks, measure(output.draft), *output[1:])

    def set_annotations(self, docs: Iterable[Doc], scores: list[TokenScores]) -> None:
        writer, tags, docs = Writer(self.name), list(self.tags), list(docs)
        filled = (doc for doc in docs if len(doc))
        for part in scores:
            part = part._replace(docs=[next(filled) for _ in part.docs])
            rows = _rows(part, self.decode(part))
            self._apply(part, rows, writer)
            for doc, start, end in part.ranges():
                columns.write(doc, self.name, rows[start:end], tags, self.kind, False)
                writer.doc(doc, most_uncertain(rows, start, end))
        for doc in docs:
            if not len(doc):
                self._apply_to_empty(doc)
                writer.doc(doc, dict(BLANK))

    def gold(self, examples: Iterable[Example]) -> list[Gold]:
        numbers = {get_string_id(label): i for i, label in enumerate(self.labels)}
        return [read_gold(eg, numbers, entities=self.kind == "entity") for eg in examples]

    def _checked_gold(self, examples: Sequence[Example]) -> list[Gold]:
        golds = self.gold(examples)
        for gold, example in zip(golds, examples, strict=True):
            if gold.unknown:
                raise self._new_label_error(example.reference.vocab.strings[min(gold.unknown)])
        if not self._warned_of_masking:
            self._warn_of_masking(golds)
        return golds

    def _warn_of_masking(self, golds: Sequence[Gold]) -> None:
        misaligned = sum(gold.misaligned for gold in golds)
        masks = [gold.targets == MISSING for gold in golds]
        # An Example that was made from misaligned offsets has only a gap to show for them.
        masked = sum(int(mask.sum()) for mask in masks if not mask.all())
        if misaligned or masked:
            self._warned_of_masking = True
            warnings.warn(
                f"{self.name} masks {masked} tokens in {len(golds)} examples, which are "
                f"unannotated or misaligned; {misaligned} annotations start or end inside a token. "
                "Nothing is learnt from them.",
                stacklevel=2,
            )

    def _prepare(self, examples: Sequence[Example]) -> dict[str, Any]:
        self._warned_of_masking = False
        self._checked_gold(examples)
        self.cfg["threshold"] = _UNTUNED_THRESHOLD
        return {"n_labels": len(self.tags)}

    def _training_arguments(self, examples: Sequence[Example]) -> dict[str, Any] | None:
        golds = self._checked_gold(examples)
        targets = np.concatenate([gold.targets for gold in golds])
        if (targets == MISSING).all():
            return None
        breaks = np.concatenate([gold.breaks for gold in golds])
        return {"targets": torch.from_numpy(targets), "breaks": breaks}


def _rows(scores: TokenScores, tags: NDArray) -> NDArray:
    draft = scores.draft
    rows = np.empty(len(tags), columns.ROW)
    rows["start_char"], rows["orth"] = scores.column(IDX), scores.column(ORTH)
    rows["entropy"] = draft.entropy
    rows["aleatoric"] = np.nan if draft.aleatoric is None else draft.aleatoric
    rows["epistemic"] = np.nan if draft.epistemic is None else draft.epistemic
    chosen = scores.final_probs()[np.arange(len(tags)), tags]
    rows["confidence"] = np.where(tags == MISSING, np.nan, chosen)
    rows["label"], rows["draft"], rows["refined"] = tags, draft.probs.argmax(axis=1), MISSING
    rows["refined"][scores.refined_tokens] = scores.refined.argmax(axis=1)
    return rows


def most_uncertain(rows: NDArray, start: int, end: int) -> Record:
    """A record with the entropies of the most uncertain token in a range."""
    at = start if end == start + 1 else start + int(rows["entropy"][start:end].argmax())
    entropy, aleatoric, epistemic = rows[at].item()[2:5]
    record = BLANK | {"entropy": entropy}
    if aleatoric == aleatoric:  # not NaN
        record.update(aleatoric=aleatoric, epistemic=epistemic)
    return record
