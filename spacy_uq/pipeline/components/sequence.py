"""What `uanet_ner` and `uanet_tagger` share: one sequence model, its threshold and its scores."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.language import Language
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import load_model
from thinc.api import Model

from ...core.copies import copy_groups
from ...core.evidence import customer_or_group
from ...models import task
from ...models.few_shot_tagger.fitting import TaggedDocs, TaggerFit
from ...models.plain_docs import accept_docs
from ...models.sequence import adopt_draft
from ...models.word_layer import sees_no_context
from ..sources.scores.tags import MISSING, TokenScores
from ..sources.tokens import Tokens
from . import training_texts
from .targets import Targets, on_reference_tokens, read_targets
from .taught_tags import soft_targets
from .trainable import LEAST_PROBABILITY, TrainableSource

_UNTUNED_THRESHOLD = 0.15


def _batch(docs: list[Doc], **arguments: Any) -> task.Batch:
    tokens = Tokens(docs)
    return task.Batch(docs, {"breaks": tokens.breaks, "word": tokens.word, **arguments})


def _embedding_name(nlp: Language, component: str) -> str | None:
    return nlp.get_pipe_config(component)["model"].get("tok2vec", {}).get("@architectures")


class SequencePipe(TrainableSource):
    """The base of components that give each token a tag, with a draft and a refining stage."""

    scores_class: type[TokenScores] = TokenScores

    def __init__(
        self,
        nlp: Language,
        model: Model,
        name: str,
        *,
        n_samples: int,
        threshold: float | None,
        scorer: Callable | None,
    ) -> None:
        super().__init__(nlp, model, name, n_samples=n_samples, scorer=scorer)
        self.cfg["threshold"] = _UNTUNED_THRESHOLD
        self.threshold = threshold  # type: ignore[assignment]
        self._warned_of_masking = False
        accept_docs(model, partial(_batch, n_samples=n_samples, threshold=self.threshold))

    @property
    def threshold(self) -> float:
        """The entropy above which a token is refined. Set None for the value saved by training."""
        return self.cfg["threshold"] if self._threshold is None else self._threshold

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        if value is not None and not value >= 0:
            raise ValueError(f"{self.name}: threshold must be 0 or more, or null, not {value}.")
        # A config cannot hold infinity, and no entropy comes near this.
        self._threshold = None if value is None else min(value, 1000.0)
        self._keep_in_config("threshold", self._threshold)

    @property
    def tags(self) -> Sequence[str]:
        """The name of each of the network's outputs."""
        raise NotImplementedError

    def decode(self, scores: TokenScores) -> NDArray:
        """Choose each token's tag, or MISSING where another component has annotated it."""
        raise NotImplementedError

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        """Count the right predictions, all predictions, and the true annotations."""
        raise NotImplementedError

    def scoring_settings(self) -> dict[str, Any]:
        return super().scoring_settings() | {"threshold": self.threshold}

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Iterable[str] | None = None,
        draft: Path | None = None,
    ) -> None:
        """Create new weights, for `labels` or else for those of the examples.

        `draft` is a saved pipeline that has a trained component of this name. Its first stage is
        copied and left as it is, so that only the refiner learns.
        """
        if draft is None:
            super().initialize(get_examples, nlp=nlp, labels=labels)
            return
        pipeline = load_model(draft)
        trained: Any = pipeline.get_pipe(self.name)
        # Two versions of an embedding may have weights of one shape, and yet read them differently.
        theirs, ours = (_embedding_name(x, self.name) for x in (pipeline, self.host.nlp))
        if theirs != ours:
            raise ValueError(f"The tok2vec of {draft} is {theirs}, but this config has {ours}.")
        if pipeline.vocab.vectors != self.vocab.vectors:
            raise ValueError(f"{draft} has other static vectors. Give this config the same ones.")
        super().initialize(get_examples, nlp=nlp, labels=labels or trained.labels)
        if self.labels != trained.labels:
            raise ValueError(f"{draft} has the labels {trained.labels}, not {self.labels}.")
        adopt_draft(self.model, trained.model)
        training_texts.inherit(self.model, trained.model)

    def predict(self, docs: Iterable[Doc]) -> list[TokenScores]:
        batches = self._batches(docs, len(self.labels))
        return [self.score_tokens(batch, self.threshold) for batch in batches]

    def score_tokens(self, docs: list[Doc], threshold: float) -> TokenScores:
        tokens = Tokens(docs)
        arguments: dict[str, Any] = {"breaks": tokens.breaks, "word": tokens.word}
        arguments |= {"n_samples": self.n_samples, "threshold": threshold}
        draft, refined_tokens, refined, states = self.model.predict(task.Batch(docs, arguments))
        draft, undecoded = self._checked(draft), np.empty(0)
        scores = self.scores_class(
            tokens, self.labels, draft, refined_tokens, refined, undecoded, states=states
        )
        scores.tags = self.decode(scores)
        return scores

    def gold(self, examples: Iterable[Example]) -> list[Targets]:
        numbers = {get_string_id(label): i for i, label in enumerate(self.labels)}
        return [read_targets(eg, numbers, entities=self.task == "ner") for eg in examples]

    def _checked_gold(self, examples: Sequence[Example]) -> list[Targets]:
        golds = self.gold(examples)
        for gold, example in zip(golds, examples, strict=True):
            if gold.unknown:
                raise self._new_label_error(example.reference.vocab.strings[min(gold.unknown)])
        if not self._warned_of_masking:
            self._warn_of_masking(golds)
        return golds

    def _warn_of_masking(self, golds: Sequence[Targets]) -> None:
        misaligned = sum(gold.misaligned for gold in golds)
        masks = [gold.targets == MISSING for gold in golds]
        # spaCy turns misaligned offsets into unannotated tokens, so count those too.
        masked = sum(int(mask.sum()) for mask in masks if not mask.all())
        if misaligned or masked:
            self._warned_of_masking = True
            warnings.warn(
                f"{self.name} masks {masked} tokens in {len(golds)} examples, which are "
                f"unannotated or misaligned; {misaligned} annotations start or end inside a token. "
                "Nothing is learnt from them.",
                stacklevel=2,
            )

    def fit_closed_form(
        self,
        examples: Sequence[Example],
        customers: NDArray | None = None,
        is_weak: NDArray | None = None,
    ) -> TaggerFit:
        """Fit a `FewShotTagger` anew, on these examples alone.

        Examples that have one number in `customers` are left out together, as near-copies are.
        `is_weak` marks those that another model annotated, which weigh less.
        """
        docs = [example.predicted for example in examples]
        targets = [gold.targets for gold in self._checked_gold(examples)]
        groups = copy_groups([doc.text for doc in docs])
        is_weak = np.zeros(len(docs), bool) if is_weak is None else is_weak
        data = TaggedDocs(docs, targets, is_weak, groups, customer_or_group(customers, groups))
        fit = TaggerFit(self.model, data, n_tags=len(self.tags), entities=self.task == "ner")
        learnt = (doc for doc, tags in zip(docs, targets, strict=True) if (tags != MISSING).any())
        training_texts.forget_all(self.model)
        training_texts.remember(self.model, (doc.text for doc in learnt))
        training_texts.remember_weak(self.model, [doc.text for doc in compress(docs, is_weak)])
        return fit

    def _prepare(self, examples: Sequence[Example]) -> dict[str, Any]:
        self._warned_of_masking = False
        self._checked_gold(examples)
        self.cfg["threshold"] = _UNTUNED_THRESHOLD
        return {"n_labels": len(self.tags)}

    def _as_trained_on(self, examples: list[Example]) -> list[Example]:
        """On every other step, train on the corpus's own tokens, so that both kinds are learnt."""
        # Another kind of embedding may need what earlier components put on the tokenizer's Docs.
        # The few-shot tagger has no tok2vec.
        tok2vec = self.model.maybe_get_ref("tok2vec")
        if self.cfg["steps"] % 2 and tok2vec is not None and sees_no_context(tok2vec):
            return [on_reference_tokens(example) for example in examples]
        return examples

    def _training_arguments(self, examples: Sequence[Example]) -> dict[str, Any] | None:
        golds = self._checked_gold(examples)
        targets = np.concatenate([gold.targets for gold in golds])
        if (targets == MISSING).all():
            return None
        breaks = np.concatenate([gold.breaks for gold in golds])
        word = Tokens([example.predicted for example in examples]).word
        arguments = {"targets": torch.from_numpy(targets), "breaks": breaks, "word": word}
        if (
            self.task == "ner"
            and (soft := soft_targets(examples, targets, self.labels)) is not None
        ):
            arguments["soft"] = soft
        return arguments

    def _rehearsal_arguments(self, scores: TokenScores) -> dict[str, Any] | None:
        if (scores.tags == MISSING).all():
            return None
        return _batch(scores.docs, targets=torch.tensor(scores.tags, dtype=torch.long)).arguments

    def get_loss(
        self, examples: Iterable[Example], scores: list[TokenScores]
    ) -> tuple[float, NDArray]:
        """Return the mean cross-entropy of the tokens, and its gradient in their logits."""
        if not scores:
            return 0.0, np.zeros((0, len(self.tags)), np.float32)
        targets = np.concatenate([gold.targets for gold in self._checked_gold(list(examples))])
        probs = np.concatenate([part.probs for part in scores])
        known = targets != MISSING
        truth, count = np.arange(len(self.tags)) == targets[:, None], max(int(known.sum()), 1)
        loss = -np.log(np.maximum(probs[truth], LEAST_PROBABILITY)).sum()
        return float(loss) / count, (probs - truth) * known[:, None] / count
