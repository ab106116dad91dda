"""The commands for a model that is in use."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import commands
from ..commands.monitoring import ReviewsDue
from . import options as o
from .printing import as_a_command, print_comparisons, print_statuses


@o.reads_a_file
def monitor(
    model: o.Model,
    data: o.Input,
    alpha: Annotated[float, Option(help="The chance of ever raising a false alarm.")] = 0.05,
    json: o.Json = None,
    html: o.Html = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Test the promises on reviewed rows, or look for drift in unlabelled ones.

    It exits with status 3 if a promise is broken, and 1 while a frequent text awaits a review.

    Example: spacy-uq monitor model reviewed.csv --html monitor.html
    """
    with as_a_command():
        printing = Path("-") not in (json, html)
        try:
            figures = commands.monitor(
                model,
                data,
                alpha=alpha,
                json_path=json,
                html_path=html,
                strict=True,
                component=component,
                gpu=gpu,
                force=force,
                **reading,
            )
        except (commands.BrokenPromise, ReviewsDue) as error:
            print_statuses(error.figures if printing else {})
            raise
        print_statuses(figures if printing else {})


@o.reads_a_file
def compare(
    old: Annotated[str, Argument(metavar="OLD", help="A pipeline's folder or name, or hf:NAME.")],
    new: Annotated[str, Argument(metavar="NEW", help="The one that may replace it.")],
    data: o.Data,
    precision: Annotated[
        float | None, Option(help="To give the shares answered at. Default: the promised one.")
    ] = None,
    json: o.Json = None,
    label_map: o.LabelMap = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Test whether one model is better than another, on texts that trained neither.

    Example: spacy-uq compare model retrained last_week.csv
    """
    with as_a_command():
        figures = commands.compare(
            old,
            new,
            data,
            precision=precision,
            json_path=json,
            label_map=o.parse_label_map(label_map),
            component=component,
            gpu=gpu,
            force=force,
            **reading,
        )
        print_comparisons({} if json == Path("-") else figures)
