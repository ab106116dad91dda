"""The recipe for the few-shot classifier: a Gaussian process that is fitted in closed form.

The encoder stays frozen. Tuning it on so few texts gains no more than noise, and it would then have
seen every row, so leaving a row out would flatter the model.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example
from spacy.util import load_model_from_config, minibatch
from thinc.api import Config

from ...core.batching import interleaved
from ...core.calibration.novelty import Bank
from ...core.copies import normalised, text_hashes
from ...core.evidence import Docs, Evidence
from ...core.judge import judge
from ...core.predictions import Detail, Task
from ...files.labelled.customers import customers_among, customers_to_hold_out
from ...files.labelled.dataset import Dataset
from ...files.progress import progress
from ...files.rows import log
from ...models.few_shot.architecture import ARCHITECTURES, MAX_ANCHORS
from ...models.few_shot.fitting import FEWEST_UNLABELLED, Fitted
from ...models.few_shot.inputs import Extras, KeptPool
from ...models.few_shot.left_out import LeftOut
from ...models.nn.classifier import TextSamples
from ...models.pretrained.frozen import encoder_of
from ...models.task import Batch
from ...pipeline.components.textcat import UQTextCategorizer
from ...pipeline.components.trainable import TrainableSource
from ...pipeline.judging.gold import GOLD
from ..config import FEW_WORDS, ModelOptions, sole_architecture, word_count
from ..holdouts.leave_out import LeaveOut
from ..holdouts.protocol import Holdout, LeftOutEvidence, Trained
from ..labelled_files import TrainingData
from .protocol import Recipe, TrialModel, about_weak_labels

_CONFIG = "textcat_few_shot"
_TRIAL_WORDS = 250_000  # The encoder must prove its worth on this many before it reads the rest.
_ROWS_AN_UPDATE = 4096


def _anchors_needed(data: TrainingData) -> int:
    """Left-out predictions are exact only if the model keeps each text and each label's name."""
    whole = data.whole
    n_names = len(whole.labels) + sum(map(bool, data.descriptions.values()))
    return len({normalised(row.text) for row in whole.rows}) + n_names


class FewShotRecipe(Recipe):
    is_quick = uses_extras = True

    @staticmethod
    def trains(config: Config, task: Task) -> bool:
        return sole_architecture(config, task) in ARCHITECTURES

    @staticmethod
    def default_config(data: TrainingData, options: ModelOptions) -> str | None:
        if options.wants_network or not data.task.startswith("textcat"):
            return None
        return _CONFIG if _anchors_needed(data) <= MAX_ANCHORS else None

    @staticmethod
    def pretrained_config(data: TrainingData) -> str | None:
        return _CONFIG if data.task.startswith("textcat") else None

    def drop_encoder(self) -> None:
        self.config["paths"]["transformer"] = None

    def reuse_encoder_of(self, source: TrainableSource) -> None:
        if source.model.shims:
            self.loaded_encoder = encoder_of(source.model).checkpoint

    def holdout(self, data: TrainingData, calibration_share: float | None = None) -> Holdout:
        model = self.config.interpolate()["components"][self.component]["model"]
        if _anchors_needed(data) <= model.get("max_anchors", MAX_ANCHORS):
            return LeaveOut(data)
        return super().holdout(data, calibration_share)

    def fit(self, data: TrainingData, dev: Dataset | None = None) -> Trained:
        whole = data.whole
        self._announce(data.all_texts)
        nlp = load_model_from_config(self.config, vocab=self.vocab, auto_fill=True)
        pipe, examples = nlp.get_pipe(self.component), list(whole.examples(nlp))
        assert isinstance(pipe, UQTextCategorizer)
        if self.loaded_encoder is not None:
            encoder_of(pipe.model).hold(self.loaded_encoder)
        for label in whole.labels:
            pipe.add_label(label)
        # One example is enough to set up the pipeline. The real fit follows.
        nlp.initialize(lambda: examples[:1] or [Example.from_dict(nlp.make_doc("text"), {})])
        customers = customers_to_hold_out(whole.rows)
        extras = _extras(nlp, pipe, data)
        if dev is not None:  # These rows are the training part of a split.
            extras = replace(extras, n_random=None)
        fitted = pipe.fit_closed_form(examples, customers, extras)
        left_out = _LeftOutTexts(nlp, pipe, fitted.left_out, data) if fitted.left_out else None
        return Trained(nlp, pipe, left_out, list(_remarks(fitted, data)))

    def trial(self, holdout: Holdout) -> TrialModel:
        if isinstance(holdout, LeaveOut):  # Every row needs its left-out prediction.
            return super().trial(holdout)
        whole = holdout.training.whole
        rows = random.Random(self.options.seed).sample(whole.rows, len(whole.rows))
        count = max(round(len(rows) * _TRIAL_WORDS / word_count(whole)), 2)
        some = replace(holdout.training, train_only=whole.subset(rows[:count]))
        trained = self.fit(some, holdout.dev)
        if count >= len(rows):
            return TrialModel(trained)
        return TrialModel(trained, count, partial(_update, trained.nlp, whole.subset(rows[count:])))

    def _announce(self, data: Dataset) -> None:
        if not self.encoder_name:
            return
        message = f"Reading {len(data.rows):,} texts with {self.encoder_name}."
        if (words := word_count(data)) > FEW_WORDS:
            message += (
                f" They hold about {words:,.0f} words. A CPU reads a few thousand words a second."
            )
        log.info(message)


