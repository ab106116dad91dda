"""The rule that decides which words to hide, and fitting its scores to some evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.evidence import SpanEvidence
from ...core.saving import saved_as
from ...core.word_table import HiddenWords, WordTable
from ...stats.calibrators import sigmoid
from .context_model import ContextFitter, ContextModel
from .cross_fitting import cross_fit
from .mentions import Mentions
from .whole_names import (
    averaged,
    in_entities,
    labels_to_hide,
    like_names,
    name_groups,
    spread_names,
    summed_over,
)
from .word_model import WordFitter, WordModel

_FOLDS = 5
# A word's odds are the word model's plus this share of the context model's.
_CONTEXT_SHARE = 0.05


@saved_as("word_rule")
@dataclass(frozen=True)
class WordRule:
    # Its first scores are log-odds, one for each threshold. Then comes a score for each label.
    model: WordModel
    thresholds: NDArray  # one for all labels, or one for each
    always_hidden: Sequence[Sequence[str]]  # for each threshold, some of the source's labels
    context: ContextModel | None  # None in a redactor that was saved in format 2

    def apply(self, words: WordTable, labels: Sequence[str]) -> HiddenWords:
        odds, of_label = np.split(self.model.scores(words), [len(self.thresholds)], axis=1)
        group = name_groups(words)
        # Give a word, and each name, one label throughout its Doc, so that the stand-ins agree.
        votes = of_label * sigmoid(odds.max(axis=1, keepdims=True)) * words.is_word[:, None]
        votes = summed_over(summed_over(votes, words.same_word), group)
        # An average can lower a score, so it needs a threshold that was tested on averages.
        if self.context is not None:
            odds = averaged(np.logaddexp(odds, self.context.scores(words)), words, group)
        in_entity = np.column_stack(
            [in_entities(words, some) | like_names(words, some) for some in self.always_hidden]
        )
        odds = np.where(in_entity, np.maximum(odds, self.thresholds), odds)
        odds[words.by_rule] = np.inf
        odds, as_name = spread_names(odds, in_entity, words, group)
        margin = (odds - self.thresholds).max(axis=1)
        return HiddenWords(
            doc=words.doc,
            margin=np.where(words.by_pattern & words.is_word, np.inf, margin),
            confidence=np.minimum(sigmoid(odds).sum(axis=1), 1),
            name=np.array(labels, object)[votes.argmax(axis=1)],
            is_name=(as_name >= self.thresholds).sum(axis=1) > 0,
        )


def _folds(mentions: Mentions) -> NDArray:
    """Put each token in its Doc's fold, except that all uses of one name share a fold.

    The fit learns a name from its vector. A name that it had seen in another Doc would be easy to
    find, and the threshold would then be too high for the new names that come in use.
    """
    words = mentions.words
    fold = mentions.evidence.docs.folds(_FOLDS)[words.doc]
    _, first_use, word = np.unique(words.word_hash, return_index=True, return_inverse=True)
    mostly_inside = np.bincount(word, mentions.inside) > np.bincount(word, mentions.judged) / 2
    return np.where(mostly_inside[word] & ~words.is_common, fold[first_use[word]], fold)


class RuleFitter:
    """Builds a `WordRule`. Call `learn` once for each threshold, and then `rule`."""

    def __init__(self, evidence: SpanEvidence) -> None:
        words = evidence.predictions.words
        assert words is not None
        self._evidence, weight = evidence, evidence.docs.weight[words.doc]
        self._of_word = WordFitter(words, weight)
        self._of_context = ContextFitter(words, weight)
        self._word_fits: list[NDArray] = []
        self._context_fits: list[NDArray] = []
        self._always_hidden: list[list[str]] = []

    def learn(self, mentions: Mentions, labels: Sequence[str]) -> NDArray:
        """Fit the scores that find `mentions`, and return each token's log-odds in two columns.

        The first is from fits that left out the token's fold, and the second from the saved fits.
        """
        words, judged, inside = mentions.words, mentions.judged, mentions.inside
        fold = _folds(mentions)
        word_fit, word_odds = cross_fit(self._of_word, judged, inside, fold)
        context_fit, context_odds = cross_fit(self._of_context, judged, inside, fold)
        context_fit[-1] += np.log(_CONTEXT_SHARE)
        # A model calls a phone number a date or a cardinal, which says nothing of other dates.
        counted = judged & ~words.by_pattern
        always_hidden = labels_to_hide(words, counted, counted & inside, labels)
        self._word_fits.append(word_fit)
        self._context_fits.append(context_fit)
        self._always_hidden.append(always_hidden)
        return self._spread(np.logaddexp(word_odds, context_odds + np.log(_CONTEXT_SHARE)), words)

    def saved_odds(self, words: WordTable) -> NDArray:
        """One column of log-odds for any words, from the fits that were learnt last."""
        word_odds = self._of_word.model(self._word_fits[-1]).scores(words)
        context_odds = self._of_context.model(self._context_fits[-1]).scores(words)
        return self._spread(np.logaddexp(word_odds, context_odds), words)

    def _spread(self, odds: NDArray, words: WordTable) -> NDArray:
        """Spread the log-odds over names as `WordRule.apply` does, before a threshold is known."""
        group, in_entity = name_groups(words), in_entities(words, self._always_hidden[-1])
        odds = averaged(odds, words, group)
        odds[in_entity | words.by_rule] = np.inf
        return spread_names(odds, in_entity[:, None], words, group)[0]

    def hidden_as_names(self, words: WordTable) -> NDArray:
        """For each token: whether it is hidden because it, or a part of it, looks like a name."""
        found = np.column_stack([like_names(words, some) for some in self._always_hidden])
        odds = spread_names(np.where(found, np.inf, -np.inf), found, words, name_groups(words))[0]
        return (odds > 0).sum(axis=1) > 0

    def rule(self, thresholds: NDArray, labels: Sequence[str]) -> WordRule:
        inside = [Mentions.of(self._evidence, [label]).inside for label in labels]
        label_fits = self._of_word.fit_labels(np.column_stack(inside))
        model = self._of_word.model(np.hstack([*self._word_fits, label_fits]))
        context = self._of_context.model(np.hstack(self._context_fits))
        return WordRule(model, thresholds, self._always_hidden, context)
