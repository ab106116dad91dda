"""The recipe for a network, which spaCy's loop trains step by step."""

from typing import cast

from thinc.api import Config

from ...core.predictions import Task
from ...files.labelled.dataset import Dataset
from ...files.rows import log
from ...pipeline.components.trainable import TrainableSource
from .. import loop
from ..config import SIBLINGS, ModelOptions, fit_length
from ..holdouts.protocol import Trained
from ..labelled_files import TrainingData
from ..parts import set_aside_dev
from .protocol import Recipe


class NetworkRecipe(Recipe):
    @staticmethod
    def trains(config: Config, task: Task) -> bool:
        return True

    @staticmethod
    def default_config(data: TrainingData, options: ModelOptions) -> str:
        if options.named_encoder:
            return f"{SIBLINGS.get(data.task, data.task)}_trf"
        return data.task

    def drop_encoder(self) -> None:
        if "transformer" in self.config["paths"]:
            raise ValueError(f"The config {self.options.config} needs a Hugging Face encoder.")

    def fit(self, data: TrainingData, dev: Dataset | None = None) -> Trained:
        training, config = data.whole, self.config.copy()
        if dev is None:
            training, dev = set_aside_dev(training, self.options.seed)
        fit_length(config, training, self.options.steps)
        on_encoder = f" on {self.encoder_name}" if self.encoder_name else ""
        steps = config["training"]["max_steps"]
        log.info(f"Training {self.component}{on_encoder} for up to {steps:,} steps.")
        nlp = loop.fit(config, training, dev, self.options.gpu)
        return Trained(nlp, cast(TrainableSource, nlp.get_pipe(self.component)))
