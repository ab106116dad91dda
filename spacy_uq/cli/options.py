"""The arguments that several commands share."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from ..core.predictions import Task
from ..files.reader import FORMAT_NAMES
from ..pipeline.storage.loading import import_code

Model = Annotated[str, Argument(metavar="MODEL", help="A pipeline's folder or name, or hf:NAME.")]
Data = Annotated[str, Argument(metavar="DATA", help="A labelled file, a folder, or - for stdin.")]
Input = Annotated[str, Argument(metavar="INPUT", help="A file, a folder, or - for stdin.")]
Folder = Annotated[Path, Option("--output", "-o", help="The folder for the pipeline.")]
Results = Annotated[
    str | None,
    Option("--output", "-o", help="A file, whose suffix picks the format. Default: stdout."),
]
Force = Annotated[bool, Option("--force", "-f", help="Replace the output if it exists.")]
Component = Annotated[str | None, Option(help="Which one, in a pipeline with several.")]
Gpu = Annotated[int, Option(help="A GPU's number, or -1 for the CPU.")]
TaskOption = Annotated[Task | None, Option(help="Default: inferred from the annotation.")]


def _level(meaning: str) -> Any:
    text = f"{meaning} For a label of its own, repeat it as LABEL=0.99."
    return Option(parser=_label_and_level, metavar="[LABEL=]SHARE", help=text)


def _label_and_level(text: str) -> tuple[str, float]:
    label, _, level = text.rpartition("=")
    try:
        return label.strip(), float(level)
    except ValueError:
        raise BadParameter(f"write it as 0.95, or as LABEL=0.95: got {text!r}.") from None


def levels(**given: list | None) -> dict[str, Any]:
    """By promise: None, its one level, or a level for each label."""
    found: dict[str, Any] = {}
    for name, pairs in given.items():
        by_label = dict(pairs or ())
        if "" in by_label and len(by_label) > 1:
            raise BadParameter("give one level, or name a label in each.", param_hint=f"--{name}")
        found[name] = by_label.get("", by_label or None)
    return found


Precision = Annotated[list[Any] | None, _level("The share of answers that must be right.")]
Coverage = Annotated[list[Any] | None, _level("The share of label sets with the true label.")]
Recall = Annotated[list[Any] | None, _level("The share of true entities among the candidates.")]
Redact = Annotated[list[Any] | None, _level("The share of true mentions to hide whole.")]
Ray = Annotated[bool, Option("--ray", help="Share the work among Ray workers.")]
Address = Annotated[str | None, Option(help="A Ray cluster's. Default: a local Ray.")]
Workers = Annotated[int | None, Option(help="Default: one for each CPU, or each GPU.")]
MaxNovelty = Annotated[
    float | None,
    Option(help="Abstain on text stranger than this share of the data. 1 turns it off."),
]
Audit = Annotated[
    float | None, Option(help="The share of the answered texts to mark for a person to check.")
]
Risk = Annotated[float, Option(help="The chance that a promise, other than coverage, may fail.")]
LabelMap = Annotated[
    list[str] | None,
    Option(
        metavar="MODEL=DATA,...",
        help="The data's names for the model's labels: PERSON=PER,GPE=LOC, or JSON or its file.",
    ),
]


def _import_code(paths: list[Path] | None) -> None:
    for path in paths or ():
        try:
            import_code(path)
        except Exception as error:  # the user's own code may raise anything
            raise BadParameter(f"cannot run {path}: {error!r}") from None


Code = Annotated[
    list[Path] | None,
    Option(callback=_import_code, help="A Python file that defines components of your own."),
]
Json = Annotated[Path | None, Option(help="Also write the figures to this file.")]
Html = Annotated[Path | None, Option(help="Also write the report to this file.")]
Strict = Annotated[bool, Option("--strict", help="Exit with status 3 if a promise is broken.")]


def _reading(kind: Any, text: str, *names: str) -> Any:
    return Annotated[kind | None, Option(*names, help=text, rich_help_panel="Reading the file")]


_READING = {
    "format": _reading(Literal[FORMAT_NAMES], "Default: told from the content."),
    "text_column": _reading(list[str], "A name, or a position from 1. Repeat it to join several."),
    "label_column": _reading(list[str], "The same. Repeat it for a yes-or-no column a label."),
    "group_column": _reading(str, "The customer or thread, or none. Default: told by its name."),
    "label_names": _reading(list[str], "What the numbers 0, 1, 2… stand for: O,B-PER,I-PER."),
    "header": _reading(bool, "Whether the first row names the columns.", "--header/--no-header"),
    "delimiter": _reading(str, "One character, or 'tab'."),
    "encoding": _reading(str, "Such as cp1251. Default: Unicode, or else Windows-1252."),
    "sheet": _reading(str, "The name of an Excel sheet."),
}


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the reading options in place of the command's `**reading`."""
    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    ]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return command


def parse_label_map(values: list[str] | None) -> dict[str, str] | None:
    if not values:
        return None
    pairs: list[Any] = []
    for value in values:
        if value.endswith(".json") and Path(value).is_file():
            value = Path(value).read_text("utf-8-sig")
        try:
            is_json = value.lstrip().startswith("{")
            pairs += (
                json.loads(value).items() if is_json else (p.split("=") for p in value.split(","))
            )
        except ValueError as error:
            raise BadParameter(f"not valid JSON: {error}", param_hint="--label-map") from None
    if not all(len(p) == 2 and all(isinstance(x, str) and x.strip() for x in p) for p in pairs):
        raise BadParameter("write it as PERSON=PER,GPE=LOC.", param_hint="--label-map")
    return {ours.strip(): theirs.strip() for ours, theirs in pairs}
