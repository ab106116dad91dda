"""`spacy-uq scores`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from ..core.calibration.request import Request
from ..files.reader import Reading, listed
from ..files.rows import counted, log
from ..files.write.records import form_of, write_records
from ..files.write.review_file import review_records
from ..labelling.wrong_labels import disputed
from ..report import wording
from ..report.assessing import assess_scores, reasons_for_doubt
from ..tables.applying import applied_to_file, layout_of
from ..tables.calibration import fit_table, load_calibration
from ..tables.file import read_labelled
from ..tables.fitting import about_rows
from ..tables.layout import NamedColumns
from .failures import Figures, require_kept
from .figure_files import optional_outputs, write_figures
from .shell import flags
from .shell.declaration import Argument, Flag, command
from .shell.plain_text import figures_text, summaries_text

_NAME = "scores"  # It stands where a pipeline's figures have a component's name.
_CROSS_CHECKED = (
    "These rows were also used to calibrate. To keep the figures honest, each row was judged by "
    "thresholds that were set on other rows."
)


def _warn_of_drift(drift: dict[str, Any]) -> None:
    log.warning(wording.drift(drift))


def _rows_go_to_stdout(keywords: Mapping[str, Any]) -> bool:
    return bool(keywords["apply"]) and keywords["output"] is None


def _show(result: Mapping[str, Any], keywords: Mapping[str, Any]) -> str:
    if _rows_go_to_stdout(keywords):
        return ""
    if keywords["calibration"]:
        return figures_text(result["figures"], in_full=True)
    summary = summaries_text({"scores": result["summary"]})
    return f"{summary}\n{figures_text(result['figures'], in_full=False)}"


def _show_failed(figures: Figures, keywords: Mapping[str, Any]) -> str:
    return "" if _rows_go_to_stdout(keywords) else figures_text(figures, in_full=True)


@command(
    example="spacy-uq scores labelled.csv --precision 0.95 --apply new.csv -o routed.csv",
    note="Each row of LABELLED needs its true label. It also needs either a score for every "
    "label, or the model's answer with one score.",
    show=_show,
    show_failed=_show_failed,
    uses_groups=True,
)
def scores(
    data: Annotated[
        str | Path | None, Argument("[LABELLED]", "A table of scores and true labels.")
    ] = None,
    *,
    apply: Annotated[
        str | Path | None,
        Flag(
            "A table of new scores. Its rows are written to --output, each with `confidence`, "
            "`abstain` and `reason`."
        ),
    ] = None,
    output: flags.Results = None,
    coverage: flags.Coverage = None,
    precision: flags.Precision = None,
    label_precision: flags.LabelPrecision = None,
    risk: flags.Risk = 0.1,
    label_map: flags.LabelMap = None,
    score_column: Annotated[
        str | Sequence[str] | None,
        Flag(
            "The column of scores. If each label has a column, repeat this option or give a "
            "range as FIRST..LAST."
        ),
    ] = None,
    prediction_column: Annotated[
        str | None,
        Flag(
            "The column of the model's answers, or `none` to take the label with the highest score."
        ),
    ] = None,
    save: Annotated[
        str | Path | None, Flag("Write the calibration to this file.", is_output=True)
    ] = None,
    calibration: Annotated[
        str | Path | None,
        Flag("Use a calibration that --save wrote, in place of fitting a new one."),
    ] = None,
    json_path: flags.Json = None,
    html_path: flags.Html = None,
    review: Annotated[
        str | Path | None,
        Flag("Write the rows whose labels seem wrong to this file.", is_output=True),
    ] = None,
    strict: flags.Strict = False,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Calibrate on a labelled table of a model's answers, and `apply` that to another table.

    With a saved `calibration`, nothing is fitted: `data`, if given, tests its promises. Returns
    the calibration's `summary`, and `evaluate`'s `figures` for `data`.
    """
    request = Request.of(
        risk, label_map, coverage=coverage, precision=precision, label_precision=label_precision
    )
    if calibration is not None and (request.levels or label_map or save):
        raise ValueError(
            "A saved calibration is used as it is. With --calibration, leave out the promises, "
            "--label-map and --save."
        )
    if data is None and (
        None in (calibration, apply) or json_path or html_path or review or strict
    ):
        raise ValueError(
            "Give a labelled table. Without one, you can only use --calibration with --apply."
        )
    if output is not None and apply is None:
        raise ValueError("--output needs --apply, which names the table of new scores to answer.")
    forms = form_of(output), form_of(review)
    paths = [apply and (output or "-"), save, json_path, html_path, review]
    inputs = [data, apply, calibration]
    results, saved, json_file, html_file, queue = optional_outputs(paths, force, inputs)
    wanted, figures = NamedColumns(listed(score_column), prediction_column), {}
    notes = [] if calibration else [_CROSS_CHECKED]

    fitted = None if calibration is None else load_calibration(calibration)
    if data is not None:
        renamed = fitted.calibration.label_map if fitted else request.label_map
        layout = layout_of(fitted) if fitted else None
        file = read_labelled(data, reading, wanted, renamed, layout)
        about = about_rows(len(file.rows), file.texts, [row.customer for row in file.rows])
        if fitted is None:
            fitted, evidence = fit_table(file.table, file.gold, about, request)
            fitted = replace(fitted, columns=list(file.layout.columns), chance=file.layout.chance)
            log.info(f"The scores are read as {fitted.summary['scale']}.")
        else:
            evidence = fitted.evidence(file.table, file.gold, about)
        assessment = assess_scores(_NAME, fitted, file, evidence, None if calibration else risk)
        figures = {_NAME: assessment.figures}
        for note in reasons_for_doubt(assessment, "The model"):
            notes.append(note)
            log.warning(note)
    assert fitted is not None

    if apply is not None and results:
        if not {"precision", "label_precision"} & fitted.calibration.promises.keys():
            log.warning(
                "No precision is promised, so `abstain` is left empty. Pass --precision to fill it."
            )
        applied = applied_to_file(fitted, apply, reading, wanted, _warn_of_drift)
        count = write_records(applied, results)
        log.info(f"Wrote {counted(count, 'result')}{f' to {output}' if output else ''}.")
    if saved:
        with saved.file("wb") as stream:
            stream.write(fitted.to_bytes())
    if data is not None:
        write_figures([assessment], f"rows of {Path(data).name}.", notes, json_file, html_file)
    if queue:
        items = disputed(evidence, assessment.answers, file.rows, set())
        ranked = sorted(items, key=lambda item: -item.score)
        write_records(review_records(ranked, evidence.predictions.task, forms[1]), queue)
    if strict:
        require_kept(figures)
    return {"summary": fitted.summary, "figures": figures}
