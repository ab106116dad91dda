"""A repair, as a calibration job that `pipeline/calibration/` can fit and install."""

from dataclasses import dataclass

from spacy.language import Language

from ..core.calibration.fitted import Calibration
from ..core.calibration.request import Request
from ..core.promises.refusal import CalibrationError
from ..pipeline.calibration.calibrate import (
    CalibrationJob,
    Reference,
    collector_for,
    labelled_evidence,
)
from ..pipeline.sources.protocol import Source
from .repair import continued, fit_repair
from .reviewed import NO_AUDIT, Review

_NO_CALIBRATION = "It has no calibration to repair. First calibrate it on texts drawn at random."
_ASK_FOR_LESS = "To give this promise up and repair the others, ask only for the others."


@dataclass(frozen=True)
class RepairJob(CalibrationJob):
    """Calibrates a source again, on the rows that its `earlier` calibration sent to people."""

    earlier: Calibration
    review: Review

    @classmethod
    def of(cls, nlp: Language, source: Source, request: Request, review: Review) -> "RepairJob":
        source.host.move_to(nlp)
        if (earlier := source.calibration.current()) is None or earlier.audit is None:
            why = NO_AUDIT if earlier else _NO_CALIBRATION
            raise CalibrationError(f"Cannot repair {source.name}. {why}")
        request = continued(request.for_task(source.task), earlier)
        return cls(collector_for(nlp, source, request, earlier), request, earlier, review)

    def fit_what_is_attainable(self, reference: Reference | None) -> Calibration:
        evidence = labelled_evidence(self.collector)
        repaired = fit_repair(evidence, self.request, self.earlier, self.review)
        return self.collector.completed(repaired, evidence)

    def explain_refusal(self, calibration: Calibration) -> list[str]:
        summary = calibration.summary
        reasons = [summary["repair"], *summary["notes"], *super().explain_refusal(calibration)]
        return [*reasons, _ASK_FOR_LESS] if calibration.promises else reasons
