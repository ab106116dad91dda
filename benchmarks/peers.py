"""The pipelines that the speed benchmarks compare. Ours are calibrated on dev."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import spacy
from spacy.pipeline.textcat import DEFAULT_SINGLE_TEXTCAT_MODEL

from spacy_uq import calibrate
from spacy_uq.files.write.output import Output

from .headline import NER, STOCK_NER
from .promises import examples_of
from .runs import Run, Workspace

CALIBRATION_DOCS = 2500  # enough to fill the bank that novelty searches


def _briefly(run: Run, steps: int, n_docs: int) -> Run:
    """For a model whose time hardly depends on how well it has learnt."""
    limits = {"corpora.train.limit": n_docs, "corpora.dev.limit": 10}
    length = {"training.max_steps": steps, "training.eval_frequency": steps - 1}
    return replace(run, name=f"timed-{run.name}", overrides={**run.overrides, **limits, **length})


def _classifier(name: str, config: str, steps: int, settings: dict[str, Any]) -> Run:
    return _briefly(Run(f"{name}-ag_news", config, "ag_news", settings), steps, 32 * steps)


TIMED_STOCK_NER = _briefly(STOCK_NER, 150, 150)
MODES = {
    mode: _classifier(mode, "textcat.cfg", 200, {"components.uq_textcat.mode": mode})
    for mode in ("cvae", "aleatoric", "plain", "mc")
}
# What `nlp.add_pipe("textcat")` gives, and what `spacy init config` writes.
ENSEMBLE = _classifier(
    "ensemble", "stock:textcat", 10, {"components.textcat.model": DEFAULT_SINGLE_TEXTCAT_MODEL}
)
BAG_OF_WORDS = _classifier("bow", "stock:textcat", 10, {})
OURS = {"`uanet_ner`": NER, "`uq_textcat`": MODES["cvae"]}


def promises_for(run: Run) -> dict[str, Any]:
    return {"precision": 0.9} | ({} if run.corpus == NER.corpus else {"coverage": 0.95})


def ready(workspace: Workspace, run: Run) -> Path:
    """Where the pipeline is, as it would be deployed."""
    if run.config.startswith("stock:"):
        return workspace.best(run)
    path = workspace.models / run.name / "calibrated"
    if not path.exists():
        nlp = spacy.load(workspace.best(run))
        examples = examples_of(nlp, workspace, run.corpus, "dev")
        calibrate(nlp, examples[:CALIBRATION_DOCS], **promises_for(run))
        with Output(path, force=True, source="-", folder=True).folder() as folder:
            nlp.to_disk(folder)
    return path
