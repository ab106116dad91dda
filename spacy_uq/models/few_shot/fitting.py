"""Fitting the few-shot classifier in closed form, with each training text's left-out answer."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from spacy.util import minibatch
from thinc.api import Model
from torch import Tensor

from ..nn.classifier import TextSamples
from ..nn.few_shot import TextSpace
from ..nn.few_shot_search import FewShotRows, Search, Settings, agreement, learning_curve, left_out
from ..nn.gaussian_process import HeldOutBlock, Posterior
from ..nn.heads import TextTargets
from ..pretrained.frozen import encoder_of
from .architecture import head_of, mark_observed, read

_ROWS_A_STEP = 4096  # Rows past the anchors are read this many at a time, to bound memory.
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*|\d+")


class LabelledTexts(NamedTuple):
    docs: Sequence[Doc]
    values: NDArray  # (texts, labels), 0 or 1
    known: NDArray  # (texts, labels), True where annotated
    copies: Sequence[str]  # The same for exact copies of a text, which are one observation.
    labels: Sequence[str]
    # A text is left out with every text that shares its `group` of near-copies or its `unit`,
    # which is its customer or else its group.
    groups: Sequence[Hashable]
    units: Sequence[Hashable]


@dataclass(frozen=True)
class LeftOut:
    """For each training text, what the model would say had it seen nothing of that text's block.

    A block holds the text's copies and near-copies, and the other texts of its customer.
    """

    model: Model
    settings: Settings
    _rows: FewShotRows
    _estimate: Posterior
    _among_others: Posterior  # With only the text and its exact copies left out.
    _row_of: dict[str, int]
    _data: LabelledTexts

    @functools.cached_property
    def features(self) -> Tensor:
        return head_of(self.model).module.features(self._rows.examples.texts)

    @property
    def blocks(self) -> Sequence[HeldOutBlock]:
        """The groups of texts that are left out together, as row numbers in `features`."""
        return self._rows.blocks

    def rows_of(self, texts: Sequence[str]) -> list[int]:
        return [self._row_of[text] for text in texts]

    def samples(self, texts: Sequence[str], n_samples: int) -> TextSamples:
        """The left-out predictions for these training texts, in the form of the model's output."""
        rows = self.rows_of(texts)
        estimate = Posterior(*(values[rows] for values in self._estimate))
        return head_of(self.model).samples(estimate, self.features[rows], n_samples)

    def samples_among_copies(self, count: int, n_samples: int) -> tuple[TextSamples, NDArray]:
        """Predict each of the first `count` texts with only its own row left out.

        Also returns a mask of the texts that have an exact copy. A text's other copies count as
        one observation of their mean annotation, which is added to the left-out estimate.
        """
        data, (mean, variance) = self._data, self._among_others
        rows = np.array([self._row_of[doc.text] for doc in data.docs])
        others = []
        for own in (data.values, data.known.astype(np.float32)):
            totals = np.zeros(mean.shape, np.float32)
            np.add.at(totals, rows, own)
            others.append(mean.new_tensor((totals[rows] - own)[:count]))
        (total, seen), kept = others, rows[:count].tolist()
        mean, variance = mean[kept], variance[kept]
        gain = (seen > 0) * (variance / (variance + self.settings.noise))[:, None]
        estimate = Posterior(
            mean + gain * (total / seen.clamp(min=1) - mean), variance * (1 - gain.amax(dim=1))
        )
        samples = head_of(self.model).samples(estimate, self.features[kept], n_samples)
        return samples, (seen > 0).any(dim=1).numpy()

    def _among(self, texts: Collection[str]) -> Tensor:
        mask = self._estimate.variance.new_zeros(len(self._estimate.mean), dtype=torch.bool)
        mask[[self._row_of[text] for text in texts]] = True
        return mask

    def score(self, texts: Collection[str]) -> float:
        """The left-out accuracy or micro-F1 on `texts`, which are training texts."""
        rows, (values, known, exclusive) = self._among(texts), self._rows.examples.targets
        return agreement(
            self._estimate.mean[rows], TextTargets(values[rows], known[rows], exclusive)
        )

    def curve(self, texts: Collection[str]) -> dict[int, float]:
        """The learning curve: the `score` on `texts`, by the number of texts trained on."""
        placed = head_of(self.model).module.space(self._rows.texts, self.settings.spelling_share)
        curve = learning_curve(self._rows, placed, self.settings.noise, self._among(texts))
        return curve | {len(self._estimate.mean): self.score(texts)}


