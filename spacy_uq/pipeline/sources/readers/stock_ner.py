"""The probabilities of stock `ner`'s greedy steps. All use of the parser's internals is here.

The parser's state for entities is three tokens: the current one and, inside an entity, the entity's
first token and the previous token. So any step can be scored directly, and a whole batch's steps at
once, without replaying the parser. The tests compare this with spaCy's own state machine.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spacy.ml.parser_model import ParserStepModel
from spacy.pipeline import EntityRecognizer
from spacy.tokens import Doc
from thinc.api import Model, to_numpy

from ....core.predictions import Task
from ....stats import biluo
from ....stats.entropy import measure
from ..scores.entities import EntityScores
from ..scores.tags import MISSING
from ..tokens import Tokens, by_token_count
from ..validity.fingerprint import layers_to_checksum
from ..validity.host import Host
from .kept_outputs import KeptOutputs
from .protocol import StockReader


def trained_labels(ner: Any) -> list[str]:
    """List the labels that `ner` was trained on, without those that it has adopted from a ruler."""
    seen = set(range(ner.moves.n_moves)) - ner.model.attrs["unseen_classes"]
    return sorted({ner.moves.get_class_name(move)[2:] for move in seen} - {""})


class StockNerReader(StockReader):
    task: Task = "ner"
    reads = "ents"

    def __init__(self, pipe: Any, host: Host) -> None:
        super().__init__(pipe, host)
        self._encoder = pipe.model.get_ref("tok2vec")
        self._states = KeptOutputs.of(self._encoder, _states_by_doc)

    @classmethod
    def accepts(cls, pipe: object) -> bool:
        return isinstance(pipe, EntityRecognizer) and pipe.cfg.get("beam_width", 1) <= 1

    @property
    def labels(self) -> Sequence[str]:
        return trained_labels(self.pipe)

    @property
    def _models(self) -> Sequence[Model]:
        return layers_to_checksum(self.pipe.model)

    def _has_run_on(self, doc: Doc, labels: Sequence[str]) -> bool:
        return doc.has_annotation("ENT_IOB")

    def score(self, docs: Sequence[Doc], labels: tuple[str, ...]) -> list[EntityScores]:
        batches = by_token_count(docs, len(labels))
        return [_score(self.pipe, batch, labels, self._encoded(batch)) for batch in batches]

    def _encoded(self, docs: list[Doc]) -> Any:
        """Return each token's encoder state, reusing the states that `ner` has just computed."""
        return self._encoder.ops.xp.concatenate(self._states.take(docs, self._encoder.predict))


def _states_by_doc(docs: Sequence[Doc], states: Any) -> Iterator[tuple[Doc, Any]]:
    done = 0
    for doc in docs:
        yield doc, states[done : (done := done + len(doc))]


def _softmax(logits: NDArray) -> NDArray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


