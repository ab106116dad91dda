"""The pipelines that the speed benchmarks compare. Ours are calibrated on dev."""

from dataclasses import replace
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.pipeline.textcat import DEFAULT_SINGLE_TEXTCAT_MODEL

from spacy_uq import calibrate
from spacy_uq.data.writers.output import Output

from .headline import NER, STOCK_NER, STOCK_TEXTCAT, TEXTCAT
from .promises import examples_of
from .runs import Run, Workspace
from .sequence import CRF

BEAM = "stock `ner`, beam of 16"
_ENSEMBLE = {
    "components.textcat.model": DEFAULT_SINGLE_TEXTCAT_MODEL,
    "training.eval_frequency": 800,
    "training.max_steps": 4800,
}


def _in_mode(mode: str) -> Run:
    overrides = {"components.uq_textcat.mode": mode}
    return replace(TEXTCAT, name=f"textcat-{mode}-ag_news", overrides=overrides)


OURS = {"`uanet_ner`": NER, "`uq_textcat`": TEXTCAT}
# In each of these two, ours comes first and the peer that it is measured against second.
RECOGNISERS = {
    "`uanet_ner`": NER,
    "stock `ner`": STOCK_NER,
    BEAM: STOCK_NER,
    "our draft with a CRF": CRF[0],
}
CLASSIFIERS = {
    "`cvae`": TEXTCAT,
    "stock ensemble": Run("stock-ensemble-ag_news", "stock:textcat", "ag_news", _ENSEMBLE),
    "stock bag of words": STOCK_TEXTCAT,
    **{f"`{mode}`": _in_mode(mode) for mode in ("aleatoric", "plain", "mc")},
}


def ready(workspace: Workspace, run: Run) -> Path:
    """Where the pipeline is, as it would be deployed."""
    if run.config.startswith("stock:"):
        return workspace.best(run)
    path = workspace.models / run.name / "calibrated"
    if not path.exists():
        nlp = spacy.load(workspace.best(run))
        coverage = None if run.corpus == NER.corpus else 0.95
        examples = examples_of(nlp, workspace, run.corpus, "dev")
        calibrate(nlp, examples, precision=0.95, coverage=coverage)
        with Output(path, force=True, source="-", folder=True).folder() as folder:
            nlp.to_disk(folder)
    return path


def load_all(workspace: Workspace, runs: dict[str, Run]) -> dict[str, Language]:
    pipelines = {title: spacy.load(ready(workspace, run)) for title, run in runs.items()}
    if BEAM in pipelines:
        pipelines[BEAM].get_pipe("ner").cfg.update(beam_width=16, beam_density=0.01)  # type: ignore[attr-defined]
    for nlp in pipelines.values():
        nlp.batch_size = 256 if workspace.gpu < 0 else 1024
    return pipelines
