"""Tells a spaCy application how far to trust each prediction."""

from .cascades.fitting import cascade
from .core.promises.refusal import CalibrationError
from .monitoring.comparing import compare
from .monitoring.drift import check_drift
from .monitoring.watching import monitor
from .pipeline.annotation.attributes import register_extensions
from .pipeline.calibration.calibrate import calibrate
from .pipeline.storage.saving import save
from .redaction.redacted_text import redact
from .report.shading import render
from .tables.calibration import calibrate_scores, load_calibration

__version__ = "0.1.0"
__all__ = [
    "CalibrationError",
    "calibrate",
    "calibrate_scores",
    "cascade",
    "check_drift",
    "compare",
    "load_calibration",
    "monitor",
    "redact",
    "register_extensions",
    "render",
    "save",
]
