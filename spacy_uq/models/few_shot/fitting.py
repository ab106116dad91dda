"""Fitting the few-shot classifier in closed form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from spacy.tokens import Doc
from spacy.util import minibatch
from spacy.vocab import Vocab
from thinc.api import Model
from torch import Tensor

from ..nn.few_shot import Texts, TextSpace
from ..nn.few_shot_search import FewShotRows, Regression, Search, Settings, weigh_weak_labels
from ..nn.gaussian_process import SummedRows
from ..nn.heads import TextTargets
from ..pretrained.frozen import encoder_of
from . import for_picks, similar_rows
from .architecture import head_of, mark_observed, read, spellings
from .inputs import Extras, LabelledTexts, Observations, held_out_blocks, readable
from .left_out import LeftOut

FEWEST_UNLABELLED = 50
# The context's share of a text's vector. With fewer unlabelled texts than `_ENOUGH_UNLABELLED`,
# a text's neighbours are often of other classes, and the share is smaller.
_CONTEXT_SHARE, _ENOUGH_UNLABELLED = 0.65, 1500
_NOISE_WITH_CONTEXT = 0.05  # Contexts make texts more alike, so they need less noise.
_ROWS_TO_JUDGE = 50  # Fewer random rows cannot show that the unlabelled texts hurt.
# The squared error favours smooth estimates. A context that cuts it by less than this share costs
# accuracy, as on sentiment. Where the context helps, it cuts the error by a fifth or more.
_SMOOTHING_BONUS = 0.05
_ROWS_TO_SEARCH = 20  # With fewer examples than this, beside other texts, the defaults are used.
_WEAK_ANCHORS = 1500
_ROWS_A_STEP = 4096  # Rows past the anchors come in steps, so that memory does not grow with them.


@dataclass(frozen=True)
class Fitted:
    left_out: LeftOut | None  # None for fewer than two examples, or more than the model's anchors.
    settings: Settings
    n_unlabelled: int  # The texts that the model keeps for context, with the weakly labelled ones.
    unlabelled_hurt: bool  # Whether the random rows did as well without them, so none are kept.
    n_weak: int  # The weak labels that it learnt from.


@dataclass(frozen=True)
class _Candidate:
    """One way to see the texts, with or without the unlabelled ones, and the settings for it."""

    space: TextSpace
    rows: FewShotRows
    settings: Settings
    searched: Regression | None = None  # On the first examples. None if they are too few.


@dataclass(frozen=True)
class _Pool:
    """The texts that have no true label, starting with those that have a weak one."""

    texts: Texts
    units: Tensor


def fit(
    model: Model, data: LabelledTexts, extras: Extras, *, vocab: Vocab, mode: str, exclusive: bool
) -> Fitted:
    """Create the weights, and choose the settings by leaving each example out in turn."""
    if model.shims:
        encoder_of(model).load()
    model.attrs["observed"] = b""
    mark_observed(model, data.docs, data.values, data.known)
    return _Fitter(model, data, extras, vocab, exclusive).run(mode)


class _Fitter:
    """The steps of one fit, which share the texts that the encoder has read."""

    def __init__(
        self, model: Model, data: LabelledTexts, extras: Extras, vocab: Vocab, exclusive: bool
    ) -> None:
        self.model, self.data, self.extras, self.exclusive = model, data, extras, exclusive
        self.head, self.all_examples = head_of(model), Observations.of(data)
        self.names = self._names()
        name_docs = [Doc(vocab, words=x.split()) for kind in self.names for x in kind.values()]
        self.n_names = len(name_docs)
        room = self.head.max_anchors - self.n_names
        self.examples = self.all_examples.take(range(len(self.all_examples.docs))[:room])
        self.texts = read(model, [*name_docs, *self.examples.docs], spelling=True)
        self.width = self.texts.layers.shape[2]
        self.weak, self.n_weak_anchors = self._weak_rows(room - len(self.examples.docs))

        docs = [*self.weak.docs, *extras.unlabelled[: self.head.max_unlabelled]]
        units = torch.tensor(extras.unlabelled_units[: self.head.max_unlabelled], dtype=torch.int64)
        self.n_unlabelled = min(len(docs), self.head.max_unlabelled)
        if self.n_unlabelled < FEWEST_UNLABELLED:
            self.n_unlabelled = 0
        count = max(self.n_unlabelled, len(self.weak.docs))
        if extras.kept.texts is None:
            extras.kept.texts = read(model, docs[:count], spelling=not self.width)
        self.pool = _Pool(extras.kept.texts, torch.cat([self.weak.units, units])[:count])

    def _names(self) -> list[dict[int, str]]:
        """The labels' names and then their descriptions, each by the number of its label."""
        labels, described = list(enumerate(self.data.labels)), self.extras.descriptions
        shown = (self.all_examples.values > 0).any(dim=0).tolist()
        # A code such as `w2` is a poor name, but it is better than nothing at all.
        codes = {label for i, label in labels if not shown[i] and described.get(label) == ""}
        names = [
            {i: readable(x) or x for i, x in labels if readable(x) or x in codes},
            {i: described[label] for i, label in labels if described.get(label, "").strip()},
        ]
        most = self.head.max_anchors
        room = max(most // 2, most - len(self.all_examples.docs))
        while names and sum(map(len, names)) > room:
            names.pop()
        return names if self.head.label_names else []

    def _weak_rows(self, room: int) -> tuple[Observations, int]:
        """The weak rows to learn from, and how many of them, from the first, are anchors.

        Only an anchor can be left out. So a weak row of a customer who also has an example must be
        an anchor, or else go unused.
        """
        if self.extras.weak is None:
            return self.examples.take([]), 0
        weak = Observations.of(self.extras.weak)
        is_shared = torch.isin(weak.units, self.examples.units)
        shared, others = (rows.nonzero()[:, 0].tolist() for rows in (is_shared, ~is_shared))
        weak = weak.take(shared[:room] + others)
        return weak, min(max(len(shared), _WEAK_ANCHORS), room, len(weak.docs))

    def run(self, mode: str) -> Fitted:
        chosen = self._choose()
        space, settings = chosen.space, chosen.settings
        rows = chosen.rows if settings.uses_names else chosen.rows.take(self.n_names)
        self.head.create(
            mode=mode,
            width=self.width,
            n_labels=len(self.data.labels),
            exclusive=self.exclusive,
            noise=settings.noise,
            spelling_share=settings.spelling_share,
            context_share=settings.context_share,
            n_unlabelled=space.n_unlabelled,
        )
        network = self.head.module
        regression, vectors = self._regression(space, rows, settings)
        network.space, network.base_rates.data = space, regression.rows.base_rates
        if len(vectors):
            regression.fit(network.process, vectors)
        n_random, members = self.extras.n_random or 0, self.examples.members
        hidden = [i for i, own in enumerate(members) if own[0] < n_random][: for_picks.MOST_HIDDEN]
        for_picks.keep_weights(self.model, regression.weights_without(hidden) if hidden else None)
        anchored = self.weak.take(range(self.n_weak_anchors)), self.examples
        similar_rows.keep_rows(self.model, rows.n_names, anchored, self.data.labels)
        if chosen.searched is not None:
            network.link.fit(regression.unseen, rows.example_targets, settings.noise)

        everything, left_out = self.all_examples, None
        for more in minibatch(range(len(self.examples.docs), len(everything.docs)), _ROWS_A_STEP):
            some = everything.take(more)
            texts = read(self.model, some.docs, spelling=settings.spelling_share > 0)
            network.observe(texts, some.values, some.known)
        if 2 <= len(self.examples.docs) == len(everything.docs):
            left_out = LeftOut(self.model, regression, self.data, self.examples)
        hurt = space.n_unlabelled < self.n_unlabelled
        return Fitted(left_out, regression.settings, space.n_unlabelled, hurt, len(self.weak.docs))

    def _choose(self) -> _Candidate:
        """Use the unlabelled texts, unless enough random rows do as well without them."""
        chosen = self._candidate(self.n_unlabelled)
        if not self.n_unlabelled or chosen.searched is None:
            return chosen
        n_random = len(self.data.docs) if self.extras.n_random is None else self.extras.n_random
        first = self.examples.members[: len(chosen.searched.unseen.mean)]
        is_random = torch.tensor([members[0] < n_random for members in first])
        if is_random.sum() < _ROWS_TO_JUDGE:
            return chosen
        plain = self._candidate(0)
        assert plain.searched is not None
        with_texts, without = (
            x.rescaled_error(is_random) for x in (chosen.searched, plain.searched)
        )
        handicap = _SMOOTHING_BONUS * chosen.settings.context_share / _CONTEXT_SHARE
        return chosen if with_texts < (1 - handicap) * without else plain

    def _candidate(self, n_unlabelled: int) -> _Candidate:
        space, examples = TextSpace(self.width, n_unlabelled), self.examples
        texts = self.texts.take(slice(self.n_names, None))
        # A label that has no example is known only by its name.
        is_missing = not (examples.values > 0).any(dim=0).all()
        usual = Settings(spelling_share=0.0 if self.width else 1.0, uses_names=is_missing)
        if n_unlabelled:
            if (earlier := self.extras.kept.space) is None:
                space.fit(texts, self.pool.texts.take(slice(n_unlabelled)))
                self.extras.kept.space = space
            else:
                space.fit_like(texts, earlier)
            share = _CONTEXT_SHARE * math.sqrt(min(n_unlabelled / _ENOUGH_UNLABELLED, 1))
            usual = usual._replace(context_share=share, noise=_NOISE_WITH_CONTEXT)
        elif len(examples.docs) >= 2:
            space.fit(texts)
        elif len(self.weak.docs) >= 2:
            space.fit(texts, self.pool.texts)

        named = torch.eye(len(self.data.labels))[[i for kind in self.names for i in kind]]
        values, known = torch.cat([named, examples.values]), torch.cat([named >= 0, examples.known])
        rows = FewShotRows(
            self._with_names_centred(space.centre),
            TextTargets(values, known, self.exclusive),
            self.n_names,
            held_out_blocks(self.data, examples),
        )
        candidate = _Candidate(space, self._with_context(rows, space), usual)
        is_outnumbered = is_missing or len(self.pool.units) > 0
        if len(examples.docs) < (_ROWS_TO_SEARCH if is_outnumbered else 2):
            return replace(candidate, settings=usual._replace(uses_names=True))
        best = Search(candidate.rows, space).best(usual)
        return replace(candidate, settings=best.settings, searched=best)

    def _with_names_centred(self, centre: Tensor) -> Texts:
        """Move the names, and likewise the descriptions, so that their mean is that of the texts.

        All names differ from real texts in the same way, being a few bare words. That difference
        would otherwise hide the differences between them.
        """
        layers, start = self.texts.layers.clone(), 0
        for count in map(len, self.names):
            if count > 1:
                some = layers[start : start + count]
                some += centre - some.mean(dim=0)
            start += count
        return self.texts._replace(layers=layers)

    def _with_context(self, rows: FewShotRows, space: TextSpace) -> FewShotRows:
        if (neighbourhood := space.neighbourhood) is None:
            return rows
        vectors, units = space.searched(rows.texts), self.pool.units[: space.n_unlabelled]
        context, when_left_out = neighbourhood(vectors), None
        if torch.isin(self.examples.units, units).any():
            apart = neighbourhood.apart_from(vectors[self.n_names :], self.examples.units, units)
            when_left_out = torch.cat([context[: self.n_names], apart])
        return rows._replace(context=context, context_when_left_out=when_left_out)

    def _regression(
        self, space: TextSpace, rows: FewShotRows, settings: Settings
    ) -> tuple[Regression, Tensor]:
        """Add the weak rows, if there are any, and weigh them. Also gives the anchors' vectors."""
        shares, weak = (settings.spelling_share, settings.context_share), self.weak
        if weak.docs:
            rows = self._with_weak_anchors(rows, space)
        vectors = space(rows.texts, *shares, rows.context)

        def placed(numbers: Sequence[int]) -> tuple[Tensor, Tensor]:
            some = slice(numbers[0], numbers[-1] + 1)
            texts, context = self._weak_texts(some, space, spelling=settings.spelling_share > 0)
            targets = (weak.values[some] - rows.base_rates) * weak.known[some]
            return space(texts, *shares, context), targets

        more_weak, cosines = None, vectors @ vectors.T
        if rest := range(self.n_weak_anchors, len(weak.docs)):
            more_weak = SummedRows.of(vectors, map(placed, minibatch(rest, _ROWS_A_STEP)))
        if weak.docs and len(self.examples.docs) >= _ROWS_TO_SEARCH:
            return weigh_weak_labels(rows, settings, cosines, more_weak), vectors
        return Regression(rows, settings, cosines, more_weak), vectors

    def _weak_texts(
        self, rows: slice, space: TextSpace, *, spelling: bool
    ) -> tuple[Texts, Tensor | None]:
        """Some of the weak rows' texts, and their context, in which none is its own neighbour."""
        texts = self.pool.texts.take(rows)
        if spelling and not texts.hashes:
            texts = texts._replace(hashes=spellings(self.model, self.weak.docs[rows]))
        if space.neighbourhood is None:
            return texts, None
        own, everyone = torch.arange(len(self.weak.docs))[rows], torch.arange(space.n_unlabelled)
        return texts, space.neighbourhood.apart_from(space.searched(texts), own, everyone)

    def _with_weak_anchors(self, rows: FewShotRows, space: TextSpace) -> FewShotRows:
        anchors, split = slice(self.n_weak_anchors), rows.n_names
        texts, context = self._weak_texts(anchors, space, spelling=True)

        def inserted(weak: Tensor, others: Tensor) -> Tensor:
            return torch.cat([others[:split], weak, others[split:]])

        names, examples = rows.texts.take(slice(split)), rows.texts.take(slice(split, None))
        values = inserted(self.weak.values[anchors], rows.targets.values)
        known = inserted(self.weak.known[anchors], rows.targets.known)
        contexts = (
            None if context is None or others is None else inserted(context, others)
            for others in (rows.context, rows.context_when_left_out)
        )
        return FewShotRows(
            Texts.joined([names, texts, examples]),
            TextTargets(values, known, self.exclusive),
            split,
            held_out_blocks(self.data, self.examples, self.weak.units[anchors].tolist()),
            self.n_weak_anchors,
            *contexts,
        )
