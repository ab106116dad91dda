"""One training: from datasets to a calibrated pipeline, and how it does on unseen texts."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..commands.evaluation import assess
from ..core.calibration.cross_checking import cross_checked
from ..core.calibration.fitted import Calibration
from ..core.calibration.fitting import fit_calibration
from ..core.calibration.periods import worse_end
from ..core.calibration.request import Request
from ..core.copies import text_hashes
from ..core.evidence import Docs
from ..core.predictions import Detail
from ..core.promises.protocol import Level
from ..core.promises.refusal import MIN_DOCS, CalibrationError
from ..files.labelled.dataset import Dataset
from ..files.labelled.matching import Match
from ..files.rows import log
from ..pipeline.calibration.calibrate import collector_for, fit_collected, install
from ..pipeline.components.textcat import UQTextCategorizer
from ..pipeline.components.training_texts import remember
from ..pipeline.judging.collect import Collector
from ..pipeline.sources.protocol import sources_of
from ..report.assessment import Assessment
from ..report.page import report_page
from ..stats.conformal import needed_for_coverage
from ..stats.learning_curve import learning_exponent
from .labelled_files import TrainingData
from .left_out import left_out_evidence
from .model_choice import ModelChoice, ModelOptions, Trained
from .parts import FEWEST_TEXTS, divide, require_enough, share_for_promises
from .split import by_sentence, distinct_texts

_SPLIT_ARTICLES = (
    "There are too few Docs to divide, so their sentences were divided. The figures are for more "
    "sentences of these Docs, and new Docs may do worse."
)
_NO_NEW_DOCS = (
    "Refused: a promise of {names} takes {least} Docs that the model has seen no part of. With "
    "about {enough} Docs or more, ask for it by name, and they are held out. If these sentences "
    "have nothing to do with each other, remove the lines that open each Doc."
)
_ALL_FOR_THE_PROMISE = (
    "The promise took most of these Docs, so few trained the model and none were left to score "
    "it. Run `evaluate` on others. More Docs would make it much better."
)
_NOTHING_SAMPLED = (
    f"The model is not calibrated or scored, and promises nothing: that takes {FEWEST_TEXTS} "
    "different texts or more that were drawn at random, beside the train-only ones."
)


def _in_file_order(whole: Dataset, part: Dataset) -> Dataset:
    own = set(map(id, part.rows))
    return whole.subset(row for row in whole.rows if id(row) in own)


class TrainingRun:
    """Making one trains `nlp`, calibrates it as far as the data goes, and gives `assessment`."""

    def __init__(
        self,
        data: TrainingData,
        options: ModelOptions,
        request: Request,
        by_name: Mapping[str, Level],
    ) -> None:
        """The promises that were asked for `by_name` have first call on the Docs."""
        self._calibration_share = share_for_promises(data.sampled, by_name)
        self._notes: list[str] = []  # warnings, which the report repeats
        self._request, self._articles = request, data.sampled
        data = self._usable(data)
        require_enough(data.whole)
        self._choice = ModelChoice(data.whole, options)
        if self._choice.needs_no_dev:
            self.assessment = self._on_all_rows(data)
        else:
            self.assessment = self._on_a_split(data, options.seed)

    def report(self, files: str) -> str:
        about = f"texts of {files} that neither trained nor calibrated it."
        if self._choice.needs_no_dev:
            about = (
                f"texts of {files}, each scored by a model that was fitted without it, and checked "
                "against thresholds that were set without it. The saved model has seen them all, "
                "so its promises are approximate."
            )
        return report_page([self.assessment], f"{about} {self._why}", self._notes, may_drift=False)

    def _warn(self, message: str) -> None:
        log.warning(message)
        self._notes.append(message)

    def _usable(self, data: TrainingData) -> TrainingData:
        if distinct_texts(data.sampled) < 5 * FEWEST_TEXTS and not self._calibration_share:
            data = TrainingData(by_sentence(data.sampled), by_sentence(data.train_only))
        if data.train_only.rows and distinct_texts(data.sampled) < FEWEST_TEXTS:
            self._warn(_NOTHING_SAMPLED)
            return TrainingData(data.sampled.subset([]), data.whole)
        return data

    def _keep(self, trained: Trained) -> None:
        self.nlp, self._why = trained.nlp, trained.why
        self._source = sources_of(trained.nlp)[self._choice.component]
        if trained.why:
            log.info(trained.why)

    def _on_all_rows(self, data: TrainingData) -> Assessment:
        sampled, whole = data.sampled, data.whole
        self._keep(trained := self._choice.fit_on_all(whole, sampled if sampled.rows else whole))
        if not sampled.rows:
            return self._unscored(whole)
        log.info(
            "Fitted on every row. The promises and the report come from leaving each text out in "
            "turn, so the promises are approximate. The report judges each text by thresholds that "
            "were set on other texts, so its shares differ a little from the promises' own."
        )
        pipe, left_out = self._source, trained.left_out
        assert left_out is not None and isinstance(pipe, UQTextCategorizer)
        texts = [row.text for row in sampled.rows]
        examples = list(sampled.examples(self.nlp))  # which come first in `whole`
        about = replace(
            Docs.distinct(len(texts)),
            text_hash=text_hashes(texts),
            group=np.array(sampled.copy_groups()),
            customer=sampled.customers(),
        )
        evidence, recurring, bank = left_out_evidence(pipe, left_out, examples, about)
        curve = left_out.curve(set(texts))
        self._request = replace(self._request, learning=learning_exponent(curve))
        calibration = self._calibrate(
            sampled, lambda asked: fit_calibration(evidence, asked, bank, recurring)
        )
        if calibration is None:
            answers = evidence.predictions.uncalibrated()
        else:
            answers = cross_checked(calibration, evidence, self._request.risk, recurring)
        return Assessment(pipe.name, evidence, answers, calibration, texts, curve=curve)

    def _on_a_split(self, data: TrainingData, seed: int) -> Assessment:
        training, dev, calibration, test = divide(data, seed, self._calibration_share)
        self._keep(self._choice.fit(training, dev))
        if not calibration.rows:
            return self._unscored(dev)
        nlp, source = self.nlp, self._source
        if len(data.sampled.rows) > len(self._articles.rows):
            self._warn(_SPLIT_ARTICLES)
            if len(self._articles.rows) > 1:  # a file that is one Doc is a list of sentences
                names = " or ".join(self._request.levels)
                self._warn(_NO_NEW_DOCS.format(names=names, least=MIN_DOCS, enough=MIN_DOCS + 12))
                self._request = replace(self._request, levels={})
            # So that `calibrate` and `evaluate` know the whole Docs too.
            places, pipe = {row.place for row in training.rows}, nlp.get_pipe(source.name)
            whole = (row.text for row in self._articles.rows if row.place in places)
            held = {row.text for part in (calibration, test) for row in part.rows}
            remember(pipe.model, (text for text in whole if text not in held))  # type: ignore[attr-defined]
        collector = collector_for(nlp, source, self._request)
        calibration = _in_file_order(data.sampled, calibration)
        Match(source, calibration, {}).add_to(
            collector,
            trained_on=np.isin(calibration.copy_groups(), training.copy_groups()),
            in_period=self._worse_end(data.sampled, training, calibration),
        )
        known = [row.text for row in training.rows]
        self._calibrate(calibration, lambda asked: fit_collected(collector, asked, known))
        if not test.rows:
            self._warn(_ALL_FOR_THE_PROMISE)
            return self._unscored(dev)
        return assess(nlp, Match(source, test, {}))

    def _worse_end(self, whole: Dataset, training: Dataset, calibration: Dataset) -> NDArray:
        """Which calibration rows lie at an end of the file where the model does worse.

        Every held-out row helps to find that end, since the calibration rows alone are few.
        """
        known, groups = set(training.copy_groups()), whole.copy_groups()
        places = [place for place, group in enumerate(groups) if group not in known]
        unseen = Match(self._source, whole.subset(whole.rows[i] for i in places), {})
        evidence = unseen.add_to(Collector(self.nlp, self._source, Detail())).evidence()
        found = [] if evidence is None else evidence.docs.position[worse_end(evidence)].tolist()
        period = whole.rows[places[found[0]] : places[found[-1]] + 1] if found else []
        return np.isin(list(map(id, calibration.rows)), list(map(id, period)))

    def _unscored(self, data: Dataset) -> Assessment:
        """With the usual keys, and no figure in them."""
        some = assess(self.nlp, Match(self._source, data.subset(data.rows[:FEWEST_TEXTS]), {}))
        evidence = some.evidence.of_docs(np.zeros(len(some.evidence.docs), bool))
        answers = some.answers.of_docs(np.zeros(len(some.evidence.docs), bool))
        return Assessment(some.component, evidence, answers, some.calibration, [])

    def _calibrate(
        self, data: Dataset, fit: Callable[[Request], Calibration]
    ) -> Calibration | None:
        """Says which promises are made on `data`, and which are refused."""
        request = self._request
        level = request.max_novelty or 1
        if level < 1 and distinct_texts(data) < (needed := needed_for_coverage(level)):
            self._warn(f"max_novelty={level} is left out: it takes {needed} texts to calibrate on.")
            request = replace(request, max_novelty=None)
        try:
            calibration = fit(request)
        except CalibrationError as error:
            names = " or ".join(request.levels)
            self._warn(
                f"The model is not calibrated, and promises no {names}: too little data. {error}"
            )
            return None
        summary = install(self._source, calibration)
        refusals = list(summary.refusals())
        self._notes += refusals
        for line in summary.lines():
            log.log(logging.WARNING if line in refusals else logging.INFO, line)
        return calibration
