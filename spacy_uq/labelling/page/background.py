"""The thread that keeps the model up with the labels, so that the page never waits for it."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...core.copies import Outline, reusing_outlines
from ...files.rows import DataError, log
from ...models.few_shot import encodings
from ...models.few_shot.vector_cache import keeping_vectors
from ...training.run import TrainingResult
from .desk import Desk, Snapshot
from .figures import Figures, figures_of
from .finishing import write_answers
from .live_model import DoubtedLabel, Hint, LiveModel

_PICKS_A_ROUND, _FEWEST_PICKS, _DRAWS_AHEAD = 25, 5, 15


class Activity(NamedTuple):
    what: str
    done: int = 0
    total: int = 0  # It is 0 if the work cannot be counted.


class _Stopped(Exception):
    """The command is ending, in the middle of a long job."""


def _keep_out_of_collections() -> None:
    """Have the garbage collector pass over all that is loaded now, since it stops every thread."""
    gc.collect()
    gc.freeze()


class Background:
    """The server reads its public attributes, each of which is replaced and never changed.

    save_model: writes a result's pipeline and report.
    """

    def __init__(
        self,
        desk: Desk,
        answers: Path,
        save_model: Callable[[TrainingResult], object],
        *,
        encoder: str | None = None,
        risk: float = 0.1,
    ) -> None:
        self._desk, self._answers, self._save_model = desk, answers, save_model
        self._encoder, self._risk = encoder, risk
        self._model: LiveModel | None = None
        self._encodings: encodings.Encodings = {}
        self._outlines: dict[str, Outline] = {}
        self._sample_size = 0
        self._picked_for: object = None  # The fit that last chose picks.
        self._is_stopping = self._is_quiet = self._wants_doubts = False

        self.activity: Activity | None = Activity("Loading the model")
        self.problem: str | None = None
        self.figures = Figures()
        self.hints: Mapping[str, Hint] = {}
        self.doubts: Mapping[int, DoubtedLabel] = {}
        self.fitted_on: Snapshot | None = None
        self.doubted_on: Snapshot | None = None
        self.finished_on: Snapshot | None = None
        self.is_finishing = False
        self.finished: dict[str, Any] | None = None

    def ask_for_doubts(self) -> None:
        self._wants_doubts = True
        self._desk.changed.set()

    def ask_to_finish(self) -> None:
        self.finished, self.problem, self.is_finishing = None, None, True
        self._desk.changed.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="spacy-uq model", daemon=True)

        def is_shown(record: logging.LogRecord) -> bool:
            """Each fit would otherwise repeat all that `train` says."""
            return not self._is_quiet or record.thread != thread.ident

        log.addFilter(is_shown)
        thread.start()
        try:
            yield
        finally:
            self._is_stopping = True
            self._desk.changed.set()
            thread.join()  # Python aborts if it ends while a thread is inside torch.
            log.removeFilter(is_shown)

    def _run(self) -> None:
        with keeping_vectors():
            while not self._is_stopping:
                self._desk.changed.clear()
                try:
                    if self.step():
                        continue
                except _Stopped:
                    return
                except Exception as error:  # The labels are safe, and the user can go on.
                    self._report(error)
                self.activity = None
                self._desk.changed.wait()

    def _report(self, error: Exception) -> None:
        what = "Cannot finish" if self.is_finishing else "The model has a problem"
        problem, self._is_quiet = f"{what}: {error} Your labels are saved.", False
        if problem != self.problem:
            log.warning(problem)
        self.problem, self.is_finishing = problem, False

    def step(self) -> bool:
        """Give each job that is due one turn. Returns whether more of the inbox is to be read."""
        if self._model is None:
            self._model = LiveModel(self._desk, self._encoder, self._risk)
            _keep_out_of_collections()
        model, sample = self._model, self._model.sample
        with encodings.reusing(self._encodings), reusing_outlines(self._outlines):
            if self.is_finishing:
                result, now = self._finished_model(model)
            else:
                self._is_quiet = True
                self._keep_up(model)
                if sample is None or sample.n_read == sample.n_to_read:
                    return False
                self._read_more(model)
                return True
        self._write(result, now)
        return True

    def _read_more(self, model: LiveModel) -> None:
        assert model.sample is not None
        model.sample.read_more(model.encode)
        self._show(Activity("Reading the inbox", model.sample.n_read, model.sample.n_to_read))

    def _show(self, activity: Activity) -> None:
        if self._is_stopping:
            raise _Stopped
        self.activity = activity

    def _keep_up(self, model: LiveModel) -> None:
        desk, size = self._desk, model.sample.size if model.sample else 0
        now, is_new = desk.now, desk.now is not self.fitted_on or size != self._sample_size
        if is_new:
            self._fit(model, now)
            if size != self._sample_size:
                self._sample_size = size
                _keep_out_of_collections()
        if model.result is not None:
            if len(desk.open_picks()) < _FEWEST_PICKS and self._picked_for is not model.result:
                labelled = {entry.text for entry in desk.now.entries.values()}
                self._picked_for, is_new = model.result, True
                picks = model.picks(labelled, _PICKS_A_ROUND)
            else:
                picks = desk.open_picks()
            if is_new:
                texts = [desk.inbox.texts[position] for position in picks]
                texts += [entry.text for entry in desk.next_draws(_DRAWS_AHEAD)]
                self.hints, desk.picks = model.hints(texts), picks
        if self._wants_doubts and now is desk.now:
            self._wants_doubts = False
            self.doubts, self.doubted_on = model.doubts(now), now

    def _fit(self, model: LiveModel, now: Snapshot, *, for_report: bool = False) -> None:
        desk = self._desk
        try:
            if len(now.labels) < (2 if desk.task == "textcat" else 1):
                raise DataError("The model needs more labels to choose from. Add one.")
            result = model.fit(now, for_report=for_report)
        except DataError as error:
            if for_report:
                raise
            model.result, self.figures, self.hints = None, Figures(str(error)), {}
        else:
            assert model.data is not None
            self.figures = figures_of(result, model.data, desk.settings.precision)
            desk.lacks_random_rows = not self.figures.answered and not self.figures.is_enough
        self.fitted_on, self.problem = now, None

    def _finished_model(self, model: LiveModel) -> tuple[TrainingResult, Snapshot]:
        while model.sample and model.sample.n_read < model.sample.n_to_read:
            self._read_more(model)
        self._show(Activity("Writing the model and its report"))
        now, self._is_quiet = self._desk.now, False
        self._fit(model, now, for_report=True)
        assert model.result is not None
        return model.result, now

    def _write(self, result: TrainingResult, now: Snapshot) -> None:
        desk, folder = self._desk, self._desk.folder
        self._save_model(result)

        def on_progress(done: int) -> None:
            self._show(Activity("Answering the inbox", done, len(desk.all_rows)))

        write_answers(result.nlp, desk, now, self._answers, on_progress)
        log.info(f"Wrote the inbox with its answers, {self._answers}.")
        summary = result.calibration.summary if result.calibration else {}
        self.finished = {
            "answered": self.figures.answered,
            "risk": summary.get("risk"),
            "files": list(map(str, (folder.model, folder.report, self._answers, folder.labels))),
        }
        self.finished_on, self.is_finishing = now, False
