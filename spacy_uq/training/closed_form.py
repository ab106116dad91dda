"""Fitting a few-shot classifier's config on a dataset, with no training loop and no dev set."""

from spacy.language import Language
from spacy.util import load_model_from_config
from thinc.api import Config

from ..core.copies import normalised
from ..core.predictions import Task
from ..files.labelled.customers import customers_to_hold_out
from ..files.labelled.dataset import Dataset
from ..models.few_shot.architecture import ARCHITECTURE, MAX_ANCHORS
from ..models.few_shot.fitting import LeftOut
from ..models.pretrained.checkpoint import Checkpoint
from ..models.pretrained.frozen import encoder_of
from ..pipeline.components.textcat import UQTextCategorizer
from .config import component_in


def has_closed_form(config: Config, task: Task) -> bool:
    """Whether the config holds a few-shot classifier, and nothing else to train."""
    model = config["components"][component_in(config, task)].get("model", {})
    return model.get("@architectures") == ARCHITECTURE and len(config["nlp"]["pipeline"]) == 1


def can_leave_out(data: Dataset, config: Config | None = None) -> bool:
    """Whether the model, by default the usual one, can keep each text and each label's name."""
    most = MAX_ANCHORS
    if config is not None:
        component = config.interpolate()["components"][component_in(config, data.task)]
        most = component["model"].get("max_anchors", most)
    return len({normalised(row.text) for row in data.rows}) + len(data.labels) <= most


def fit_closed_form(
    config: Config, data: Dataset, encoder: Checkpoint | None = None
) -> tuple[Language, LeftOut | None]:
    """`encoder` is the one that the config names, if that is loaded already."""
    nlp = load_model_from_config(config, auto_fill=True)
    pipe, examples = nlp.get_pipe(component_in(config, data.task)), list(data.examples(nlp))
    assert isinstance(pipe, UQTextCategorizer)
    if encoder is not None:
        encoder_of(pipe.model).hold(encoder)
    for label in data.labels:
        pipe.add_label(label)
    nlp.initialize(lambda: examples[:1])  # the rest of the pipeline; the fit follows
    return nlp, pipe.fit_closed_form(examples, customers_to_hold_out(data.rows))
