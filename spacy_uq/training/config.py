"""Loading a config for a task, and fitting the length of training to the size of the data."""

import math
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from spacy.util import load_config, load_config_from_str
from thinc.api import Config

from ..core.predictions import Task
from ..files.labelled.dataset import Dataset
from ..models.nn.classifier import Mode
from ..pipeline.hooks.tokenizer import LANGUAGE_TOKENIZER

FACTORIES: dict[Task, str] = {
    "textcat": "uq_textcat",
    "textcat_multilabel": "uq_textcat_multilabel",
    "ner": "uanet_ner",
    "tagger": "uanet_tagger",
}
# A task with no configs of its own borrows those of its sibling.
SIBLINGS: dict[Task, Task] = {"textcat_multilabel": "textcat", "tagger": "ner"}
NO_ENCODER = "none"
FEW_WORDS = 100_000  # A pretrained encoder reads this many in under a minute on a CPU.
_EPOCHS, _FINE_TUNING_EPOCHS, _FEWEST_STEPS, _EVALUATIONS = 30, 5, 300, 8


@dataclass(frozen=True)
class ModelOptions:
    """What the user asked of the model. None leaves the choice to the data."""

    mode: Mode | None = None
    lang: str | None = None
    vectors: str | None = None
    encoder: str | None = None
    config: str | Path | None = None
    steps: int | None = None
    seed: int = 0
    gpu: int = -1

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise ValueError(f"steps must be at least 1: got {self.steps}.")

    @property
    def wants_network(self) -> bool:
        """Whether the user gave a setting that belongs to a network trained by steps."""
        return any(x is not None for x in (self.mode, self.vectors, self.config, self.steps))

    @property
    def named_encoder(self) -> str | None:
        return None if self.encoder == NO_ENCODER else self.encoder


def shipped_configs() -> dict[str, str]:
    """The text of each config in the package, by a name such as `ner` or `paper/uanet`."""
    root = resources.files("spacy_uq.configs")
    return {
        prefix + file.name.removesuffix(".cfg"): file.read_text("utf-8")
        for prefix, folder in (("", root), ("paper/", root / "paper"))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".cfg")
    }


def _shipped(name: str | Path) -> Config:
    shipped = shipped_configs()
    if (text := shipped.get(str(name).removesuffix(".cfg"))) is None:
        raise FileNotFoundError(f"The config {name} is not a file, nor one of {list(shipped)}.")
    return load_config_from_str(text)


def component_in(config: Config, task: Task) -> str:
    """The name of the config's one component for `task`."""
    names = [
        name
        for name in config["nlp"]["pipeline"]
        if config["components"][name].get("factory") == FACTORIES[task]
    ]
    if len(names) != 1:
        raise ValueError(f"The task {task} needs a config with one {FACTORIES[task]} component.")
    return names[0]


def sole_architecture(config: Config, task: Task) -> str | None:
    """The architecture of the task's component, or None if the config has other components too."""
    if len(config["nlp"]["pipeline"]) != 1:
        return None
    return config["components"][component_in(config, task)].get("model", {}).get("@architectures")


def _adapt(config: Config, task: Task) -> None:
    """Swap the sibling task's component for this task's. The two take the same architectures."""
    ours, sibling = FACTORIES[task], FACTORIES[SIBLINGS.get(task, task)]
    if sibling in config["components"] and ours not in config["components"]:
        config["components"][ours] = config["components"].pop(sibling) | {"factory": ours}
        pipeline = config["nlp"]["pipeline"]
        pipeline[pipeline.index(sibling)] = ours


def load_config_for(task: Task, name: str | Path, options: ModelOptions) -> Config:
    """Load a config from a file or by its shipped name, and apply the user's options to it."""
    mode, vectors, encoder = options.mode, options.vectors, options.named_encoder
    config = load_config(Path(name)) if Path(name).is_file() else _shipped(name)
    needed = ["nlp.pipeline", "components", "paths.train", "system", "training.batcher"]
    for key in [*needed, "training.optimizer"]:
        outer, _, inner = key.partition(".")
        if outer not in config or (inner and inner not in config[outer]):
            raise ValueError(f"{name} lacks {key}. Complete it with `spacy init fill-config`.")
    if config["nlp"].get("tokenizer") == {"@tokenizers": LANGUAGE_TOKENIZER}:
        # The shipped configs name the language's own tokenizer, which spaCy fills in anyway.
        # Without that entry, any tokenizer that remains is one that the user chose.
        del config["nlp"]["tokenizer"]
    _adapt(config, task)
    settings = config["components"][component_in(config, task)]
    if mode and not task.startswith("textcat"):
        raise ValueError(
            f"--mode is a setting of classifiers, and the task is {task}. Leave it out."
        )
    pretrained = "transformer" in config["paths"]
    if encoder and not pretrained:
        raise ValueError(f"The config {name} takes no Hugging Face encoder.")
    if vectors and pretrained:
        raise ValueError(
            "A Hugging Face encoder reads no static vectors. Give --encoder or --vectors, but "
            "not both."
        )
    changes: list[tuple[dict, str, Any]] = [
        (settings, "mode", mode),
        (config["nlp"], "lang", options.lang),
        (config["paths"], "vectors", vectors),
        (config["paths"], "transformer", encoder),
        (config["system"], "seed", options.seed),
    ]
    for section, key, value in changes:
        if value is not None:
            section[key] = value
    return config


def word_count(data: Dataset) -> float:
    """Estimate the words as a fifth of the characters, which also suits unspaced scripts."""
    return sum(len(row.text) for row in data.rows) / 5


def fit_length(config: Config, data: Dataset, steps: int | None) -> None:
    """Set the config's steps and evaluations to `steps`, or else to suit the size of `data`.

    A config's own number of steps suits a large corpus. A small corpus is learnt in fewer.
    """
    training = config["training"]
    schedule = training["optimizer"].get("learn_rate")
    scheduled = isinstance(schedule, dict) and "total_steps" in schedule
    given = steps
    if steps is None:
        size = training["batcher"]["size"]
        size = size.get("stop", 1000) if isinstance(size, dict) else size
        by_words = "words" in training["batcher"]["@batchers"]
        items = word_count(data) if by_words else len(data.rows)
        wanted = math.ceil(items / size * (_FINE_TUNING_EPOCHS if scheduled else _EPOCHS))
        fewest = _FEWEST_STEPS // 3 if scheduled else _FEWEST_STEPS
        steps = min(max(wanted, fewest), training.get("max_steps") or wanted + fewest)
    # Space the evaluations evenly. Only a length that the user did not give is rounded to suit.
    count = math.ceil(steps / training.get("eval_frequency", 200))
    every = math.ceil(steps / (count if scheduled else max(count, _EVALUATIONS)))
    training.update(max_steps=given or every * math.ceil(steps / every), eval_frequency=every)
    if scheduled:
        schedule.update(total_steps=training["max_steps"], warmup_steps=steps // 10)
    else:
        training["patience"] = 3 * every
