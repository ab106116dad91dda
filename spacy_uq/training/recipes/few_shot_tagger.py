"""The recipe for entities or tags from few labels: a regression on a frozen encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example
from spacy.util import load_model_from_config
from thinc.api import Config

from ...core.evidence import Evidence
from ...core.predictions import Detail, Task
from ...files.labelled.customers import customers_among
from ...files.labelled.dataset import Dataset
from ...files.progress import progress
from ...files.rows import Row, log
from ...files.spacing import is_unspaced
from ...models.few_shot_tagger.architecture import ARCHITECTURE, predicting_with
from ...models.few_shot_tagger.fitting import TaggerFit
from ...models.few_shot_tagger.folds import Fold, among_relatives, as_new_texts
from ...models.nn.few_shot_tagger import Readout
from ...models.pretrained.frozen import encoder_of
from ...pipeline.components.sequence import SequencePipe
from ...pipeline.components.trainable import TrainableSource
from ...pipeline.judging.collect import Collector
from ..config import FEW_WORDS, ModelOptions, sole_architecture
from ..holdouts.leave_out import LeaveOut
from ..holdouts.protocol import Holdout, LeftOutEvidence, Trained
from ..labelled_files import TrainingData
from .protocol import Recipe, about_weak_labels

_CONFIG = "ner_few_shot"


def _has_few_words(data: TrainingData) -> bool:
    """Whether the task is entities or tags, and the rows are few enough for this recipe."""
    if data.task not in ("ner", "tagger"):
        return False
    return sum(map(_words, data.whole.rows)) <= FEW_WORDS


def _words(row: Row) -> float:
    """Estimate a row's tokens. In a script with no spaces, each character is one."""
    return len(row.text) / (1 if is_unspaced(row.text) else 5)


def _weak_rows(data: TrainingData) -> list[Row]:
    """As many weak rows as the encoder reads in a few minutes. They are in random order."""
    totals = np.cumsum([_words(row) for row in data.weak])
    return list(data.weak[: max(int(totals.searchsorted(FEW_WORDS, "right")), 1)])


def _remarks(data: TrainingData, fit: TaggerFit | None) -> Iterator[str]:
    if fit is None:
        yield (
            "The model knows only its labels' names, and finds nothing yet. Run `spacy-uq "
            "review` to choose texts to label."
        )
    elif count := int(fit.data.is_weak.sum()):
        if count < len(data.weak):
            yield f"Took a random {count:,} weak texts, which have about {FEW_WORDS:,} words."
        yield about_weak_labels(count, fit.weak_weight)


class FewShotTaggerRecipe(Recipe):
    is_quick = uses_extras = True
    keeps_docs_whole = True
    # Both are cased, and were trained to predict words. The English one finds far more entities
    # than a sentence encoder does.
    english_encoder = "distilbert/distilroberta-base"
    multilingual_encoder = "distilbert/distilbert-base-multilingual-cased"
    why_it_needs_no_rival = (
        f"With up to {FEW_WORDS:,} words to learn from, it is usually far more accurate than a "
        "network trained from scratch, so the two were not compared. It reads about a thousand "
        "words a second on a CPU. For speed, pass --encoder none."
    )

    @staticmethod
    def trains(config: Config, task: Task) -> bool:
        return sole_architecture(config, task) == ARCHITECTURE

    @staticmethod
    def default_config(data: TrainingData, options: ModelOptions) -> str | None:
        if options.wants_network or not options.named_encoder:
            return None
        return _CONFIG if _has_few_words(data) else None

    @staticmethod
    def pretrained_config(data: TrainingData) -> str | None:
        return _CONFIG if _has_few_words(data) else None

    def drop_encoder(self) -> None:
        raise ValueError(f"The config {self.options.config} needs a Hugging Face encoder.")

    def reuse_encoder_of(self, source: TrainableSource) -> None:
        self.loaded_encoder = encoder_of(source.model).checkpoint

    def holdout(self, data: TrainingData, calibration_share: float | None = None) -> Holdout:
        return LeaveOut(data)

    def fit(self, data: TrainingData, dev: Dataset | None = None) -> Trained:
        whole, weak = data.whole, _weak_rows(data)
        rows = [*whole.rows, *weak]
        nlp = load_model_from_config(self.config, auto_fill=True)
        pipe, examples = nlp.get_pipe(self.component), list(whole.subset(rows).examples(nlp))
        assert isinstance(pipe, SequencePipe)
        if self.loaded_encoder is not None:
            encoder_of(pipe.model).hold(self.loaded_encoder)
        for label in whole.labels:
            pipe.add_label(label)
        # An example with no annotation is enough to set up the pipeline. The real fit follows.
        nlp.initialize(lambda: [Example.from_dict(nlp.make_doc("text"), {})])
        if not rows:
            return Trained(nlp, pipe, remarks=list(_remarks(data, None)))
        log.info(f"Reading {len(rows):,} texts with {self.encoder_name}.")
        is_weak = np.arange(len(rows)) >= len(whole.rows)
        fit = pipe.fit_closed_form(examples, customers_among(rows, whole.rows), is_weak)
        left_out = _LeftOutDocs(nlp, pipe, fit, examples, whole, data.sampled, data.judged)
        return Trained(nlp, pipe, left_out, list(_remarks(data, fit)))


