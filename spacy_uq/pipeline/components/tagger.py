"""`uanet_tagger`."""

from collections.abc import Callable, Iterable, Sequence

from numpy.typing import NDArray
from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Model

from ...core.predictions import Task
from ..annotation.tagging import decode_tags, set_tags
from ..annotation.writing import Destination, write_scores
from ..sources.scores.tags import MISSING, TokenScores
from .sequence import DEFAULT_MODEL, SequencePipe


class UANetTagger(SequencePipe):
    """Like stock `tagger`, it keeps the tags that something else has set."""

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
        write_scores(list(docs), scores, where, self.calibration.current())


@Language.factory(
    "uanet_tagger",
    assigns=["token.tag", "doc._.uq", "token._.confidence"],
    default_config={
        "model": DEFAULT_MODEL,
        "n_samples": 8,
        "threshold": None,
        "scorer": {"@scorers": "spacy-uq.TagScorer.v1"},
    },
    default_score_weights={"tag_acc": 1.0, "tag_ece": 0.0, "tag_error_auroc": 0.0},
)
def make_tagger(
    nlp: Language,
    name: str,
    model: Model,
    n_samples: int,
    threshold: float | None,
    scorer: Callable | None,
) -> UANetTagger:
    return UANetTagger(nlp, model, name, n_samples=n_samples, threshold=threshold, scorer=scorer)
