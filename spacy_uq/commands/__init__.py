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
    "train": Listing(
        "training", "Train a model on labelled files, calibrate it, and write a report."
    ),
    "calibrate": Listing(
        "calibration",
        "Add promises to a trained pipeline, using labelled texts that did not train it.",
    ),
    "predict": Listing(
        "prediction", "Run a model on a file, and write each answer with its confidence."
    ),
    "redact": Listing(
        "redaction", "Hide names, e-mail addresses and private numbers, in every column."
    ),
    "evaluate": Listing(
        "evaluation", "Measure a model on labelled texts, check its promises, and test for drift."
    ),
    "review": Listing(
        "reviewing", "Find the texts to label next, or the labels that are probably wrong."
    ),
    "label": Listing(
        "labelling_page", "Label texts in your browser, while a model learns from each label."
    ),
    "monitor": Listing(
        "monitoring", "Check a model in use: its promises on reviewed rows, or drift on new texts."
    ),
    "compare": Listing(
        "comparison",
        "Test whether one model is better than another, on texts that trained neither.",
    ),
    "scores": Listing(
        "scoring",
        "Add promises to any model, from a table of its scores and the true labels.",
    ),
    "cascade": Listing(
        "cascading",
        "Join a fast model to a strong one, which reads only the hard texts.",
    ),
    "distill": Listing(
        "distillation", "Train a fast model to copy a large one, using unlabelled texts."
    ),
    "export": Listing(
        "exporting",
        "Write a classifier and its promises as one ONNX graph, to serve without spaCy.",
    ),
    "convert": Listing(
        "conversion", "Convert a labelled file to a .spacy file, for `spacy train`."
    ),
    "configs": Listing("shipped", "Copy the package's configs for `spacy train` into a folder."),
}
__all__ = ["BrokenPromise", "DataError", *COMMANDS]


def __getattr__(name: str) -> Any:
    """Import a command's module when its function is first asked for."""
    if name not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{COMMANDS[name].module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *COMMANDS})
