"""`spacy-uq calibrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from ..data.output import Output
from ..data.reader import Reading
from ..data.rows import log
from ..pipeline.calibration.calibrate import calibrate as calibrate_in_place
from ..pipeline.calibration.request import PROMISES, Request, Summary
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .pipelines import load_for, served_by


def calibrate(
    model: ModelLike,
    data: str | Path,
    output: str | Path,
    *,
    coverage: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, Summary]:
    """`spacy_uq.calibrate` on a file, saved to `output`. A stock pipeline gets `uq_confidence`."""
    target = Output(output, force=force, source=data, folder=True)
    nlp = open_pipeline(model, gpu)
    served = list(served_by(nlp, load_for(nlp, data, reading, label_map)))
    asked = {"coverage": coverage, "precision": precision, "recall": recall}
    Request(coverage, precision, recall, risk).check_tasks([scorer.task for scorer, _ in served])
    summaries = {}
    for scorer, dataset in served:
        if (seen := scorer.count_seen(dataset)) > len(dataset.rows) / 20:
            log.warning(
                f"{scorer.name} was trained on {seen:,} of these {len(dataset.rows):,} texts, so "
                "it will seem surer than it should. Calibrate on texts that it has not seen."
            )
        promises: dict[str, Any] = {name: asked[name] for name in PROMISES[scorer.task]}
        summaries[scorer.filed_under] = calibrate_in_place(
            nlp,
            dataset.examples(nlp),
            components=[scorer.name],
            risk=risk,
            label_map=scorer.label_map(label_map),
            **promises,
        )[scorer.name]
    with target.folder() as folder:
        nlp.to_disk(folder)
    log.info(f"Wrote {output}.")
    return summaries
