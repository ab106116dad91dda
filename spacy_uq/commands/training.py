"""`spacy-uq train`."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typing_extensions import Unpack

from ..cascades.distillation.advice import how_to_distil
from ..core.calibration.request import Request
from ..files.reader import Reading, listed
from ..files.rows import log
from ..files.secrecy import keeping_data_secret
from ..files.write.model_output import ModelOutput
from ..models.few_shot.vector_cache import keeping_vectors
from ..models.nn.classifier import Mode
from ..pipeline.calibration.from_saved import commands_for_refusals
from ..pipeline.storage.loading import use_device
from ..pipeline.storage.saving import save
from ..report.assessment import Assessment
from ..report.page import report_page
from ..training.all_files import TrainingFiles, read_all_files
from ..training.config import ModelOptions
from ..training.run import TrainingResult, train_and_calibrate
from .shell import flags
from .shell.declaration import REQUIRED, Argument, Flag, command
from .shell.plain_text import figures_text

Files = str | Path | Sequence[str | Path]


def _assessment(result: TrainingResult) -> Assessment:
    scored = result.scored
    return Assessment(
        result.component,
        scored.evidence,
        scored.answers,
        result.calibration,
        scored.texts,
        annotate=scored.annotate,
        drift=scored.drift,
        curve=scored.curve,
        as_saved=scored.as_saved,
    )


def write_trained(
    result: TrainingResult, target: ModelOutput, output: str | Path, names: str
) -> Assessment:
    """Write the pipeline and its report. `names` lists the files that it learnt from."""
    assessment = _assessment(result)
    about = f"texts of {names}{result.how_scored} {result.why_chosen}"
    remedies = list(commands_for_refusals(result.calibration, output))
    page = partial(report_page, [assessment], about, result.notes + remedies, may_drift=False)
    with target.folder(page) as folder:
        save(result.nlp, folder)
    for remedy in remedies:
        log.warning(remedy)
    return assessment


@command(
    example="spacy-uq train tickets.csv -o model --precision 0.97",
    note="--precision, --coverage and --max-novelty are 0.95 by default. A promise that the data "
    "cannot support is left out, with a warning.",
    show=lambda figures, _: figures_text(figures, in_full=False),
    uses_groups=True,
)
def train(
    data: Annotated[
        Files | None,
        Argument(
            "[DATA]...",
            "Labelled files or folders, or - for stdin. With --labels or --weak, they are "
            "optional.",
        ),
    ] = None,
    output: flags.Folder = REQUIRED,
    *,
    train_only: Annotated[
        Files | None,
        Flag(
            "Labelled rows that are not a random sample. They train the model, but no promise "
            "rests on them.",
            metavar="FILE",
        ),
    ] = None,
    unlabelled: Annotated[
        Files | None,
        Flag(
            "Unlabelled texts, like those that the model will see in use. They make a classifier "
            "more accurate when labels are few.",
            metavar="FILE",
        ),
    ] = None,
    labels: flags.LabelList = None,
    weak: Annotated[
        Files | None,
        Flag(
            "Rows that another model labelled. They count for less in training, and no promise "
            "rests on them.",
            metavar="FILE",
        ),
    ] = None,
    task: flags.TaskName = None,
    mode: Annotated[
        Mode | None,
        Flag("Train a neural classifier that estimates its uncertainty by this method."),
    ] = None,
    lang: flags.Lang = None,
    vectors: flags.Vectors = None,
    encoder: Annotated[
        str | None,
        Flag(
            "The Hugging Face model to build on, or `none`. Default: a small model, unless it "
            "does not help."
        ),
    ] = None,
    config: Annotated[
        str | Path | None, Flag("A spaCy config file, or the name of one that `configs` writes.")
    ] = None,
    steps: flags.Steps = None,
    coverage: flags.Coverage = None,
    precision: flags.Precision = None,
    label_precision: flags.LabelPrecision = None,
    recall: flags.Recall = None,
    redact: flags.Redact = None,
    max_novelty: flags.MaxNovelty = None,
    audit: flags.Audit = None,
    risk: flags.Risk = 0.1,
    html_path: Annotated[
        str | Path | None,
        Flag(
            "Where to write the report. Default: OUTPUT.report.html, or no report with --redact.",
            names=("--html",),
            is_output=True,
        ),
    ] = None,
    seed: flags.Seed = 0,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> dict[str, dict[str, Any]]:
    """Train and calibrate a pipeline on labelled files. Write `output` and OUTPUT.report.html.

    train_only: files whose rows were not drawn at random, and so neither calibrate nor score.
    unlabelled: files of texts like those to come. They shape a classifier's view of the texts.
    labels: a file with a label's name on each line, or "name: description". With it, or with
        `weak`, `data` may be left out.
    weak: files with another model's labels. Those weigh less, and neither calibrate nor score.
    encoder: a Hugging Face model, or "none". By default a small one is used where it pays.
    html_path: another place for the report. With `redact`, it is written only there.

    For multi-label, `label_precision` is by default the highest that holds no label back.
    Precision, coverage and `max_novelty` are 0.95 unless given. A promise that the data cannot
    support is left out, with a warning. Returns figures as `evaluate` does, from predictions for
    texts that the model had not seen.
    """
    files = TrainingFiles(
        listed(data),
        listed(train_only),
        listed(unlabelled),
        listed(weak),
        labels,
    )
    report, models = html_path or redact is None, [config, encoder, vectors]
    target = ModelOutput(output, report=report, force=force, source=files.all, models=models)
    use_device(gpu)
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    asked = Request.of(risk, None, max_novelty, audit, label_precision=label_precision, **levels)
    with nullcontext() if redact is None else keeping_data_secret():
        task = task or (None if redact is None else "ner")
        rows = read_all_files(files, reading, task, model=output, seed=seed)
        options = ModelOptions(mode, lang, vectors, encoder, config, steps, seed, gpu)
        with keeping_vectors() if files.unlabelled else nullcontext():
            result = train_and_calibrate(rows, options, asked)
        names = ", ".join(Path(name).name for name in files.labelled or files.all)
        assessment = write_trained(result, target, output, names)
    # Do not suggest distilling a redactor, since the student would have no promise to redact.
    if redact is None and (advice := how_to_distil(result.nlp, output, files.unlabelled)):
        log.info(advice)
    if not report:
        log.info(
            "No report was written, since it would quote the text that is to be hidden. To get "
            "one, pass --html FILE."
        )
    return {assessment.component: assessment.figures}