def readable(label: str) -> str:
    """Turn `cardArrival` or `card_arrival` into `card arrival`, and `0` or `B` into nothing."""
    words = _WORD.findall(label)
    has_word = any(len(word) > 1 and not word.isdigit() for word in words)
    return " ".join(words).lower() if has_word else ""


def _merged(data: LabelledTexts) -> tuple[list[list[int]], NDArray, NDArray]:
    """The annotated texts in groups of copies, shuffled, and each group's mean annotation."""
    by_key: dict[str, list[int]] = {}
    for row in np.flatnonzero(data.known.any(axis=1)).tolist():
        by_key.setdefault(data.copies[row], []).append(row)
    keys = sorted(by_key)  # The order of the examples must not matter.
    groups = [by_key[keys[i]] for i in np.random.default_rng(0).permutation(len(keys))]
    totals, counts = (
        np.array([table[group].sum(axis=0) for group in groups], np.float32).reshape(
            -1, len(data.labels)
        )
        for table in (data.values, data.known)
    )
    return groups, totals / np.maximum(counts, 1), counts > 0


def _blocks(data: LabelledTexts, merged: list[list[int]]) -> list[HeldOutBlock]:
    """Group the rows that must be left out together. `merged` has the texts of each row."""
    estimated, groups_of, rows_of = defaultdict(list), defaultdict(set), defaultdict(set)
    for row, texts in enumerate(merged):
        estimated[data.units[texts[0]]].append(row)
        for text in texts:
            groups_of[data.units[text]].add(data.groups[text])
            rows_of[data.groups[text]].add(row)
    blocks = []
    for unit, own in estimated.items():
        others = set().union(*(rows_of[group] for group in groups_of[unit])).difference(own)
        if len(own) + len(others) > 1:
            blocks.append(HeldOutBlock(torch.tensor([*own, *sorted(others)]), len(own)))
    return blocks


def fit(model: Model, data: LabelledTexts, *, mode: str, exclusive: bool) -> LeftOut | None:
    """Create the weights, and return the left-out predictions.

    Returns None if there are fewer than two texts, or more than the model can keep as anchors.
    """
    if model.shims:
        encoder_of(model).load()
    head, n_labels = head_of(model), len(data.labels)
    groups, all_values, all_known = _merged(data)
    docs = [data.docs[group[0]] for group in groups]
    values, known = torch.from_numpy(all_values), torch.from_numpy(all_known)
    names = {i: name for i, label in enumerate(data.labels) if (name := readable(label))}
    if not head.label_names or len(names) > head.max_anchors // 2:
        names = {}
    exact = head.max_anchors - len(names)
    named = torch.eye(n_labels)[list(names)]
    name_docs = [Doc(data.docs[0].vocab, words=name.split()) for name in names.values()]
    rows = FewShotRows(
        read(model, name_docs + docs[:exact], spelling=True),
        TextTargets(
            torch.cat([named, values[:exact]]), torch.cat([named >= 0, known[:exact]]), exclusive
        ),
        len(names),
        _blocks(data, groups[:exact]),
    )

    width = rows.texts.layers.shape[2]
    usual = Settings(spelling_share=0.0 if width else 1.0)
    sizes = {"mode": mode, "width": width, "n_labels": n_labels, "exclusive": exclusive}
    model.attrs["observed"] = b""
    mark_observed(model, data.docs, data.values, data.known)
    if len(docs[:exact]) < 2:  # There are too few texts to choose the settings by.
        head.create(spelling_share=usual.spelling_share, **sizes)
        head.module.observe(rows.texts, *rows.targets[:2])
        return None
    space = TextSpace(width)
    space.fit(rows.examples.texts)
    settings = Search(rows, space).best(usual)
    rows = rows if settings.uses_names else rows.examples
    head.create(noise=settings.noise, spelling_share=settings.spelling_share, **sizes)
    network = head.module
    network.space, network.base_rates.data = space, rows.base_rates
    placed = space(rows.texts, settings.spelling_share)
    estimate = left_out(rows, placed @ placed.T, settings.noise)
    network.link.fit(estimate, rows.examples.targets, settings.noise)
    network.observe(rows.texts, *rows.targets[:2])
    for more in minibatch(range(exact, len(docs)), _ROWS_A_STEP):
        texts = read(model, [docs[i] for i in more], spelling=settings.spelling_share > 0)
        network.observe(texts, values[more], known[more])
    if len(docs) > exact:
        return None
    row_of = {data.docs[i].text: row for row, group in enumerate(groups) for i in group}
    among_others = estimate
    if rows.blocks:
        among_others = left_out(rows._replace(blocks=()), placed @ placed.T, settings.noise)
    return LeftOut(model, settings, rows, estimate, among_others, row_of, data)
