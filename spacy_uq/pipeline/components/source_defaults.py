"""The parts of the `Source` protocol that are the same for every source with one model."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray
from spacy.tokens import Doc

from ...core.calibration.drift import DriftBaseline
from ...core.calibration.fitted import Calibration
from ...core.predictions import Detail
from ..judging.collect import Collector
from ..sources.protocol import EndedPromise, Purpose
from ..sources.validity.calibration_slot import CalibrationSlot
from ..sources.validity.host import Host, all_pipelines, name_in


class SourceDefaults:
    """`Source` documents each of the public methods."""

    name: str
    host: Host
    calibration: CalibrationSlot
    predict: Callable[..., Any]

    def __setattr__(self, key: str, value: Any) -> None:
        super().__setattr__(key, value)
        # A pipeline sets the names of its components whenever it gains one. That is the only sign
        # that a component gets of having been sourced into another pipeline.
        if key == "name" and hasattr(self, "host"):
            self.host.note_joining()

    def _keep_in_config(self, setting: str, value: Any) -> None:
        """Copy a setting that was assigned as an attribute into the config, so that it is saved."""
        if not name_in(self.host.nlp, self):
            return  # The component is being made from its config.
        for nlp in (self.host.nlp, *all_pipelines()):
            for name, pipe in nlp.components:
                if pipe is self:
                    nlp.get_pipe_config(name)[setting] = value

    def _migrate(self, version: int) -> None:
        """Adjust the settings of a component that is being loaded from this format."""

    def collector_class(self, purpose: Purpose) -> type[Collector]:
        return Collector

    def drift_baseline(self) -> DriftBaseline | None:
        calibration = self.calibration.current()
        return None if calibration is None else calibration.drift

    def drift_profiles(self, docs: Iterable[Doc]) -> list[dict[str, NDArray]]:
        calibration = self.calibration.current()
        assert calibration is not None
        return [
            calibration.drift_profile(scores.profile(), scores.predictions(Detail()))
            for scores in self.predict(docs)
        ]

    def promises_ended_by(self, calibration: Calibration) -> Sequence[EndedPromise]:
        return ()
