"""The commands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from .. import __version__, commands
from ..models.nn.classifier import Mode
from ..redaction.stand_ins import Style
from . import options as o
from .in_use import compare, monitor
from .printing import as_a_command, clean_up_when_terminated, print_figures, print_summaries
from .scores import scores
from .two_models import cascade, distill

app = Typer(
    name="spacy-uq",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spacy-uq {__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train text classifiers and entity recognisers that say how far to trust them.

    Example: spacy-uq train tickets.csv -o model
    """


@app.command()
@o.reads_a_file
def train(
    data: Annotated[
        list[str], Argument(metavar="DATA...", help="Labelled files or folders, or - for stdin.")
    ],
    output: o.Folder,
    train_only: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Rows not drawn at random: they train, but never calibrate."),
    ] = None,
    task: o.TaskOption = None,
    mode: Annotated[Mode | None, Option(help="Train a network with this method.")] = None,
    lang: Annotated[str | None, Option(help="The language's code. Default: en.")] = None,
    vectors: Annotated[str | None, Option(help="A pipeline with static vectors.")] = None,
    encoder: Annotated[
        str | None,
        Option(help="A Hugging Face model, or none. Default: a small one, where it pays."),
    ] = None,
    config: Annotated[str | None, Option(help="A config's file, or a shipped one's name.")] = None,
    steps: Annotated[int | None, Option(help="Default: fitted to the size of the data.")] = None,
    precision: o.Precision = None,
    coverage: o.Coverage = None,
    recall: o.Recall = None,
    redact: o.Redact = None,
    max_novelty: o.MaxNovelty = None,
    audit: o.Audit = None,
    risk: o.Risk = 0.1,
    html: Annotated[Path | None, Option(help="Another place for OUTPUT.report.html.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="For the split and the weights.")] = 0,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """From labelled files to a calibrated pipeline and its report.

    Precision, coverage and max-novelty are 0.95 unless given, as far as the data can support them.

    Example: spacy-uq train tickets.csv -o model --precision 0.97
    """
    with as_a_command():
        figures = commands.train(
            data,
            output,
            train_only=train_only,
            task=task,
            mode=mode,
            lang=lang,
            vectors=vectors,
            encoder=encoder,
            config=config,
            steps=steps,
            **o.levels(precision=precision, coverage=coverage, recall=recall, redact=redact),
            max_novelty=max_novelty,
            audit=audit,
            risk=risk,
            html_path=html,
            seed=seed,
            gpu=gpu,
            force=force,
            **reading,
        )
        print_figures(figures, labels=False)


@app.command()
@o.reads_a_file
def calibrate(
    model: o.Model,
    data: o.Data,
    output: o.Folder,
    precision: o.Precision = None,
    coverage: o.Coverage = None,
    recall: o.Recall = None,
    redact: o.Redact = None,
    max_novelty: o.MaxNovelty = None,
    audit: o.Audit = None,
    reviewed: Annotated[
        bool | None,
        Option(
            help="Repair it on rows that abstained or were audited. Default: as the file shows."
        ),
    ] = None,
    risk: o.Risk = 0.1,
    label_map: o.LabelMap = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Calibrate a pipeline, ours or stock spaCy's, on texts that did not train it.

    Example: spacy-uq calibrate en_core_web_sm names.jsonl -o model --label-map PERSON=PER
    """
    with as_a_command():
        summaries = commands.calibrate(
            model,
            data,
            output,
            **o.levels(precision=precision, coverage=coverage, recall=recall, redact=redact),
            max_novelty=max_novelty,
            audit=audit,
            reviewed=reviewed,
            risk=risk,
            label_map=o.parse_label_map(label_map),
            component=component,
            gpu=gpu,
            force=force,
            **reading,
        )
        print_summaries(summaries)


@app.command()
@o.reads_a_file
def predict(
    model: o.Model,
    data: o.Input,
    output: o.Results = None,
    ray: o.Ray = False,
    address: o.Address = None,
    workers: o.Workers = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Label each text, with its confidence, keeping the other columns.

    Example: spacy-uq predict model new.csv -o routed.csv
    """
    with as_a_command():
        commands.predict(
            model,
            data,
            output,
            ray=ray,
            address=address,
            workers=workers,
            component=component,
            gpu=gpu,
            force=force,
            **reading,
        )


@app.command()
@o.reads_a_file
def redact(
    model: o.Model,
    data: o.Input,
    output: o.Results = None,
    style: Annotated[Style, Option(help="[PER], █████, or [PER_1] for one name.")] = "label",
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to leave as it is. Repeat it for several."),
    ] = None,
    no_promise: Annotated[
        bool, Option("--no-promise", help="With no labels, hide whatever looks like a name.")
    ] = False,
    no_patterns: Annotated[
        bool, Option("--no-patterns", help="Do not look for e-mail addresses, phones and the like.")
    ] = False,
    ray: o.Ray = False,
    address: o.Address = None,
    workers: o.Workers = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Hide names, e-mail addresses and private numbers, in every column.

    Example: spacy-uq redact hider export.csv -o safe.csv --keep status
    """
    with as_a_command():
        commands.redact(
            model,
            data,
            output,
            style=style,
            keep=keep,
            no_promise=no_promise,
            no_patterns=no_patterns,
            ray=ray,
            address=address,
            workers=workers,
            gpu=gpu,
            force=force,
            **reading,
        )


@app.command()
@o.reads_a_file
def evaluate(
    model: o.Model,
    data: o.Data,
    json: o.Json = None,
    html: o.Html = None,
    strict: o.Strict = False,
    label_map: o.LabelMap = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Measure accuracy, calibration and the promises, and test for drift.

    Example: spacy-uq evaluate model last_week.csv --html report.html
    """
    with as_a_command():
        broken = None
        try:
            figures = commands.evaluate(
                model,
                data,
                json_path=json,
                html_path=html,
                label_map=o.parse_label_map(label_map),
                component=component,
                strict=strict,
                gpu=gpu,
                force=force,
                **reading,
            )
        except commands.BrokenPromise as error:
            broken, figures = error, error.figures
        if Path("-") not in (json, html):
            print_figures(figures, labels=True)
        if broken:
            raise broken


@app.command()
@o.reads_a_file
def review(
    model: o.Model,
    data: o.Input,
    output: o.Results = None,
    top: Annotated[
        int | None,
        Option("--top", "-n", help="Default: 100 texts to label, or every doubted label."),
    ] = None,
    labelled: Annotated[
        bool | None, Option("--labelled/--unlabelled", help="Default: as most rows are.")
    ] = None,
    folds: Annotated[
        int | None, Option(help="Score out of fold, for rows that trained the model.")
    ] = None,
    audits: Annotated[
        bool | None,
        Option(
            help="Take all that abstain or are marked for audit. Default: if the file has audits."
        ),
    ] = None,
    label_map: o.LabelMap = None,
    component: o.Component = None,
    code: o.Code = None,
    gpu: o.Gpu = -1,
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Find what to label next, or the labels that are probably wrong.

    Prodigy imports a .jsonl output, Label Studio a .json one, and a spreadsheet .xlsx or .csv.

    Example: spacy-uq review model inbox.txt -n 200 -o queue.csv
    """
    with as_a_command():
        commands.review(
            model,
            data,
            output,
            top=top,
            labelled=labelled,
            folds=folds,
            audits=audits,
            label_map=o.parse_label_map(label_map),
            component=component,
            gpu=gpu,
            force=force,
            **reading,
        )


app.command()(monitor)
app.command()(compare)
app.command()(scores)
app.command()(cascade)
app.command()(distill)


@app.command()
@o.reads_a_file
def convert(
    data: o.Input,
    output: Annotated[Path, Option("--output", "-o", help="The .spacy file to write.")],
    task: o.TaskOption = None,
    lang: Annotated[str, Option(help="The language whose tokenizer to use.")] = "en",
    force: o.Force = False,
    **reading: Any,
) -> None:
    """Turn any readable file into a DocBin, for `spacy train`.

    Example: spacy-uq convert export.json -o train.spacy
    """
    with as_a_command():
        commands.convert(data, output, task=task, lang=lang, force=force, **reading)


@app.command()
def configs(
    output: Annotated[Path, Option("--output", "-o", help="The folder.")] = Path("configs"),
    force: o.Force = False,
) -> None:
    """Write the configs for `spacy train` to a folder.

    Example: spacy-uq configs -o configs
    """
    with as_a_command():
        commands.configs(output, force=force)


def main() -> None:
    clean_up_when_terminated()
    app(prog_name="spacy-uq")
