"""The commands of `spacy-uq`, as functions. They report through the logger `spacy_uq`.

Each takes the keywords of `spacy_uq.files.reader.Reading` to override what is inferred of a file.
"""

from ..files.rows import DataError
from .calibration import calibrate
from .cascading import cascade
from .comparison import compare
from .conversion import convert
from .distillation import distill
from .evaluation import BrokenPromise, evaluate
from .monitoring import monitor
from .prediction import predict
from .redaction import redact
from .reviewing import review
from .scoring import scores
from .shipped import configs
from .training import train

__all__ = [
    "BrokenPromise",
    "DataError",
    "calibrate",
    "cascade",
    "compare",
    "configs",
    "convert",
    "distill",
    "evaluate",
    "monitor",
    "predict",
    "redact",
    "review",
    "scores",
    "train",
]
