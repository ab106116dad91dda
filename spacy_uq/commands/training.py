"""`spacy-uq train`."""

import logging
from pathlib import Path
from typing import Any, Unpack

from spacy.language import Language

from ..core.predictions import KINDS, Task
from ..core.promises.refusal import MIN_DOCS, CalibrationError
from ..core.request import Request
from ..data.dataset import Dataset, LabelledFile, labels_of
from ..data.output import Output
from ..data.reader import Reading
from ..data.rows import DataError, log
from ..data.split import by_sentence, distinct_texts, split, warn_of_conflicts
from ..nn.classifier import Mode
from ..pipeline.calibration.calibrate import collector_for, fit_collected, install
from ..pipeline.sources.protocol import sources_of
from ..pipeline.storage.loading import use_device
from ..pipeline.storage.training_texts import remember
from ..report.page import report_page
from .evaluation import assess
from .matching import Match
from .training_config import choose_config, component_in, fit_length
from .training_loop import fit

_FEWEST_TEXTS = 20
# Each held-out part's share, and the fewest and most texts that it gets.
_DEV, _CALIBRATION, _TEST = (0.08, 2, 2000), (0.12, 12, 5000), (0.10, 2, 5000)
_USUAL_PROMISES = {"precision": 0.95, "coverage": 0.95}
_SPLIT_ARTICLES = (
    "There are too few Docs to divide, so their sentences were divided. The figures and any "
    "promise are for more sentences of these Docs, and new Docs may do worse."
)


def _calibration_part(data: Dataset) -> tuple[float, float, int]:
    """A promise about entities or tags needs enough Docs in which the model will find some."""
    share, _, most = _CALIBRATION
    if not KINDS[data.task].pooled:
        return _CALIBRATION
    marked = sum(bool(labels_of(row, data.task)) for row in data.rows) / len(data.rows)
    return share, 1.5 * MIN_DOCS / marked, most


def _divide(data: Dataset, seed: int) -> list[Dataset]:
    if (count := distinct_texts(data)) < _FEWEST_TEXTS:
        raise DataError(
            f"{data.name}: training needs {_FEWEST_TEXTS} different labelled texts or more, and "
            f"there are {count}."
        )
    if data.task == "textcat" and len(data.labels) < 2:
        raise DataError(f"{data.name}: every row has the label {data.labels[0]!r}. Add another.")
    warn_of_conflicts(data)
    held_out = _DEV, _calibration_part(data), _TEST
    shares = [
        min(max(share, fewest / count), most / count, 0.3) for share, fewest, most in held_out
    ]
    parts = split(data, [1 - sum(shares), *shares], seed, first_sees_all=True)
    if not all(part.rows for part in parts):
        raise DataError(
            f"{data.name}: nearly every one of the {count} texts has a label of its own. Is the "
            "label column the right one?"
        )
    log.info(
        "Split into {:,} texts to train on, {:,} to pick the checkpoint, {:,} to calibrate and "
        "{:,} for the report.".format(*(len(part.rows) for part in parts))
    )
    return parts


def _calibrate_as_far_as_possible(
    nlp: Language, held_out: Match, known: Dataset, request: Request
) -> list[str]:
    """Says which promises are made and which refused, and returns the refusals."""
    collector = collector_for(nlp, held_out.source, request).add_all(held_out.examples(nlp))
    try:
        calibration = fit_collected(collector, request, [row.text for row in known.rows])
    except CalibrationError as error:
        names = " or ".join(request.levels)
        message = f"The model is not calibrated, and promises no {names}: too little data. {error}"
        log.warning(message)
        return [message]
    summary = install(held_out.source, calibration)
    refusals = list(summary.refusals())
    for line in summary.lines():
        log.log(logging.WARNING if line in refusals else logging.INFO, line)
    return refusals


def train(
    data: str | Path,
    output: str | Path,
    *,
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
    risk: float = 0.1,
    seed: int = 0,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, dict[str, Any]]:
    """From a labelled file to a calibrated pipeline in `output`, with `report.html` inside.

    Precision and coverage are 0.95 unless given. A promise that the data cannot support is left
    out, with a warning. Returns the figures on the test split, as `evaluate` does.
    """
    target = Output(output, force=force, source=data, folder=True)
    use_device(gpu)
    loaded = LabelledFile.for_task(data, reading, task)
    dataset = loaded.dataset(task or loaded.infer_task())
    asked = Request.of(risk, coverage=coverage, precision=precision, recall=recall)
    asked.check_tasks([dataset.task])
    request = Request({**_USUAL_PROMISES, **asked.levels}, risk).for_task(dataset.task)
    settings = choose_config(
        dataset.task, config, mode=mode, lang=lang, vectors=vectors, encoder=encoder, seed=seed
    )
    pieces = by_sentence(dataset) if distinct_texts(dataset) < 5 * _FEWEST_TEXTS else dataset
    training, dev, calibration, test = _divide(pieces, seed)
    fit_length(settings, training, steps)
    name = component_in(settings, dataset.task)
    log.info(f"Training {name} for up to {settings['training']['max_steps']:,} steps.")
    nlp = fit(settings, training, dev, gpu)

    source, notes = sources_of(nlp)[name], []
    if len(pieces.rows) > len(dataset.rows):
        log.warning(_SPLIT_ARTICLES)
        notes.append(_SPLIT_ARTICLES)
        # So that `calibrate` and `evaluate` know the whole Docs too.
        places, pipe = {row.place for row in training.rows}, nlp.get_pipe(name)
        whole = (row.text for row in dataset.rows if row.place in places)
        held = {row.text for part in (calibration, test) for row in part.rows}
        remember(pipe.model, (text for text in whole if text not in held))  # type: ignore[attr-defined]
    notes += _calibrate_as_far_as_possible(nlp, Match(source, calibration, {}), training, request)
    assessment = assess(nlp, Match(source, test, {}))
    about = f"texts of {Path(dataset.name).name} that neither trained nor calibrated it."
    with target.folder() as folder:
        nlp.to_disk(folder)
        (folder / "report.html").write_text(report_page([assessment], about, notes), "utf-8")
    log.info(f"Wrote {output}, with its config.cfg and report.html.")
    return {name: assessment.figures}
