"""The arguments and flags that several commands share. A command uses them as its annotations."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter

from ...core.predictions import Task
from ...core.promises.protocol import Level
from ...files.reader import FORMAT_NAMES
from ...pipeline.storage.loading import ModelLike, import_code
from .declaration import Argument, Flag


def _parse_levels(texts: list[str]) -> Level:
    """Read one level, such as 0.95, or a level for each label, such as refund=0.99."""
    levels = {}
    for text in texts:
        label, _, level = text.rpartition("=")
        try:
            levels[label.strip()] = float(level)
        except ValueError:
            raise BadParameter(f"write it as 0.95, or as LABEL=0.95: got {text!r}.") from None
    if "" in levels and len(levels) > 1:
        raise BadParameter("give either one level for all labels, or LABEL=0.95 for each label.")
    return levels.get("", levels)


def _parse_label_map(texts: list[str]) -> dict[str, str]:
    """Read pairs such as PERSON=PER,GPE=LOC, a JSON object, or the name of a JSON file."""
    pairs: list[Any] = []
    for text in texts:
        if text.endswith(".json") and Path(text).is_file():
            text = Path(text).read_text("utf-8-sig")
        if not text.lstrip().startswith("{"):
            pairs += (pair.split("=") for pair in text.split(","))
            continue
        try:
            pairs += json.loads(text).items()
        except ValueError as error:
            raise BadParameter(f"not valid JSON: {error}") from None
    for pair in pairs:
        if len(pair) != 2 or not all(isinstance(name, str) and name.strip() for name in pair):
            raise BadParameter("write it as PERSON=PER,GPE=LOC.")
    return {old.strip(): new.strip() for old, new in pairs}


def _run_files(paths: list[str]) -> None:
    for path in paths:
        try:
            import_code(Path(path))
        except Exception as error:  # The user's own code may raise anything.
            raise BadParameter(f"cannot run {path}: {error!r}") from None


def model_argument(metavar: str, role: str = "") -> Argument:
    text = f"{role} A pipeline's folder or package name, or hf:NAME for a Hugging Face model."
    return Argument(metavar, text.strip(), is_model=True)


def output_flag(text: str) -> Flag:
    return Flag(text, names=("--output", "-o"), is_output=True)


def label_map_flag(metavar: str, text: str) -> Flag:
    return Flag(text, metavar=metavar, parse=_parse_label_map)


def _level_flag(meaning: str) -> Flag:
    text = f"{meaning} Repeat it as LABEL=0.99 to give labels their own levels."
    return Flag(text, metavar="[LABEL=]SHARE", parse=_parse_levels)


# What a command reads.
Model = Annotated[ModelLike, model_argument("MODEL")]
Data = Annotated[str | Path, Argument("DATA", "A labelled file, a folder, or - for stdin.")]
Input = Annotated[str | Path, Argument("INPUT", "A file, a folder, or - for stdin.")]
Texts = Annotated[
    str | Path, Argument("INPUT", "Unlabelled texts, like those that the model will see in use.")
]
Component = Annotated[str | None, Flag("The component to use, in a pipeline with several.")]
TaskName = Annotated[
    Task | None, Flag("The kind of labels to learn. Default: detected from the file.")
]
LabelMap = Annotated[
    Mapping[str, str] | None,
    label_map_flag(
        "MODEL=DATA,...",
        "Rename the model's labels to the data's, as in PERSON=PER,GPE=LOC. A JSON object or a "
        "JSON file also works.",
    ),
]
# This flag has no keyword, because a Python program imports its own components.
Code = Annotated[None, Flag("A Python file that defines components of your own.", parse=_run_files)]

# What a command writes.
Folder = Annotated[str | Path, output_flag("The folder to save the pipeline in.")]
Results = Annotated[
    str | Path | None,
    output_flag("The file to write. Its suffix picks the format. Default: stdout."),
]
Json = Annotated[
    str | Path | None,
    Flag("Also write the figures to this file.", names=("--json",), is_output=True),
]
Html = Annotated[
    str | Path | None,
    Flag("Also write the report to this file.", names=("--html",), is_output=True),
]
Force = Annotated[bool, Flag("Replace the output if it exists.", names=("--force", "-f"))]

# The promises.
Precision = Annotated[
    Level | None,
    _level_flag(
        "Promise that this share of the answers are right. The model abstains where it is unsure."
    ),
]
LabelPrecision = Annotated[
    Level | None,
    _level_flag(
        "For a multi-label model, promise that this share of the labels that it gives are right."
    ),
]
Coverage = Annotated[
    Level | None,
    _level_flag(
        "Give each text a set of labels, and promise that this share of sets hold the true label."
    ),
]
Recall = Annotated[
    Level | None,
    _level_flag("List candidate entities, and promise that they hold this share of true entities."),
]
Redact = Annotated[
    Level | None,
    _level_flag("Promise that redaction hides this share of the true mentions completely."),
]
MaxNovelty = Annotated[
    float | None,
    Flag(
        "Abstain on a text that is more unusual than this share of the calibration texts. 1 "
        "turns this off."
    ),
]
Audit = Annotated[
    float | None,
    Flag(
        "Mark this share of the answered texts for a person to check, so that `monitor` can test "
        "the promises."
    ),
]
Risk = Annotated[
    float,
    Flag(
        "The chance that a promise is false because its sample was misleading. Coverage does not "
        "use it."
    ),
]
Strict = Annotated[bool, Flag("Exit with status 3 if a promise is broken.")]

# Training.
Lang = Annotated[str | None, Flag("The language's code, such as de. Default: detected.")]
LabelList = Annotated[
    str | Path | None,
    Flag('A file with one label on each line, as "name" or "name: description".', metavar="FILE"),
]
Vectors = Annotated[
    str | None, Flag("A pipeline whose word vectors to use, such as en_core_web_md.")
]
Steps = Annotated[
    int | None,
    Flag("The number of training steps for a network. Default: chosen by the size of the data."),
]
Seed = Annotated[
    int, Flag("The random seed for splitting the data and for training.", limits=(0, 2**32 - 1))
]

# Where the work runs.
Gpu = Annotated[int, Flag("A GPU's number, or -1 for the CPU.")]
Ray = Annotated[bool, Flag("Share the work among Ray workers.")]
Address = Annotated[str | None, Flag("The address of a Ray cluster. Default: a local Ray.")]
WorkerCount = Annotated[
    int | None, Flag("The number of Ray workers. Default: one for each CPU, or each GPU.")
]


def _reading_flag(kind: Any, text: str, *names: str) -> Any:
    return Annotated[kind | None, Flag(text, names, panel="Reading the file")]


# The flags that stand for a command's `**reading`. There is one for each key of `Reading`.
READING = {
    "format": _reading_flag(
        Literal[FORMAT_NAMES], "The file's format. Default: detected from its content."
    ),
    "text_column": _reading_flag(
        list[str],
        "The column of texts, by name or by position from 1. Repeat it to join several columns.",
    ),
    "label_column": _reading_flag(
        list[str],
        "The column of labels, by name or by position from 1. Repeat it if each label has "
        "its own yes-or-no column.",
    ),
    "group_column": _reading_flag(
        str,
        "The column that says which customer or thread a row is from, or `none`. Default: "
        "detected from the column names.",
    ),
    "label_names": _reading_flag(
        list[str], "The names of the labels that the file numbers 0, 1, 2…, as in O,B-PER,I-PER."
    ),
    "header": _reading_flag(
        bool, "Whether the first row names the columns.", "--header/--no-header"
    ),
    "delimiter": _reading_flag(str, "The character between a table's cells, or 'tab'."),
    "encoding": _reading_flag(
        str, "The text's encoding, such as cp1251. Default: Unicode, or else Windows-1252."
    ),
    "sheet": _reading_flag(str, "The name of the Excel sheet to read."),
}