def _extras(nlp: Language, pipe: UQTextCategorizer, data: TrainingData) -> Extras:
    labelled, weak = data.whole.rows, None
    if data.weak:
        examples = list(data.sampled.subset(data.weak).examples(nlp))
        weak = pipe.labelled_texts(examples, customers_among(data.weak, labelled))
    kept, n_random = data.kept_pool or KeptPool(), len(data.sampled.rows)
    kept.docs = kept.docs or [nlp.make_doc(row.text) for row in data.unlabelled]
    units = customers_among(data.unlabelled, labelled).tolist()
    return Extras(kept.docs, units, weak, data.descriptions, n_random, kept)


def _remarks(fitted: Fitted, data: TrainingData) -> Iterator[str]:
    """Say what became of the unlabelled texts and the weak labels."""
    if fitted.n_unlabelled:
        yield f"The model also learnt from {fitted.n_unlabelled:,} texts with no true label."
    elif fitted.unlabelled_hurt:
        yield "The unlabelled texts are not used: they do not help to predict the random rows."
    elif data.unlabelled:
        yield (
            f"The unlabelled texts are not used. The model needs {FEWEST_UNLABELLED} of them that "
            "differ from each other and from the labelled texts, and a config with "
            f"{ARCHITECTURES[1]} that has room for them."
        )
    if data.weak:
        settings = fitted.settings
        weight = settings.noise / (settings.noise + settings.weak_noise)
        yield about_weak_labels(fitted.n_weak, weight)


def _update(nlp: Language, data: Dataset) -> None:
    examples = progress(data.examples(nlp), "Reading the rest", len(data.rows))
    for batch in minibatch(examples, _ROWS_AN_UPDATE):
        nlp.update(batch)


@dataclass(frozen=True)
class _LeftOutTexts:
    """The classifier's predictions for its own training texts, with each left out in turn."""

    nlp: Language
    pipe: UQTextCategorizer
    left_out: LeftOut
    data: TrainingData  # Its sampled rows come first among those that the classifier was fitted on.

    def quality(self, data: Dataset) -> float:
        return self.left_out.score({row.text for row in data.rows})

    def evidence(self, detail: Detail) -> LeftOutEvidence:
        """Judge each sampled text both as a new text, and as a text that recurs.

        Without its copies, a text that recurs looks strange and abstains. The saved model knows
        that text and answers it, so a promise must hold in both cases.
        """
        pipe, left_out, sample = self.pipe, self.left_out, self.data.judged
        examples = list(sample.examples(self.nlp))
        docs, gold = [example.predicted for example in examples], GOLD[pipe.task].read(examples)
        texts = [row.text for row in self.data.sampled.rows]
        about = replace(
            Docs.distinct(len(docs)),
            text_hash=text_hashes(doc.text for doc in docs),
            group=np.array(sample.copy_groups()),
            customer=sample.customers(),
        )

        bank, to_others, to_strangers = self._bank()

        def judged(output: TextSamples, distance: NDArray) -> Evidence:
            if self.data.skipped:
                output, distance = self._with_skipped(output, distance, bank)
            scores = pipe.scores_from(docs, output)
            predictions = replace(scores.predictions(Detail(signals=True)), distance=distance)
            return judge(predictions, gold, replace(about, profile=scores.profile()))

        rows = left_out.rows_of(texts)
        unseen = judged(left_out.samples(texts, pipe.n_samples), to_strangers[rows])
        among_copies, has_copy = left_out.samples_among_copies(len(texts), pipe.n_samples)
        recurring = None
        if has_copy.any() or left_out.hides_more_than_the_row:
            recurring = judged(among_copies, np.where(has_copy, 0, to_others[rows]))
        return LeftOutEvidence(unseen, recurring, bank, left_out.curve(set(texts)))

    def on_every_row(self, detail: Detail) -> Evidence:
        whole = self.data.whole
        return replace(self, data=TrainingData(whole, whole.subset([]))).evidence(detail).unseen

    def _with_skipped(
        self, output: TextSamples, distance: NDArray, bank: Bank
    ) -> tuple[TextSamples, NDArray]:
        """Add the model's own output for the skipped rows, in the order of `data.judged`."""
        docs = [self.nlp.make_doc(row.text) for row in self.data.skipped]
        more = self.pipe.model.predict(Batch(docs, {"n_samples": self.pipe.n_samples}))
        numbers = range(len(distance) + len(docs))
        order = interleaved(numbers[: len(distance)], numbers[len(distance) :])
        parts: Any = zip((*output, distance), (*more, bank.distance_of(more.features)), strict=True)
        joined: list[Any] = [np.concatenate(both)[order] for both in parts]
        return TextSamples(*joined[:-1]), joined[-1]

    def _bank(self) -> tuple[Bank, NDArray, NDArray]:
        """The bank, and each text's distance to the other texts and to those outside its block."""
        features = self.left_out.features.cpu().numpy()
        left_out_with = [np.zeros(0, int)] * len(features)
        for block, count in self.left_out.blocks:
            for row in block[:count].tolist():
                left_out_with[row] = block.numpy()
        return Bank.of_left_out(features, left_out_with)
