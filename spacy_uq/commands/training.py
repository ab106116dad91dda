"""`spacy-uq train`."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ..core.calibration.request import Request
from ..core.predictions import Task
from ..core.promises.protocol import Level
from ..files.reader import Reading
from ..files.rows import log
from ..files.secrecy import keeping_data_secret
from ..files.write.model_output import ModelOutput
from ..models.nn.classifier import Mode
from ..pipeline.storage.loading import use_device
from ..pipeline.storage.saving import save
from ..report.assessment import Assessment
from ..report.page import report_page
from ..training.config import ModelOptions
from ..training.labelled_files import read_training_files
from ..training.run import TrainingResult, train_and_calibrate

Files = str | Path | Sequence[str | Path]


def _listed(files: Files | None) -> list[Any]:
    return [files] if isinstance(files, str | PathLike) else list(files or ())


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
    )


def train(
    data: Files,
    output: str | Path,
    *,
    train_only: Files | None = None,
    task: Task | None = None,
    mode: Mode | None = None,
    lang: str | None = None,
    vectors: str | None = None,
    encoder: str | None = None,
    config: str | Path | None = None,
    steps: int | None = None,
    coverage: Level | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    redact: Level | None = None,
    max_novelty: float | None = None,
    audit: float | None = None,
    risk: float = 0.1,
    html_path: str | Path | None = None,
    seed: int = 0,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, dict[str, Any]]:
    """From labelled files to a calibrated pipeline in `output`, and OUTPUT.report.html.

    train_only: files whose rows were not drawn at random, and so neither calibrate nor score.
    encoder: a Hugging Face model, or "none". By default a small one is used where it pays.
    html_path: another place for the report. With `redact`, it is written only there.

    Precision, coverage and `max_novelty` are 0.95 unless given. A promise that the data cannot
    support is left out, with a warning. Returns figures as `evaluate` does, from predictions for
    texts that the model had not seen.
    """
    files, marked = _listed(data), _listed(train_only)
    report, models = html_path or redact is None, [config, encoder, vectors]
    target = ModelOutput(output, report=report, force=force, source=files + marked, models=models)
    use_device(gpu)
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    asked = Request.of(risk, None, max_novelty, audit, **levels)
    with nullcontext() if redact is None else keeping_data_secret():
        task = task or (None if redact is None else "ner")
        rows = read_training_files(files, marked, reading, task)
    options = ModelOptions(mode, lang, vectors, encoder, config, steps, seed, gpu)
    result = train_and_calibrate(rows, options, asked)
    assessment = _assessment(result)
    names = ", ".join(Path(name).name for name in files)
    about = f"texts of {names}{result.how_scored} {result.why_chosen}"
    page = partial(report_page, [assessment], about, result.notes, may_drift=False)
    with target.folder(page) as folder:
        save(result.nlp, folder)
    if not report:
        log.info("A report would quote what is to be hidden. To have one, pass --html FILE.")
    return {assessment.component: assessment.figures}
