"""What the trainable components share: labels, the training step, batching and saving."""

import copy
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import srsly
from numpy.typing import NDArray
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from thinc.api import Adam, Model, Optimizer, set_dropout_rate

from ...core.predictions import Task
from ...core.saving import FORMAT_VERSION
from ...models import task
from ...models.nn.sampling import MAX_SAMPLES
from ...models.task import Batch
from ...stats.entropy import Measures
from ..annotation.attributes import register_extensions
from ..judging.gold import labels_in
from ..sources.requirements import require
from ..sources.tokens import by_token_count
from ..sources.validity import format_1
from ..sources.validity.calibration_slot import CalibrationSlot
from ..sources.validity.fingerprint import Fingerprint, WeightsChecksum
from ..sources.validity.host import Host
from . import label_history, training_texts
from .saved_parts import Parts, bytes_parts, disk_parts
from .source_defaults import SourceDefaults

LEAST_PROBABILITY = 1e-30  # Probabilities are raised to this, to keep a loss finite.


class TrainableSource(SourceDefaults, TrainablePipe):
    """The base of the components that `spacy train` can train.

    Whatever is learnt goes in `cfg`, which is saved. Settings are attributes instead, so that
    loading does not undo a config override.
    """

    task: Task
    has_foreign_labels = False
    span_group = None

    def __init__(
        self, nlp: Language, model: Model, name: str, *, n_samples: int, scorer: Callable | None
    ) -> None:
        self.vocab, self.model, self.name, self.scorer = nlp.vocab, model, name, scorer
        self.cfg: dict[str, Any] = {"format_version": FORMAT_VERSION, "labels": [], "steps": 0}
        self.host, self.calibration = Host.of(nlp, self), CalibrationSlot(self)
        self._checksum = WeightsChecksum(self.host)
        self.n_samples = n_samples
        self._has_gradients = False
        if not task.network_of(model).is_closed_form:
            # `nlp.resume_training` puts a copy of the model here.
            self._rehearsal_model: Model | None = None
        for node in model.walk():
            require(nlp, node.attrs.get("requires", ()))
        register_extensions()

    @property
    def n_samples(self) -> int:
        return self._n_samples

    @n_samples.setter
    def n_samples(self, value: int) -> None:
        if not 0 <= value <= MAX_SAMPLES:
            raise ValueError(
                f"{self.name}: n_samples must be from 0 to {MAX_SAMPLES}, not {value}."
            )
        self._n_samples = value
        self._keep_in_config("n_samples", value)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> tuple[str, ...]:
        return self.labels

    @property
    def filed_under(self) -> str:
        return self.name

    def scoring_settings(self) -> dict[str, Any]:
        """List the settings that change the scores. They are part of the fingerprint."""
        return {"n_samples": self.n_samples, **self.model.attrs["scoring"].settings}

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._checksum.of([self.model]), self.scoring_settings())

    def trained_on(self, texts: Sequence[str]) -> NDArray:
        return training_texts.remembered(self.model, texts)

    def add_label(self, label: str) -> int:
        if not isinstance(label, str) or not label:
            raise ValueError(f"{self.name}: a label must be a non-empty string, not {label!r}.")
        if label in self.cfg["labels"]:
            return 0
        if task.network_of(self.model).module is not None:
            raise self._new_label_error(label)
        self.cfg["labels"].append(label)
        self.vocab.strings.add(label)
        return 1

    def _new_label_error(self, label: str) -> ValueError:
        return ValueError(
            f"{self.name} was initialized without the label {label!r} and cannot grow. Train a "
            "new component on data that has it, or call add_label before initializing."
        )

    def _require_initialized(self) -> None:
        if task.network_of(self.model).module is None:
            raise ValueError(
                f"{self.name} has no weights yet. Train it with `spacy train`, or call "
                "nlp.initialize() with examples and then nlp.update()."
            )

    def _batches(self, docs: Iterable[Doc], n_labels: int = 1) -> Iterator[list[Doc]]:
        self._require_initialized()
        for batch in by_token_count(docs, n_labels):
            self.host.note_docs(vocab := batch[0].vocab)
            if vocab is not self.vocab:
                for label in self.labels:
                    vocab.strings.add(label)
            yield batch

    def _checked(self, measures: Measures) -> Measures:
        if math.isnan(measures.entropy.sum()):
            raise ValueError(f"{self.name}: the scores are NaN after {self._what_to_check()}")
        return measures

    def _what_to_check(self) -> str:
        return (
            f"step {self.cfg['steps']}. Lower the learning rate, and check the static vectors or "
            "shared encoder for NaN."
        )

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: Iterable[str] | None = None,
    ) -> None:
        """Create new weights, for `labels` or else for those of the examples.

        A model that is fitted in closed form is also fitted.
        """
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        examples = list(get_examples())
        task.network_of(self.model).clear()
        for label in sorted(labels_in(examples, self.task)) if labels is None else labels:
            self.add_label(label)
        if not self.labels:
            raise ValueError(
                f"{self.name} found no labels. Pass annotated examples to nlp.initialize(), or "
                "call add_label first."
            )
        self.cfg["steps"] = 0
        if not task.network_of(self.model).is_closed_form:
            self._rehearsal_model = None
        self.calibration.clear()
        self._checksum.forget()
        training_texts.forget_all(self.model)
        label_history.forget(self.model)
        sizes = self._prepare(examples)
        task.initialize(self.model, [example.predicted for example in examples], **sizes)
        if task.network_of(self.model).is_closed_form:
            self.fit_closed_form(examples)

    def fit_closed_form(self, examples: Sequence[Example]) -> object:
        """Fit a model that needs no gradient steps, on these examples alone."""
        raise NotImplementedError

    def _prepare(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Check the training data, and return the sizes of the network."""
        raise NotImplementedError

    def _as_trained_on(self, examples: list[Example]) -> list[Example]:
        """Return the examples in the form that this step learns from."""
        return examples

    def _training_arguments(self, examples: Sequence[Example]) -> dict[str, Any] | None:
        """Make the network's targets, or return None if nothing is annotated."""
        raise NotImplementedError

    def _note_loss(self, loss: Any, losses: dict[str, float]) -> None:
        losses[self.name] += float(loss.total)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Take one training step.

        `drop` reaches only thinc layers. The network's own dropout is set in its architecture.
        """
        self._require_initialized()
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        examples = self._as_trained_on(examples)
        docs = [example.predicted for example in examples]
        if not any(len(doc) for doc in docs):
            return losses
        arguments = self._training_arguments(examples)
        if arguments is None:
            task.skip_update(self.model, docs)
            return losses
        self._backprop(Batch(docs, arguments), drop, losses)
        training_texts.remember(self.model, (doc.text for doc in docs))
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def _backprop(self, batch: Batch, drop: float, losses: dict[str, float]) -> None:
        set_dropout_rate(self.model, drop)
        loss, backprop = self.model.begin_update(batch)
        if not math.isfinite(loss.total):
            raise ValueError(
                f"{self.name}: the loss became {loss.total} at {self._what_to_check()}"
            )
        backprop(None)
        self._has_gradients = True
        self._note_loss(loss, losses)

    def _rehearsal_arguments(self, scores: Any) -> dict[str, Any] | None:
        """Make the network's targets from an earlier model's `scores`, taken as the truth."""
        raise NotImplementedError

    def _why_it_cannot_rehearse(self) -> str | None:
        if task.network_of(self.model).is_closed_form:
            return "a model that is fitted in closed form keeps all that it has learnt"
        if task.listens(self.model):
            return "spaCy does not run a shared encoder for that. Call nlp.replace_listeners first"
        if self._rehearsal_model is None:
            return "it has no earlier self to imitate. Call nlp.resume_training() first"
        return None

    def rehearse(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | Callable | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Train towards the answers given at `nlp.resume_training`. No annotation is needed."""
        self._require_initialized()
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.rehearse")
        if reason := self._why_it_cannot_rehearse():
            warnings.warn(f"{self.name} does not rehearse: {reason}.", stacklevel=2)
            return losses
        earlier: Any = copy.copy(self)
        earlier.model = self._rehearsal_model
        for scores in earlier.predict([example.predicted for example in examples]):
            if (arguments := self._rehearsal_arguments(scores)) is not None:
                self._backprop(Batch(scores.docs, arguments), drop, losses)
        if isinstance(sgd, Optimizer):
            self.finish_update(sgd)
        elif sgd:
            # `nlp.rehearse` passes a function in place of the optimizer, and then updates only one
            # of its components. So make the update here.
            latest = task.network_of(self.model).optimizer
            self.finish_update(latest or Adam(cast(Any, sgd).learn_rate, use_averages=False))
        return losses

    def finish_update(self, sgd: Optimizer) -> None:
        task.finish_update(self.model, sgd)
        self.cfg["steps"] += self._has_gradients
        self._has_gradients = False

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        if self.scorer is None:
            return {}
        return self.scorer(examples, **(kwargs | {"labels": self.labels, "component": self.name}))

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        super().to_disk(path, exclude=exclude)
        if "calibration" not in exclude:
            (Path(path) / "calibration").write_bytes(self.calibration.to_bytes())

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        parts = srsly.msgpack_loads(super().to_bytes(exclude=exclude))
        if "calibration" not in exclude:
            parts["calibration"] = self.calibration.to_bytes()
        return srsly.msgpack_dumps(parts)

    def from_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> "TrainableSource":
        if "vocab" not in exclude:
            self.vocab.from_disk(Path(path) / "vocab", exclude=exclude)
        return self._restore(disk_parts(Path(path), exclude))

    def from_bytes(self, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> "TrainableSource":
        parts = bytes_parts(bytes_data, self.name, exclude)
        parts.restore("vocab", lambda data: self.vocab.from_bytes(data, exclude=exclude))
        return self._restore(parts)

    def _restore(self, parts: Parts) -> "TrainableSource":
        version = FORMAT_VERSION
        if "cfg" not in parts.excluded:
            saved = parts.cfg()
            version = saved["format_version"]
            self.cfg.update(saved, format_version=FORMAT_VERSION)
            for label in self.labels:
                self.vocab.strings.add(label)
        parts.restore("model", self.model.from_bytes)
        self._checksum.forget()
        self._migrate(version)
        folder = parts.folder if version == 1 else None
        settings = format_1.settings_as_saved(folder, self.scoring_settings())
        parts.restore(
            "calibration", lambda data: self.calibration.from_bytes(data, settings, parts.folder)
        )
        return self
