"""`spacy-uq calibrate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from typing_extensions import Unpack

from ..core.promises.protocol import Level
from ..core.request import Request
from ..core.summary import Summary
from ..data.reader import Reading
from ..data.rows import log
from ..data.training_files import without_picks
from ..data.writers.output import Output
from ..pipeline.calibration.calibrate import collector_for, fit_or_refuse, install
from ..pipeline.sources.protocol import choose_sources
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..pipeline.storage.saving import save_pipeline
from .matching import matches, read_for


def calibrate(
    model: ModelLike,
    data: str | Path,
    output: str | Path,
    *,
    coverage: Level | None = None,
    precision: Level | None = None,
    recall: Level | None = None,
    redact: Level | None = None,
    max_novelty: float | None = None,
    risk: float = 0.1,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, Summary]:
    """`spacy_uq.calibrate` on a file, saved to `output`. A stock pipeline gets `uq_confidence`."""
    levels = {"coverage": coverage, "precision": precision, "recall": recall, "redact": redact}
    request = Request.of(risk, None, max_novelty, **levels)
    target = Output(output, force=force, source=data, folder=True)
    nlp = open_pipeline(model, gpu, component)
    sources = list(choose_sources(nlp, component).values())
    found = list(matches(sources, read_for(nlp, sources, data, reading, label_map), label_map))
    request.check_tasks([match.source.task for match in found])
    fitted = []
    for match in found:
        match = replace(match, data=without_picks(match.data))
        own = replace(request, label_map=match.label_map)
        collector = collector_for(nlp, match.source, own).add_all(match.examples(nlp))
        fitted.append((match.source, fit_or_refuse(collector, own)))
    summaries = {source.filed_under: install(source, calibration) for source, calibration in fitted}
    for name, summary in summaries.items():
        if seen := summary["trained_on"]:
            total = seen + summary["examples"]
            log.warning(
                f"{name} was trained on {seen:,} of these {total:,} texts: they are left out."
            )
    with target.folder() as folder:
        save_pipeline(nlp, folder)
    log.info(f"Wrote {output}.")
    return summaries