class _Steps:
    """Scores the parser's moves for one batch, from any state."""

    def __init__(self, ner: Any, tokens: Tokens, labels: Sequence[str], states: Any) -> None:
        # This is what `ner.model.predict` builds, with the encoder's output already known.
        self.model = ParserStepModel(
            tokens.docs,
            [lambda docs, is_train: (states, None), *ner.model.layers[1:]],
            has_upper=ner.model.attrs["has_upper"],
            unseen_classes=ner.model.attrs["unseen_classes"],
            train=False,
        )
        if self.model.state2vec.nF != 3:
            raise ValueError(f"uq_confidence cannot score {ner.name}: it uses extra_state_tokens.")
        moves = {ner.moves.get_class_name(i): i for i in range(ner.moves.n_moves)}
        self.move_of_tag = np.array([moves[tag] for tag in biluo.tag_names(labels)])
        self.ends_sentence = np.append(tokens.breaks[1:], True)
        self.is_space = tokens.is_space

    def _logits(self, current: NDArray, first: NDArray, previous: NDArray) -> NDArray:
        tokens = np.ascontiguousarray(np.column_stack([current, first, previous]), dtype="i")
        scores = self.model.state2vec.predict(tokens)
        if self.model.attrs["has_upper"]:
            upper = self.model.vec2scores  # spaCy keeps this layer on the CPU, even with a GPU.
            scores = upper.predict(upper.ops.asarray(scores))
        scores = to_numpy(scores)
        # Rule out the labels that were never trained.
        scores[:, self.model._class_mask == 0] = biluo.FORBIDDEN / 2
        return scores[:, self.move_of_tag]

    def opening(self) -> NDArray:
        """Give each token's distribution over the moves that are valid when no entity is open."""
        nothing = np.full(len(self.is_space), -1)
        logits = self._logits(np.arange(len(nothing)), nothing, nothing)
        logits[:, 1 + biluo.INSIDE :: 4] = logits[:, 1 + biluo.LAST :: 4] = biluo.FORBIDDEN
        logits[self.ends_sentence | self.is_space, 1 + biluo.BEGIN :: 4] = biluo.FORBIDDEN
        logits[self.is_space, 1 + biluo.UNIT :: 4] = biluo.FORBIDDEN
        return _softmax(logits)

    def continuation(self, start: NDArray, at: NDArray, kind: NDArray) -> tuple[NDArray, NDArray]:
        """Give the chances that an entity begun at `start` goes on past `at`, or ends there."""
        valid = 1 + 4 * kind[:, None] + [biluo.INSIDE, biluo.LAST]
        logits = np.take_along_axis(self._logits(at, start, at - 1), valid, axis=1)
        logits[self.ends_sentence[at], 0] = biluo.FORBIDDEN
        inside, last = _softmax(logits).T
        return inside, last


def _greedy(steps: _Steps, opening: NDArray) -> tuple[NDArray, NDArray]:
    """Find the tags that `ner` chooses on bare text, and its distribution at each token."""
    tags, probs = opening.argmax(axis=1), opening.copy()
    # Follow every entity that would begin, then drop those that begin inside an earlier one.
    begins = np.flatnonzero((tags > 0) & ((tags - 1) % 4 == biluo.BEGIN))
    kinds, ends = (tags[begins] - 1) // 4, begins + 1
    growing, trail = np.arange(len(begins)), []
    while len(growing):
        inside, last = steps.continuation(begins[growing], ends[growing], kinds[growing])
        trail.append((growing, ends[growing], inside, last))
        ends[growing] += 1
        growing = growing[inside >= last]
    taken, free_from = np.zeros(len(begins), dtype=bool), 0
    for i, (begin, end) in enumerate(zip(begins.tolist(), ends.tolist(), strict=True)):
        if begin >= free_from:
            taken[i], free_from = True, end
    for entity, *step in trail:
        at, inside, last = (values[taken[entity]] for values in step)
        first = 1 + 4 * kinds[entity[taken[entity]]]
        probs[at] = 0
        probs[at, first + biluo.INSIDE], probs[at, first + biluo.LAST] = inside, last
        tags[at] = first + np.where(inside >= last, biluo.INSIDE, biluo.LAST)
    return tags, probs


def _score(ner: Any, docs: list[Doc], labels: tuple[str, ...], states: Any) -> EntityScores:
    """Score Docs that have their entities. Tags are MISSING where `ner` would not agree."""
    tokens = Tokens(docs)
    steps = _Steps(ner, tokens, labels, states)
    opening = steps.opening()
    tags, probs = _greedy(steps, opening)
    chosen = {
        (start, end, labels[kind])
        for start, end, kind in zip(*(part.tolist() for part in biluo.entities(tags)), strict=True)
    }
    shown = {
        (offset + ent.start, offset + ent.end, ent.label_)
        for doc, offset, _ in tokens.ranges()
        for ent in doc.ents
    }
    for start, end, _ in chosen ^ shown:
        tags[start:end] = MISSING
    measures, none = measure(probs[:, None]), np.zeros(0, dtype=int)
    transitions, states = (opening, steps.continuation), to_numpy(states)
    return EntityScores(tokens, labels, measures, none, probs[:0], tags, transitions, states)
