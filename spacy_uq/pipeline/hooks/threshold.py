"""Choosing the refiner's threshold on the dev corpus."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.util import registry, resolve_dot_names

from ...models import task
from ..components.sequence import SequencePipe
from ..sources.tokens import by_token_count
from ..sources.upstream import run_before

THRESHOLDS = (0.02, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1.0)
_MAX_TOKENS = 100_000
_NEGLIGIBLE = 0.0005  # A gain in F1 or accuracy this small is not worth any time.


def sweep(
    pipe: SequencePipe, examples: Sequence[Example], thresholds: Sequence[float]
) -> dict[float, float]:
    """Measure F1, or accuracy for tags, at each threshold, running the network only once."""
    golds = iter(pipe.gold(example for example in examples if len(example.predicted)))
    counts = np.zeros((len(thresholds), 3))
    for batch in by_token_count(example.predicted for example in examples):
        scores = pipe.score_tokens(batch, min(thresholds))
        targets = np.concatenate([next(golds).targets for _ in batch])
        counts += [pipe.count_matches(pipe.decode(scores.gated(t)), targets) for t in thresholds]
    f1 = 2 * counts[:, 0] / np.maximum(counts[:, 1] + counts[:, 2], 1)
    return dict(zip(thresholds, f1.tolist(), strict=True))


class ThresholdTuner:
    """Sets each refiner's threshold to the highest that scores as well as any on the dev corpus.

    It runs before each checkpoint is saved, so `model-best` gets the threshold that suits its
    weights.
    """

    def __init__(self) -> None:
        self._examples: list[Example] = []

    def _dev(self, nlp: Language) -> list[Example]:
        if not self._examples:
            config = nlp.config.interpolate()
            (corpus,) = resolve_dot_names(config, [config["training"]["dev_corpus"]])
            room = _MAX_TOKENS
            for example in corpus(nlp):
                self._examples.append(example)
                if (room := room - len(example.predicted)) <= 0:
                    break
        return self._examples

    def __call__(self, nlp: Language) -> Language:
        frozen = nlp.config["training"]["frozen_components"]
        for name, pipe in nlp.pipeline:
            if not isinstance(pipe, SequencePipe) or name in frozen:
                continue
            if not task.network_of(pipe.model).module.has_refiner:
                continue
            # spaCy saves a checkpoint after the first step, when a refiner is still no help. A
            # threshold chosen then would have the next checkpoint scored without its refiner.
            if pipe.cfg["steps"] <= 1:
                continue
            dev = self._dev(nlp)
            docs = run_before(nlp, name, (example.predicted for example in dev))
            examples = [Example(doc, eg.reference) for doc, eg in zip(docs, dev, strict=True)]
            # No entropy reaches this threshold, so it tries the draft with no refining.
            draft_alone = math.ceil(math.log(len(pipe.tags)) + 0.01)
            scores = sweep(pipe, examples, [*THRESHOLDS, float(draft_alone)])
            # A higher threshold refines fewer tokens, and so is faster.
            good_enough = max(scores.values()) - _NEGLIGIBLE
            pipe.cfg["threshold"] = max(t for t, score in scores.items() if score >= good_enough)
        return nlp


@registry.callbacks("spacy-uq.TuneThreshold.v1")
def make_threshold_tuner() -> Callable[[Language], Language]:
    return ThresholdTuner()
