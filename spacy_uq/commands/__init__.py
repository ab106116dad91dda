"""The commands of `spacy-uq`, as functions. They report through the logger `spacy_uq`.

Each command is one file here, with its function, its flags and the text that it prints. A command
that reads a file takes the keywords of `Reading`, which override what is inferred of the file.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ..files.rows import DataError
from .failures import BrokenPromise

if TYPE_CHECKING:
    from .calibration import calibrate as calibrate
    from .cascading import cascade as cascade
    from .comparison import compare as compare
    from .conversion import convert as convert
    from .distillation import distill as distill
    from .evaluation import evaluate as evaluate
    from .exporting import export as export
    from .labelling_page import label as label
    from .monitoring import monitor as monitor
    from .prediction import predict as predict
    from .redaction import redact as redact
    from .reviewing import review as review
    from .scoring import scores as scores
    from .shipped import configs as configs
    from .training import train as train


class Listing(NamedTuple):
    """What `spacy-uq --help` knows of a command without importing its module, and so spaCy."""

    module: str
    summary: str


COMMANDS = {
    "train": Listing("training", "From labelled files to a calibrated pipeline and its report."),
    "calibrate": Listing(
        "calibration",
        "Calibrate a pipeline, ours or stock spaCy's, on texts that did not train it.",
    ),
    "predict": Listing(
        "prediction", "Label each text, with its confidence, keeping the other columns."
    ),
    "redact": Listing(
        "redaction", "Hide names, e-mail addresses and private numbers, in every column."
    ),
    "evaluate": Listing(
        "evaluation", "Measure accuracy, calibration and the promises, and test for drift."
    ),
    "review": Listing(
        "reviewing", "Find what to label next, or the labels that are probably wrong."
    ),
    "label": Listing(
        "labelling_page", "Label texts in a local page, which learns and shows the promise growing."
    ),
    "monitor": Listing(
        "monitoring", "Test the promises on reviewed rows, or look for drift in unlabelled ones."
    ),
    "compare": Listing(
        "comparison",
        "Test whether one model is better than another, on texts that trained neither.",
    ),
    "scores": Listing(
        "scoring",
        "Calibrate a model's answers that are already in a table, and apply that to new ones.",
    ),
    "cascade": Listing(
        "cascading",
        "Join a fast model and a strong one, which reads only what the first is unsure of.",
    ),
    "distill": Listing(
        "distillation", "Train a fast model on a large one's answers, with no labels."
    ),
    "export": Listing(
        "exporting",
        "Write a classifier and its promises as one ONNX graph, to serve without spaCy.",
    ),
    "convert": Listing("conversion", "Turn any readable file into a DocBin, for `spacy train`."),
    "configs": Listing("shipped", "Write the configs for `spacy train` to a folder."),
}
__all__ = ["BrokenPromise", "DataError", *COMMANDS]


def __getattr__(name: str) -> Any:
    """Import a command's module when its function is first asked for."""
    if name not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{COMMANDS[name].module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *COMMANDS})
