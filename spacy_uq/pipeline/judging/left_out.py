"""Evidence about a few-shot classifier from its own training texts, each left out in turn."""

from collections.abc import Sequence
from dataclasses import replace

from spacy.training import Example

from ...core.evidence import Docs, Evidence
from ...core.judge import judge
from ...core.novelty import Bank
from ...core.predictions import Detail
from ...models.few_shot.fitting import LeftOut
from ..components.textcat import UQTextCategorizer
from .collect import groups_of
from .gold import GOLD


def left_out_evidence(
    pipe: UQTextCategorizer, left_out: LeftOut, examples: Sequence[Example]
) -> tuple[Evidence, Bank]:
    """For some of the examples that it was fitted on; and all of those, as the known texts."""
    docs = [example.predicted for example in examples]
    texts = [doc.text for doc in docs]
    scores = pipe.scores_from(docs, left_out.samples(texts, pipe.n_samples))
    predictions = replace(scores.predictions(Detail(signals=True)), left_out=True)
    about = replace(Docs.distinct(len(docs)), group=groups_of(texts), profile=scores.profile())
    evidence = judge(predictions, GOLD[pipe.task].read(examples), about)
    return evidence, Bank.of_left_out(left_out.features.cpu().numpy())
