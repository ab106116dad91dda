"""What every recipe does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from spacy.vocab import Vocab
from thinc.api import Config

from ...core.predictions import Task
from ...files.labelled.dataset import Dataset
from ...files.rows import counted
from ...models.pretrained.checkpoint import Checkpoint
from ...pipeline.components.trainable import TrainableSource
from ..config import ModelOptions, component_in
from ..holdouts.four_parts import FourParts
from ..holdouts.protocol import Holdout, Trained
from ..labelled_files import TrainingData


@dataclass(frozen=True)
class TrialModel:
    """A model that has been trained far enough to be compared with another."""

    trained: Trained
    n_rows: int | None = None  # How many of the training rows it has seen. None means all.
    finish: Callable[[], None] = lambda: None  # Teaches it the other rows, if it is chosen.


def about_weak_labels(n_texts: int, weight: float) -> str:
    return (
        f"Learnt from the weak labels of {counted(n_texts, 'text')}, each weighing "
        f"{weight:.2g} of a true label. They neither calibrate nor score the model."
    )


class Recipe(ABC):
    """Turns labelled rows into a trained source, and says how to get evidence about that source.

    The static methods say which datasets and configs are the recipe's. An instance has one config,
    and can fit any number of models from it.
    """

    # Whether a fit takes seconds, so that a command may refit without being asked to.
    is_quick: ClassVar[bool] = False
    # Whether it learns from weak labels, and can start from the labels' names alone.
    uses_extras: ClassVar[bool] = False
    # Whether a few long Docs can train it uncut, because none has to be held out.
    keeps_docs_whole: ClassVar[bool] = False
    # Its default encoders. If these are None, it takes the sentence encoders of `model_choice.py`.
    english_encoder: ClassVar[str | None] = None
    multilingual_encoder: ClassVar[str | None] = None
    # If this is set, its pretrained config is taken without training another model to compare.
    why_it_needs_no_rival: ClassVar[str] = ""

    def __init__(self, config: Config, task: Task, options: ModelOptions) -> None:
        self.config, self.task, self.options = config, task, options
        # The encoder that the config names, if it is in memory already and need not be loaded.
        self.loaded_encoder: Checkpoint | None = None
        # A vocabulary that already has the texts' words, for a classifier that is fitted often.
        self.vocab: Vocab | bool = True

    @property
    def component(self) -> str:
        return component_in(self.config, self.task)

    @property
    def encoder_name(self) -> str | None:
        return self.config["paths"].get("transformer")

    @staticmethod
    @abstractmethod
    def trains(config: Config, task: Task) -> bool:
        """Whether this recipe can train the config."""

    @staticmethod
    @abstractmethod
    def default_config(data: TrainingData, options: ModelOptions) -> str | None:
        """The shipped config to use if the user named none. None leaves it to a later recipe."""

    @staticmethod
    def pretrained_config(data: TrainingData) -> str | None:
        """A shipped config with a pretrained encoder, to replace a model that has none."""
        return None

    @abstractmethod
    def drop_encoder(self) -> None:
        """Train with no pretrained encoder. Raises ValueError if the config needs one."""

    def reuse_encoder_of(self, source: TrainableSource) -> None:  # noqa: B027
        """Use the encoder that was saved with `source`, if the recipe can share it."""

    def holdout(self, data: TrainingData, calibration_share: float | None = None) -> Holdout:
        """Decide which rows to fit on, and where the evidence for a calibration comes from.

        `calibration_share` is the share of the Docs that the promises need, if they need more than
        a split usually gives them.
        """
        return FourParts(data, self.options.seed, calibration_share)

    @abstractmethod
    def fit(self, data: TrainingData, dev: Dataset | None = None) -> Trained:
        """Train a new pipeline on `data`.

        A recipe that picks a checkpoint does so on `dev`, or else on rows that it sets aside.
        """

    def trial(self, holdout: Holdout) -> TrialModel:
        """Train a model that may lose to another. A slow recipe can use only some of the rows."""
        return TrialModel(self.fit(holdout.training, holdout.dev))
