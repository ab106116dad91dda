"""`uanet_tagger`: a tagger that refines the tokens it is unsure of."""

from collections.abc import Iterable, Sequence

from numpy.typing import NDArray
from spacy.tokens import Doc

from ...core.predictions import Task
from ..annotation.answering import annotate_docs
from ..annotation.tagging import decode_tags, set_tags
from ..annotation.writing import Destination
from ..sources.scores.tags import MISSING, TokenScores
from .sequence import SequencePipe


class UANetTagger(SequencePipe):
    """Sets `token.tag`. Like spaCy's `tagger`, it keeps tags that are already set."""

    task: Task = "tagger"

    @property
    def tags(self) -> Sequence[str]:
        return self.labels

    def decode(self, scores: TokenScores) -> NDArray:
        return decode_tags(scores, self.name)

    def count_matches(self, tags: NDArray, targets: NDArray) -> tuple[int, int, int]:
        known = targets != MISSING
        return int((tags == targets)[known].sum()), int(known.sum()), int(known.sum())

    def set_annotations(self, docs: Iterable[Doc], scores: list[TokenScores]) -> None:
        for part in scores:
            set_tags(part)
        where = Destination(self, self.labels)
        annotate_docs(list(docs), scores, where, self.calibration.current())
