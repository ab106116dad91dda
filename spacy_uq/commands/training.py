"""`spacy-uq train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from spacy.language import Language

from ..data.dataset import Dataset, LabelledFile
from ..data.output import Output
from ..data.reader import Reading
from ..data.rows import DataError, log
from ..data.split import by_sentence, distinct_texts, split, warn_of_conflicts
from ..nn.classifier import Mode
from ..pipeline.calibration.calibrate import calibrate
from ..pipeline.calibration.request import PROMISES, CalibrationError, Request
from ..pipeline.storage.loading import use_device
from ..pipeline.training.targets import Task
from ..report.page import report_page
from .evaluation import assess
from .pipelines import scorers
from .training_config import choose_config, component_in, fit_length
from .training_loop import fit

_FEWEST_TEXTS = 20
# Dev, calibration and test: each one's share, and the fewest and most texts that it gets.
_HELD_OUT = ((0.08, 2, 2000), (0.12, 12, 5000), (0.10, 2, 5000))
_USUAL_PROMISES = {"precision": 0.95, "coverage": 0.95}


def _divide(data: Dataset, seed: int) -> list[Dataset]:
    if distinct_texts(data) < 5 * _FEWEST_TEXTS:
        data = by_sentence(data)
    if (count := distinct_texts(data)) < _FEWEST_TEXTS:
        raise DataError(
            f"{data.name}: training needs {_FEWEST_TEXTS} different labelled texts or more, and "
            f"there are {count}."
        )
    if data.task == "textcat" and len(data.labels) < 2:
        raise DataError(f"{data.name}: every row has the label {data.labels[0]!r}. Add another.")
    warn_of_conflicts(data)
    shares = [
        min(max(share, fewest / count), most / count, 0.3) for share, fewest, most in _HELD_OUT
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
    nlp: Language, held_out: Dataset, known: Dataset, promises: Mapping[str, Any], risk: float
) -> list[str]:
    """Returns what the data cannot support."""
    examples, refused, kept = held_out.examples(nlp), [], {}

    def refusal(**asked: Any) -> str | None:
        try:
            calibrate(nlp, examples, risk=risk, **asked)
        except CalibrationError as error:
            return str(error).partition(". ")[2]  # without "Cannot calibrate NAME"
        return None

    if why := refusal():
        names = " or ".join(promises)
        return [f"The model is not calibrated, and promises no {names}: too little data. {why}"]
    for name, level in promises.items():
        if why := refusal(**{name: level}):
            refused.append(f"The data cannot support a promise of {level} {name}. {why}")
        else:
            kept[name] = level
    reference = [row.text for row in known.rows] if known.task.startswith("textcat") else None
    (summary,) = calibrate(nlp, examples, risk=risk, reference=reference, **kept).values()
    log.info(repr(summary))
    return refused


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
    asked = {"coverage": coverage, "precision": precision, "recall": recall}
    Request(coverage, precision, recall, risk).check_tasks([dataset.task])
    levels = {name: asked[name] or _USUAL_PROMISES.get(name) for name in PROMISES[dataset.task]}
    settings = choose_config(
        dataset.task, config, mode=mode, lang=lang, vectors=vectors, encoder=encoder, seed=seed
    )
    training, dev, calibration, test = _divide(dataset, seed)
    fit_length(settings, training, steps)
    name = component_in(settings, dataset.task)
    log.info(f"Training {name} for up to {settings['training']['max_steps']:,} steps.")
    nlp = fit(settings, training, dev, gpu)

    promises = {promise: level for promise, level in levels.items() if level is not None}
    refused = _calibrate_as_far_as_possible(nlp, calibration, training, promises, risk)
    for message in refused:
        log.warning(message)
    assessment = assess(nlp, next(s for s in scorers(nlp) if s.name == name), test)
    about = f"texts of {Path(dataset.name).name} that neither trained nor calibrated it."
    with target.folder() as folder:
        nlp.to_disk(folder)
        (folder / "report.html").write_text(report_page([assessment], about, refused), "utf-8")
    log.info(f"Wrote {output}, with its config.cfg and report.html.")
    return {name: assessment.figures}