@dataclass(frozen=True)
class _LeftOutDocs:
    """The tagger's predictions for its own training Docs, with each fold left out in turn.

    The component itself makes them, with a fold's weights in place of its own. So a promise sees
    just what it will see in use, such as redaction's second reading of a text in lower case.
    """

    nlp: Language
    pipe: SequencePipe
    fit: TaggerFit
    examples: Sequence[Example]  # Those of `whole`, and then the weak ones.
    whole: Dataset
    sampled: Dataset  # These rows come first in `whole`.
    judged: Dataset  # The sampled rows, with any skipped ones among them.

    @cached_property
    def _as_new(self) -> list[Readout]:
        """For each Doc, the readout that knows nothing of it, its near-copies or its customer."""
        return _by_doc(self.fit.folds, self.fit.readouts)

    def _turns(self, numbers: Sequence[int], readouts: list[Readout]) -> Iterator[list[Example]]:
        """Yield runs of these examples, each while the component predicts with its readout."""
        for _, same in groupby(numbers, key=lambda number: id(readouts[number])):
            run = list(same)
            with predicting_with(self.pipe.model, readouts[run[0]], self.fit.cache):
                yield [self.examples[number] for number in run]

    def _turns_with_skipped(self, readouts: list[Readout]) -> Iterator[list[Example]]:
        """Yield runs of the judged rows. The saved model predicts those that it never saw."""
        number_of = {id(row): number for number, row in enumerate(self.sampled.rows)}
        for is_sampled, rows in groupby(self.judged.rows, key=lambda row: id(row) in number_of):
            if is_sampled:
                yield from self._turns([number_of[id(row)] for row in rows], readouts)
            else:
                with predicting_with(self.pipe.model, None, self.fit.cache):
                    yield list(self.judged.subset(rows).examples(self.nlp))

    def _score(self, numbers: Sequence[int], readouts: list[Readout]) -> float:
        tags = [
            scores.tags
            for examples in self._turns(numbers, readouts)
            for scores in self.pipe.predict([example.predicted for example in examples])
        ]
        targets = np.concatenate([self.fit.data.targets[number] for number in numbers])
        right, predicted, true = self.pipe.count_matches(np.concatenate(tags), targets)
        return 2 * right / max(predicted + true, 1)

    def quality(self, data: Dataset) -> float:
        wanted = set(map(id, data.rows))
        numbers = [number for number, row in enumerate(self.whole.rows) if id(row) in wanted]
        return self._score(numbers, self._as_new)

    def _judged(self, readouts: list[Readout], detail: Detail) -> Evidence:
        judged, collector = self.judged, Collector(self.nlp, self.pipe, detail)
        collector.about_examples = {"customer": judged.customers()}
        with progress(judged.rows, "Scoring", len(judged.rows)) as bar:
            for examples in self._turns_with_skipped(readouts):
                collector.add_all(examples)
                bar.update(len(examples))
        evidence = collector.evidence()
        assert evidence is not None
        # The component has been trained on every Doc, but these readouts have not.
        unseen = np.zeros(len(evidence.docs), bool)
        return replace(evidence, docs=replace(evidence.docs, trained_on=unseen))

    def _curve(self) -> dict[int, float]:
        """The score on the sampled rows, after fitting on half of the Docs and on nine tenths."""
        fit, numbers = self.fit, range(len(self.sampled.rows))
        halves = as_new_texts(fit.runs, 2, fit.data.groups)
        by_half = _by_doc(halves, [fit.without(half.unseen) for half in halves])
        is_true = ~fit.data.is_weak
        return {
            max(round(np.mean([(is_true & ~fold.unseen).sum() for fold in folds])), 1): self._score(
                numbers, readouts
            )
            for folds, readouts in ((halves, by_half), (fit.folds, self._as_new))
        }

    def on_every_row(self, detail: Detail) -> Evidence:
        return replace(self, sampled=self.whole, judged=self.whole)._judged(self._as_new, detail)

    def evidence(self, detail: Detail) -> LeftOutEvidence:
        fit, n_sampled, recurring = self.fit, len(self.sampled.rows), None
        folds = among_relatives(fit.data.groups, fit.data.units)
        if folds := [fold for fold in folds if fold.predicted[:n_sampled].any()]:
            readouts = list(self._as_new)
            for fold in folds:
                readout = fit.without(fold.unseen)
                for number in np.flatnonzero(fold.predicted):
                    readouts[number] = readout
            recurring = self._judged(readouts, detail)
        return LeftOutEvidence(self._judged(self._as_new, detail), recurring, None, self._curve())


def _by_doc(folds: Sequence[Fold], readouts: Sequence[Readout]) -> list[Readout]:
    """Give each Doc the readout of the fold that predicts it. A weak Doc in no fold gets any."""
    fold_of: NDArray = np.array([fold.predicted for fold in folds]).argmax(axis=0)
    return [readouts[number] for number in fold_of]
