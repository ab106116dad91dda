"""Choosing a config for a dataset, and fitting the length of training to its size."""

import math
from pathlib import Path
from typing import Any

from spacy.util import load_config, load_config_from_str
from thinc.api import Config

from ..commands.shipped import shipped_configs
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
_SIBLINGS: dict[Task, Task] = {"textcat_multilabel": "textcat", "tagger": "ner"}
_EPOCHS, _FINE_TUNING_EPOCHS, _FEWEST_STEPS, _EVALUATIONS = 30, 5, 300, 8


def _shipped(name: str | Path) -> Config:
    shipped = shipped_configs()
    if (text := shipped.get(str(name).removesuffix(".cfg"))) is None:
        raise FileNotFoundError(f"The config {name} is not a file, nor one of {list(shipped)}.")
    return load_config_from_str(text)


def component_in(config: Config, task: Task) -> str:
    names = [
        name
        for name in config["nlp"]["pipeline"]
        if config["components"][name].get("factory") == FACTORIES[task]
    ]
    if len(names) != 1:
        raise ValueError(f"The task {task} needs a config with one {FACTORIES[task]} component.")
    return names[0]


def _adapt(config: Config, task: Task) -> None:
    """The two classifiers share their architectures, and so do the two sequence components."""
    ours, sibling = FACTORIES[task], FACTORIES[_SIBLINGS.get(task, task)]
    if sibling in config["components"] and ours not in config["components"]:
        config["components"][ours] = config["components"].pop(sibling) | {"factory": ours}
        pipeline = config["nlp"]["pipeline"]
        pipeline[pipeline.index(sibling)] = ours


def choose_config(
    task: Task,
    name: str | Path | None,
    *,
    mode: Mode | None,
    lang: str | None,
    vectors: str | None,
    encoder: str | None,
    seed: int,
) -> Config:
    default = f"{_SIBLINGS.get(task, task)}_trf" if encoder else task
    config = load_config(Path(name)) if name and Path(name).is_file() else _shipped(name or default)
    needed = ["nlp.pipeline", "components", "paths.train", "system", "training.batcher"]
    for key in [*needed, "training.optimizer"]:
        outer, _, inner = key.partition(".")
        if outer not in config or (inner and inner not in config[outer]):
            raise ValueError(f"{name} lacks {key}. Complete it with `spacy init fill-config`.")
    if config["nlp"].get("tokenizer") == {"@tokenizers": LANGUAGE_TOKENIZER}:
        del config["nlp"]["tokenizer"]  # no choice of the user's; spaCy fills in the same one
    _adapt(config, task)
    settings = config["components"][component_in(config, task)]
    if mode and not task.startswith("textcat"):
        raise ValueError(f"mode is a setting of classifiers, and the task is {task}.")
    pretrained = "transformer" in config["paths"]
    if encoder and not pretrained:
        raise ValueError(f"The config {name} takes no Hugging Face encoder.")
    if vectors and pretrained:
        raise ValueError("A Hugging Face encoder reads no static vectors: give one or the other.")
    changes: list[tuple[dict, str, Any]] = [
        (settings, "mode", mode),
        (config["nlp"], "lang", lang),
        (config["paths"], "vectors", vectors),
        (config["paths"], "transformer", encoder),
        (config["system"], "seed", seed),
    ]
    for section, key, value in changes:
        if value is not None:
            section[key] = value
    return config


def word_count(data: Dataset) -> float:
    """Five characters stand for a word, in languages with no spaces too."""
    return sum(len(row.text) for row in data.rows) / 5


def fit_length(config: Config, data: Dataset, steps: int | None) -> None:
    """The config's steps suit a large corpus. A small one is learnt in fewer."""
    training = config["training"]
    schedule = training["optimizer"].get("learn_rate")
    scheduled = isinstance(schedule, dict) and "total_steps" in schedule
    if steps is None:
        size = training["batcher"]["size"]
        size = size.get("stop", 1000) if isinstance(size, dict) else size
        by_words = "words" in training["batcher"]["@batchers"]
        items = word_count(data) if by_words else len(data.rows)
        wanted = math.ceil(items / size * (_FINE_TUNING_EPOCHS if scheduled else _EPOCHS))
        fewest = _FEWEST_STEPS // 3 if scheduled else _FEWEST_STEPS
        steps = min(max(wanted, fewest), training.get("max_steps") or wanted + fewest)
    if steps < 1:
        raise ValueError(f"steps must be at least 1: got {steps}.")
    # A whole number of evaluations, so that the last steps are not wasted.
    count = math.ceil(steps / training.get("eval_frequency", 200))
    every = math.ceil(steps / (count if scheduled else max(count, _EVALUATIONS)))
    training.update(max_steps=every * math.ceil(steps / every), eval_frequency=every)
    if scheduled:
        schedule.update(total_steps=training["max_steps"], warmup_steps=steps // 10)
    else:
        training["patience"] = 3 * every
