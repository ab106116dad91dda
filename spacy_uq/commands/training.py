"""`spacy-uq train`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from ..core.predictions import Task
from ..core.request import Request
from ..data.output import Output
from ..data.reader import Reading
from ..data.rows import log
from ..data.training_files import read_training_files
from ..nn.classifier import Mode
from ..pipeline.storage.loading import use_device
from .model_choice import ModelOptions
from .training_run import TrainingRun

Files = str | Path | Sequence[str | Path]
_USUAL_PROMISES, _USUAL_NOVELTY = {"precision": 0.95, "coverage": 0.95}, 0.95


def _listed(files: Files | None) -> list[Any]:
    return [files] if isinstance(files, str | PathLike) else list(files or ())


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
    coverage: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    max_novelty: float | None = None,
    risk: float = 0.1,
    seed: int = 0,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, dict[str, Any]]:
    """From labelled files to a calibrated pipeline in `output`, with `report.html` inside.

    train_only: files whose rows were not drawn at random, and so neither calibrate nor score.
    encoder: a Hugging Face model, or "none". By default a small one is used where it pays.

    Precision, coverage and `max_novelty` are 0.95 unless given. A promise that the data cannot
    support is left out, with a warning. Returns figures as `evaluate` does, from predictions for
    texts that the model had not seen.
    """
    files, marked = _listed(data), _listed(train_only)
    for name in [*files, *marked] or ["-"]:  # none of them may be overwritten
        target = Output(output, force=force, source=name, folder=True)
    use_device(gpu)
    asked = Request.of(
        risk, None, max_novelty, coverage=coverage, precision=precision, recall=recall
    )
    rows = read_training_files(files, marked, reading, task)
    asked.check_tasks([rows.sampled.task])
    request = Request({**_USUAL_PROMISES, **asked.levels}, risk, {}, max_novelty or _USUAL_NOVELTY)
    options = ModelOptions(mode, lang, vectors, encoder, config, steps, seed, gpu)
    run = TrainingRun(rows, options, request.for_task(rows.sampled.task))
    with target.folder() as folder:
        run.nlp.to_disk(folder)
        page = run.report(", ".join(Path(name).name for name in files))
        (folder / "report.html").write_text(page, "utf-8")
    log.info(f"Wrote {output}, with its config.cfg and report.html.")
    return {run.assessment.component: run.assessment.figures}
