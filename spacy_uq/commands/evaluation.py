"""`spacy-uq evaluate`."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Unpack

from spacy.language import Language
from spacy.training import Example

from ..data.dataset import Dataset
from ..data.output import Output
from ..data.reader import Reading
from ..data.rows import DataError, log, quoted
from ..pipeline.calibration.drift import check_drift
from ..pipeline.calibration.request import CalibrationError
from ..pipeline.components.confidence import StockConfidence
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..report.assessment import Assessment
from ..report.page import report_page
from .pipelines import Scorer, load_for, progress, served_by


def assess(
    nlp: Language, scorer: Scorer, data: Dataset, label_map: Mapping[str, str] | None = None
) -> Assessment:
    texts, names = [row.text for row in data.rows], scorer.label_map(label_map)
    labels = list(scorer.pipe.labels)
    docs = progress(nlp.pipe(texts), "Scoring", len(texts))
    # A label that only the model has is false, in a file that lists each text's true labels.
    references = data.with_labels(scorer.labels_in_data(label_map)).references(nlp)
    examples = [Example(doc, gold) for doc, gold in zip(docs, references, strict=True)]
    unjudged = []
    if scorer.task == "ner" and isinstance(scorer.pipe, StockConfidence):
        # A stock pipeline knows many kinds of entity that a user's data never marks.
        unjudged = [label for label in labels if names.get(label, label) not in data.labels]
    drift = None
    if scorer.fit:
        with suppress(CalibrationError):  # too few texts
            drift = check_drift(nlp, texts)[scorer.name]
    summary = scorer.fit.get("summary", {})
    return Assessment(
        scorer.filed_under, scorer.pipe.task, labels, examples, summary, names, unjudged, drift
    )


def check_labels(scorer: Scorer, data: Dataset, label_map: Mapping[str, str] | None) -> None:
    ours = sorted(scorer.labels_in_data(label_map))
    unknown = sorted(set(data.labels).difference(ours))
    if unknown == data.labels:
        raise DataError(
            f"{data.name}: none of its labels {quoted(unknown, 200)} is among the model's "
            f"{quoted(ours, 200)}. If only the names differ, pass --label-map."
        )
    if unknown:
        log.warning(
            f"The model cannot predict the data's {quoted(unknown, 200)} (see --label-map)."
        )


def evaluate(
    model: ModelLike,
    data: str | Path,
    *,
    json_path: str | Path | None = None,
    html_path: str | Path | None = None,
    label_map: Mapping[str, str] | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, dict[str, Any]]:
    """Score a pipeline on labelled `data`, and test for drift. Returns figures by component."""
    json_file, html_file = (
        None if path is None else Output(path, force=force, source=data)
        for path in (json_path, html_path)
    )
    if json_file and html_file and json_file.path == html_file.path:
        raise ValueError(f"The JSON and the HTML cannot both be written to {json_path}.")
    nlp = open_pipeline(model, gpu)
    assessments, notes = [], []
    for scorer, dataset in served_by(nlp, load_for(nlp, data, reading, label_map)):
        check_labels(scorer, dataset, label_map)
        if (seen := scorer.count_seen(dataset)) > len(dataset.rows) / 20:
            notes.append(
                f"{scorer.name} was trained on {seen:,} of these {len(dataset.rows):,} texts, so "
                "the figures flatter it."
            )
            log.warning(notes[-1])
        assessments.append(assess(nlp, scorer, dataset, label_map))
    figures = {assessment.component: assessment.figures for assessment in assessments}
    with ExitStack() as outputs:
        if json_file:
            outputs.enter_context(json_file.file()).write(f"{json.dumps(figures, indent=2)}\n")
        if html_file:
            page = report_page(assessments, f"texts of {Path(dataset.name).name}.", notes)
            outputs.enter_context(html_file.file()).write(page)
    return figures
