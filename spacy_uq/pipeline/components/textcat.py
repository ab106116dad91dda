"""`uq_textcat` and `uq_textcat_multilabel`."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import logger
from thinc.api import Model

from ...core.copies import copy_groups, normalised
from ...core.evidence import customer_or_group
from ...models import task
from ...models.compiled.classifier import Classified
from ...models.few_shot.fitting import Fitted, fit
from ...models.few_shot.inputs import Extras, LabelledTexts
from ...models.nn.modes import Mode
from ...models.plain_docs import accept_docs
from ...stats.entropy import measure
from ..annotation.answering import annotate_docs
from ..annotation.writing import Destination
from ..sources.scores.texts import TextScores
from . import training_texts
from .trainable import LEAST_PROBABILITY, TrainableSource

_KL_REPORT_STEPS = 500


class UQTextCategorizer(TrainableSource):
    """Classifies texts, with one label each if `exclusive`, and otherwise with any number."""

    def __init__(
        self,
        nlp: Language,
        model: Model,
        name: str,
        *,
        mode: Mode,
        n_samples: int,
        exclusive: bool,
        scorer: Callable | None,
        threshold: float | None = None,
    ) -> None:
        super().__init__(nlp, model, name, n_samples=n_samples, scorer=scorer)
        if threshold is not None and not 0 <= threshold <= 1:
            raise ValueError(f"{name}: threshold must be from 0 to 1, not {threshold}.")
        accept_docs(model, partial(task.Batch, arguments={"n_samples": n_samples}))
        self.threshold = threshold  # Only the scorer uses this, as in spaCy's `textcat_multilabel`.
        self.mode, self.exclusive = mode, exclusive
        self.task = "textcat" if exclusive else "textcat_multilabel"
        self.cfg.update(corpus_size=0, texts_seen=0)
        self.n_truncated = 0  # This counts the texts that `max_length` has cut since loading.
        self._recent_losses: list[tuple[float, float]] = []
        self._warned_of_collapse = False
        self._soft = False

    @property
    def _max_length(self) -> int | None:
        return self.model.attrs["scoring"].settings["max_length"]

    def scoring_settings(self) -> dict[str, Any]:
        unused = {"plain": ("n_samples", "mc_dropout"), "mc": ()}.get(self.mode, ("mc_dropout",))
        return {k: v for k, v in super().scoring_settings().items() if k not in unused}

    def predict(self, docs: Iterable[Doc]) -> list[TextScores]:
        results = []
        for batch in self._batches(docs):
            output = self.model.predict(task.Batch(batch, {"n_samples": self.n_samples}))
            results.append(self.scores_from(batch, output))
            if cut := self._count_truncated(batch):
                if not self.n_truncated:
                    self._warn_of_truncation(f"{cut} of {len(batch)} texts in this batch")
                self.n_truncated += cut
        return results

    def scores_from(self, docs: list[Doc], output: Any) -> TextScores:
        """Turn the model's output, a `Classified` or `TextSamples` as arrays, into scores."""
        if isinstance(output, Classified):
            measures = output.measures
        else:
            measures = measure(output.probs, exclusive=self.exclusive, exact=output.exact)
        self._checked(measures)
        return TextScores(docs, self.labels, self.exclusive, measures, output.features)

    def set_annotations(self, docs: Iterable[Doc], scores: list[TextScores]) -> None:
        where = Destination(self, self.labels, sets_cats=True)
        annotate_docs(list(docs), scores, where, self.calibration.current())

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        examples = list(examples)
        scores = super().score(examples, **({"threshold": self.threshold} | kwargs))
        if self._max_length is not None:
            scores["cats_truncated"] = self._count_truncated([eg.predicted for eg in examples])
        return scores

    def _count_truncated(self, docs: Iterable[Doc]) -> int:
        limit = self._max_length
        return 0 if limit is None else sum(len(doc) > limit for doc in docs)

    def _warn_of_truncation(self, which: str) -> None:
        warnings.warn(
            f"{self.name} reads only the first {self._max_length} tokens "
            f"(max_length), which cuts {which}. Its n_truncated attribute counts such predictions.",
            stacklevel=2,
        )

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Iterable[str] | None = None,
        soft: bool = False,
    ) -> None:
        """Create new weights. With `soft`, `cats` may be probabilities, such as a teacher's."""
        self._soft = soft
        super().initialize(get_examples, nlp=nlp, labels=labels)

    def fit_closed_form(
        self,
        examples: Sequence[Example],
        customers: NDArray | None = None,
        extras: Extras | None = None,
    ) -> Fitted:
        """Fit a `FewShotClassifier` anew, on these examples and `extras` alone.

        Examples that have one number in `customers` are left out together, as near-copies are.
        """
        data, extras = self.labelled_texts(examples, customers), extras or Extras()
        fitted = fit(
            self.model, data, extras, vocab=self.vocab, mode=self.mode, exclusive=self.exclusive
        )
        training_texts.forget_all(self.model)
        texts = (doc.text for doc in data.docs)
        training_texts.remember(self.model, compress(texts, map(np.any, data.known)))
        if extras.weak is not None:
            training_texts.remember_weak(self.model, [doc.text for doc in extras.weak.docs])
        self.cfg.update(corpus_size=max(len(examples), 1))
        return fitted

    def labelled_texts(
        self, examples: Sequence[Example], customers: NDArray | None = None
    ) -> LabelledTexts:
        """Turn examples into what a `FewShotClassifier` is fitted on."""
        docs, (values, known) = [eg.predicted for eg in examples], self._targets(examples)
        texts = [doc.text for doc in docs]
        copies, groups = list(map(normalised, texts)), copy_groups(texts)
        units = customer_or_group(customers, groups)
        return LabelledTexts(
            docs, values, known, copies, self.labels, groups.tolist(), units.tolist()
        )

    def _prepare(self, examples: Sequence[Example]) -> dict[str, Any]:
        if self.exclusive and len(self.labels) < 2:
            raise ValueError(
                f"{self.name} chooses between labels, but has only {self.labels[0]!r}. Add its "
                "opposite as a second label, or use uq_textcat_multilabel."
            )
        values, known = self._targets(examples)
        unused = sum(bool(eg.reference.cats) for eg in examples) - int(known.any(axis=1).sum())
        if unused:
            warnings.warn(
                f"{self.name} skips {unused} of {len(examples)} examples, which have an empty text "
                "or no true label.",
                stacklevel=2,
            )
        if cut := self._count_truncated(example.predicted for example in examples):
            self._warn_of_truncation(f"{cut} of {len(examples)} training texts")
        self.cfg.update(corpus_size=len(examples), texts_seen=0)
        return {"n_labels": len(self.labels), "mode": self.mode, "exclusive": self.exclusive}

    def _targets(self, examples: Sequence[Example]) -> tuple[NDArray, NDArray]:
        """Read each example's value for each label, and a mask that is True where it is known."""
        labels = self.cfg["labels"]
        label_set = set(labels)
        values = np.empty((len(examples), len(labels)), dtype=np.float32)
        for row, example in zip(values, examples, strict=True):
            cats = example.reference.cats
            if not label_set.issuperset(cats):
                raise self._new_label_error(min(set(cats) - label_set))
            row[:] = [cats.get(label) for label in labels] if len(example.predicted) else np.nan
        known = ~np.isnan(values)
        values[~known] = 0
        invalid = (values < 0) | (values > 1) if self._soft else (values != 0) & (values != 1)
        for i, j in np.argwhere(invalid)[:1]:
            raise ValueError(
                f"{self.name}: {_describe(examples, i)} gives {labels[j]!r} the value "
                f"{values[i, j]:g}. Use 1 for true and 0 for false."
            )
        if self.exclusive:
            for i in np.flatnonzero(values.sum(axis=1) > 1.001)[:1]:
                raise ValueError(
                    f"{self.name} takes one true label a text, but {_describe(examples, i)} has "
                    f"{[labels[j] for j in np.flatnonzero(values[i])]}. Use uq_textcat_multilabel."
                )
            # If one label is true, all the others are known to be false.
            known[:] = values.any(axis=1, keepdims=True)
        return values, known

    def _training_arguments(self, examples: Sequence[Example]) -> dict[str, Any] | None:
        values, known = self._targets(examples)
        if not known.any():
            return None
        arguments = self._network_targets(values, known)
        self.cfg["texts_seen"] += len(examples)
        return arguments

    def _rehearsal_arguments(self, scores: TextScores) -> dict[str, Any]:
        values = scores.measures.probs.astype(np.float32)
        return self._network_targets(values, np.ones(values.shape, bool))

    def _network_targets(self, values: NDArray, known: NDArray) -> dict[str, Any]:
        return {
            "values": torch.from_numpy(values),
            "known": torch.from_numpy(known),
            "epoch": self.cfg["texts_seen"] / self.cfg["corpus_size"],
        }

    def get_loss(
        self, examples: Iterable[Example], scores: list[TextScores]
    ) -> tuple[float, NDArray]:
        """Return the mean cross-entropy of the texts, and its gradient in their logits."""
        examples = list(examples)
        values, known = self._targets(examples)
        probs = np.zeros_like(values)
        if scores:
            filled = [len(example.predicted) > 0 for example in examples]
            probs[filled] = np.concatenate([part.measures.probs for part in scores])
        surprise = -values * np.log(np.maximum(probs, LEAST_PROBABILITY))
        if not self.exclusive:
            surprise -= (1 - values) * np.log(np.maximum(1 - probs, LEAST_PROBABILITY))
        count = max(int(known.any(axis=1).sum()), 1)
        return float(surprise[known].sum()) / count, (probs - values) * known / count

    def _note_loss(self, loss: Any, losses: dict[str, float]) -> None:
        super()._note_loss(loss, losses)
        if loss.kl is None:
            return
        losses[f"{self.name}_kl"] = losses.get(f"{self.name}_kl", 0.0) + float(loss.kl)
        self._recent_losses.append((float(loss.kl), float(loss.total)))
        if len(self._recent_losses) == _KL_REPORT_STEPS:
            self._report_kl(*np.mean(self._recent_losses, axis=0))
            self._recent_losses.clear()

    def _report_kl(self, kl: float, total: float) -> None:
        self.cfg["kl"] = float(kl)
        logger.info("%s: mean KL of %.4f nats up to step %d", self.name, kl, self.cfg["steps"])
        # A small KL is a collapse only if the loss is still large. A model that fits its training
        # set has no need of the latent variable.
        if kl < 0.01 * min(total, 1) and not self._warned_of_collapse:
            self._warned_of_collapse = True
            warnings.warn(
                f"{self.name}: the KL term has collapsed ({kl:.4f} nats in a loss of {total:.3f}). "
                "The CVAE ignores its latent, so `epistemic` will say little. Lower beta, or set "
                "beta_warmup_epochs or free_bits.",
                stacklevel=2,
            )

    def _restore(self, *args: Any) -> TrainableSource:
        super()._restore(*args)
        sizes = task.network_of(self.model).sizes
        if sizes and (sizes["mode"], sizes["exclusive"]) != (self.mode, self.exclusive):
            factory = "uq_textcat" if sizes["exclusive"] else "uq_textcat_multilabel"
            raise ValueError(
                f"{self.name} was trained as {factory} with mode={sizes['mode']!r}, which loading "
                "cannot change. Train again for another mode."
            )
        return self


def _describe(examples: Sequence[Example], i: int) -> str:
    return f"example {i + 1} ({examples[i].reference.text[:40]!r})"
