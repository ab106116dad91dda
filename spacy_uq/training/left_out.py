"""Evidence about a few-shot classifier from its own training texts, each left out in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.training import Example

from ..core.calibration.novelty import Bank
from ..core.evidence import Docs, Evidence
from ..core.judge import judge
from ..core.predictions import Detail
from ..models.few_shot.fitting import LeftOut
from ..models.nn.classifier import TextSamples
from ..pipeline.components.textcat import UQTextCategorizer
from ..pipeline.judging.gold import GOLD


class LeftOutEvidence(NamedTuple):
    unseen: Evidence  # Each text left out with its copies, and with its customer's other texts.
    recurring: Evidence | None  # Each row left out alone, if that makes a difference.
    bank: Bank  # Of every training text.


def left_out_evidence(
    pipe: UQTextCategorizer, left_out: LeftOut, examples: Sequence[Example], about: Docs
) -> LeftOutEvidence:
    """`examples` are the first of those that it was fitted on, and `about` has a row for each.

    A text that recurs looks strange without its copies, and abstains. The saved model knows it
    and answers, so a promise must hold for that too.
    """
    docs = [example.predicted for example in examples]
    texts, gold = [doc.text for doc in docs], GOLD[pipe.task].read(examples)
    features, rows = left_out.features.cpu().numpy(), left_out.rows_of(texts)
    passed_over = [np.zeros(0, int)] * len(features)
    for held, count in left_out.blocks:
        for row in held[:count].tolist():
            passed_over[row] = held.numpy()
    bank, to_others, to_strangers = Bank.of_left_out(features, passed_over)

    def judged(output: TextSamples, distance: NDArray) -> Evidence:
        scores = pipe.scores_from(docs, output)
        predictions = replace(scores.predictions(Detail(signals=True)), distance=distance)
        return judge(predictions, gold, replace(about, profile=scores.profile()))

    unseen = judged(left_out.samples(texts, pipe.n_samples), to_strangers[rows])
    among_copies, has_copy = left_out.samples_among_copies(len(docs), pipe.n_samples)
    if not (has_copy.any() or left_out.blocks):
        return LeftOutEvidence(unseen, None, bank)
    recurring = judged(among_copies, np.where(has_copy, 0, to_others[rows]))
    return LeftOutEvidence(unseen, recurring, bank)
