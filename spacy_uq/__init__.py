"""Tells a spaCy application how far to trust each prediction.

Each public name is imported when it is first used. spaCy imports this package in every process
that makes a pipeline, and `spacy-uq --help` should not have to wait for spaCy and torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "CalibrationError",
    "calibrate",
    "calibrate_scores",
    "cascade",
    "check_drift",
    "compare",
    "explain",
    "load_calibration",
    "monitor",
    "redact",
    "register_extensions",
    "render",
    "save",
]

_DEFINED_IN = {
    "CalibrationError": "spacy_uq.core.promises.refusal",
    "calibrate": "spacy_uq.calibrating",
    "calibrate_scores": "spacy_uq.tables.calibration",
    "cascade": "spacy_uq.cascades.fitting",
    "check_drift": "spacy_uq.monitoring.drift",
    "compare": "spacy_uq.monitoring.comparing",
    "explain": "spacy_uq.pipeline.annotation.explaining",
    "load_calibration": "spacy_uq.tables.calibration",
    "monitor": "spacy_uq.monitoring.watching",
    "redact": "spacy_uq.redaction.redacted_text",
    "register_extensions": "spacy_uq.pipeline.annotation.attributes",
    "render": "spacy_uq.report.shading",
    "save": "spacy_uq.pipeline.storage.saving",
}

if TYPE_CHECKING:
    from .calibrating import calibrate
    from .cascades.fitting import cascade
    from .core.promises.refusal import CalibrationError
    from .monitoring.comparing import compare
    from .monitoring.drift import check_drift
    from .monitoring.watching import monitor
    from .pipeline.annotation.attributes import register_extensions
    from .pipeline.annotation.explaining import explain
    from .pipeline.storage.saving import save
    from .redaction.redacted_text import redact
    from .report.shading import render
    from .tables.calibration import calibrate_scores, load_calibration
else:  # Type checkers do not see `__getattr__`, so they still report a misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _DEFINED_IN:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_DEFINED_IN[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
