"""Training a classifier by epochs, in this process.

The classification paper keeps the best epoch, which `spacy train` cannot express, and comparing
many small models is mostly a matter of not reading the corpus again for each.
"""

import random
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import f1_score
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, load_config, load_model_from_config, registry

from scripts.corpora import top_label

from .runs import ROOT

_PATIENCE = 2  # epochs


def truth_of(docs: Sequence[Doc], labels: Sequence[str]) -> NDArray:
    return np.array([labels.index(top_label(doc)) for doc in docs])


def predict(pipe: Any, docs: Sequence[Doc], n_samples: int) -> dict[str, NDArray]:
    """`probs`, `entropy` and, if sampled, `aleatoric` and `epistemic`. The Docs are not changed."""
    configured, pipe.n_samples = pipe.n_samples, n_samples
    parts = [scores.measures._asdict() for scores in pipe.predict(docs)]
    pipe.n_samples = configured
    keys = [key for key, value in parts[0].items() if value is not None]
    return {key: np.concatenate([part[key] for part in parts]) for key in keys}


def fit(
    config_name: str,
    overrides: Mapping[str, Any],
    train: Sequence[Doc],
    dev: Sequence[Doc],
    seed: int,
) -> tuple[Language, dict[str, Any]]:
    """The best of ten epochs by dev macro-F1, stopping after two without gain once β is warm."""
    config = load_config(ROOT / "configs" / config_name, overrides=dict(overrides))
    nlp = load_model_from_config(config, vocab=train[0].vocab, auto_fill=True)
    pipe: Any = nlp.get_pipe("uq_textcat")
    model = nlp.config["components"]["uq_textcat"]["model"]
    warm = model["beta_warmup_epochs"] if pipe.mode == "cvae" else 0
    batcher = registry.resolve({"batcher": config["training"]["batcher"]})["batcher"]
    examples = [Example(doc, doc) for doc in train]
    fix_random_seed(seed)
    notes: dict[str, Any] = {"dev_f1": -1.0}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        optimizer = nlp.initialize(lambda: examples)
        truth = truth_of(dev, pipe.labels)
        for epoch in range(1, 11):
            random.shuffle(examples)
            losses: dict[str, float] = {}
            batches = list(batcher(examples))
            for batch in batches:
                pipe.update(batch, sgd=optimizer, losses=losses)
            with nlp.use_params(optimizer.averages):
                guesses = predict(pipe, dev, 0)["probs"].argmax(axis=1)
                f1 = f1_score(truth, guesses, average="macro")
                if f1 > notes["dev_f1"]:
                    best = pipe.to_bytes(exclude=["vocab"])
                    kl = losses.get("uq_textcat_kl")
                    notes = {"dev_f1": f1, "epoch": epoch, "kl": kl and kl / len(batches)}
            if epoch >= max(notes["epoch"] + _PATIENCE, warm):
                break
    pipe.from_bytes(best)
    return nlp, notes | {"warnings": sorted({str(warning.message) for warning in caught})}
