"""`spacy-uq scores`, the one command that takes no model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .. import commands
from . import options as o
from .printing import as_a_command, print_figures, print_summaries

Labelled = Annotated[
    str | None, Argument(metavar="[LABELLED]", help="A table of scores and true labels.")
]
ScoreColumn = Annotated[
    list[str] | None,
    Option(help="The one score's column. Repeat it, or give FIRST..LAST, for a column a label."),
]


@o.reads_a_file
def scores(
    data: Labelled = None,
    apply: Annotated[str | None, Option(help="A table to add confidence and abstain to.")] = None,
    output: o.Results = None,
    precision: o.Precision = None,
    coverage: o.Coverage = None,
    risk: o.Risk = 0.1,
    label_map: o.LabelMap = None,
    score_column: ScoreColumn = None,
    prediction_column: Annotated[str | None, Option(help="The model's answer's column.")] = None,
    save: Annotated[Path | None, Option(help="Write the calibration to this file.")] = None,
    calibration: Annotated[Path | None, Option(help="Use this saved one, and fit none.")] = None,
    json: o.Json = None,
    html: o.Html = None,
    review: Annotated[Path | None, Option(help="Write the doubted labels to this file.")] = None,
    strict: o.Strict = False,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Calibrate a model's answers that are already in a table, and apply that to new ones.

    The table has the true label, and a score for each label or an answer with one score.

    Example: spacy-uq scores labelled.csv --precision 0.95 --apply new.csv -o routed.csv
    """
    with as_a_command():
        printing = Path("-") not in (json, html, review) and (
            not apply or output not in (None, "-")
        )
        try:
            found = commands.scores(
                data,
                apply=apply,
                output=output,
                **o.levels(precision=precision, coverage=coverage),
                risk=risk,
                label_map=o.parse_label_map(label_map),
                score_column=score_column,
                prediction_column=prediction_column,
                save=save,
                calibration=calibration,
                json_path=json,
                html_path=html,
                review=review,
                strict=strict,
                force=force,
                **reading,
            )
        except commands.BrokenPromise as error:
            print_figures(error.figures if printing else {}, labels=True)
            raise
        if printing:
            print_summaries({} if calibration else {"scores": found["summary"]})
            print_figures(found["figures"], labels=bool(calibration))
