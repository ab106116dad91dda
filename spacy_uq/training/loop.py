"""spaCy's training loop, from datasets to the best checkpoint in memory."""

import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import loop
from spacy.training.initialize import init_nlp
from spacy.util import registry, resolve_dot_names
from thinc.api import Config

from ..files.labelled.dataset import Dataset
from ..files.labelled.docs import blank_pipeline, to_docbin
from ..files.progress import progress
from ..files.write.output import Output
from ..models.pretrained.reading import copy_encoder


def fit(config: Config, train: Dataset, dev: Dataset, gpu: int) -> Language:
    """Train the config, and return the pipeline that `spacy train` would save as `model-best`."""
    config, tokenising = config.copy(), blank_pipeline(config["nlp"]["lang"])
    paths = config["paths"] | {"train": None, "dev": None}
    with tempfile.TemporaryDirectory(prefix="spacy-uq-") as folder:
        for name, data in (("train", train), ("dev", dev)):
            path = Path(folder) / f"{name}.spacy"
            with Output(path, force=True, source="-").file("wb") as stream:
                stream.write(to_docbin(data.references(tokenising), user_data=True))
            config["paths"][name] = str(path)
        if _fine_tunes_a_revision(config):
            copy_encoder(paths["transformer"], encoder := Path(folder) / "encoder")
            config["paths"]["transformer"] = str(encoder)
        nlp = init_nlp(config, use_gpu=gpu)
        _train_keeping_best(nlp)
    nlp.config["paths"].update(paths)
    return nlp


def _fine_tunes_a_revision(config: Config) -> bool:
    """Whether spacy-transformers would be given `NAME@REVISION`, which it cannot load."""
    name = config["paths"].get("transformer") or ""
    factories = (component.get("factory") for component in config["components"].values())
    return "@" in name and not Path(name).is_dir() and "transformer" in factories


def _train_keeping_best(nlp: Language) -> None:
    config = nlp.config.interpolate()
    settings: dict[str, Any] = registry.resolve(config["training"], schema=ConfigSchemaTraining)
    train, dev = resolve_dot_names(config, [settings["train_corpus"], settings["dev_corpus"]])
    optimizer, best = settings["optimizer"], b""
    passed_on = ("dropout", "eval_frequency", "accumulate_gradient", "patience", "max_steps")
    evaluate = loop.create_evaluation_callback(nlp, dev, settings["score_weights"])
    steps = loop.train_while_improving(
        nlp,
        optimizer,
        loop.create_train_batches(nlp, train, settings["batcher"], settings["max_epochs"]),
        evaluate,
        exclude=settings["frozen_components"],
        annotating_components=settings["annotating_components"],
        before_update=settings["before_update"],
        **{key: settings[key] for key in passed_on},
    )
    bar = progress(steps, "Training", settings["max_steps"], "steps")
    # spaCy starts with a step 0, which `max_steps` does not count, and so neither does the bar.
    for _, info, is_best in chain([next(steps)], bar):
        if is_best is None and info["step"] == settings["max_steps"]:
            # The last step fell between two evaluations, so spaCy did not score it.
            with nlp.use_params(optimizer.averages):
                info["score"], info["other_scores"] = evaluate()
            is_best = info["score"] >= max(score for score, _ in info["checkpoints"])
        if is_best:
            loop.update_meta(settings, nlp, info)
            bar.set_postfix_str(f"best dev score {info['score']:.3f}")
            with nlp.use_params(optimizer.averages):
                best = nlp.to_bytes(exclude=["vocab", "tokenizer"])
    nlp.from_bytes(best, exclude=["vocab", "tokenizer"])
    loop.create_before_to_disk_callback(settings["before_to_disk"])(nlp)
