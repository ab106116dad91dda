"""Tells a spaCy application how far to trust each prediction."""

from .core.promises.refusal import CalibrationError
from .pipeline.calibration.calibrate import calibrate
from .pipeline.calibration.cascade import cascade
from .pipeline.calibration.compare import compare
from .pipeline.calibration.drift import check_drift
from .pipeline.calibration.monitor import monitor
from .pipeline.calibration.scores import calibrate_scores, load_calibration
from .pipeline.extensions.attributes import register_extensions
from .pipeline.storage.saving import save
from .redaction.redacted_text import redact
from .report.shading import render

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
