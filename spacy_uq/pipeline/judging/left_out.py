"""Evidence about a few-shot classifier from its own training texts, each left out in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.training import Example

from ...core.evidence import Docs, Evidence
from ...core.judge import judge
from ...core.novelty import Bank
from ...core.predictions import Detail
from ...models.few_shot.fitting import LeftOut
from ...nn.classifier import TextSamples
from ..components.textcat import UQTextCategorizer
from ..storage.training_texts import text_hashes
from .gold import GOLD


class LeftOutEvidence(NamedTuple):
    unseen: Evidence  # each text left out with all its copies
    recurring: Evidence | None  # each row left out alone, if any has a copy
    bank: Bank  # of every training text


def left_out_evidence(
    pipe: UQTextCategorizer, left_out: LeftOut, examples: Sequence[Example]
) -> LeftOutEvidence:
    """`examples` are the first of those that it was fitted on.

    A text that recurs looks strange without its copies, and abstains. The saved model knows it
    and answers, so a promise must hold for that too.
    """
    docs = [example.predicted for example in examples]
    texts, gold = [doc.text for doc in docs], GOLD[pipe.task].read(examples)
    hashes = text_hashes(texts)
    about = replace(Docs.distinct(len(docs)), text_hash=hashes, group=hashes)

    def judged(output: TextSamples, unseen: NDArray) -> Evidence:
        scores = pipe.scores_from(docs, output)
        predictions = replace(scores.predictions(Detail(signals=True)), left_out=unseen)
        return judge(predictions, gold, replace(about, profile=scores.profile()))

    among_copies, has_copy = left_out.samples_among_copies(len(docs), pipe.n_samples)
    return LeftOutEvidence(
        judged(left_out.samples(texts, pipe.n_samples), np.ones(len(docs), bool)),
        judged(among_copies, ~has_copy) if has_copy.any() else None,
        Bank.of_left_out(left_out.features.cpu().numpy()),
    )
