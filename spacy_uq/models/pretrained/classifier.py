"""What a Hugging Face classifier says of whole texts, or of their word pieces."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .checkpoint import Checkpoint
from .windows import Window

# Windows overlap by an eighth on each side, so that a word at a cut still sees its neighbours.
_CONTEXT_SHARE = 8
_WORD_MARKS = ("▁", "Ġ")  # SentencePiece and byte-level BPE begin a word with these.


class WindowOutput(NamedTuple):
    """The model's answer for one window."""

    logits: NDArray  # (labels,), or for a token classifier (pieces, labels)
    features: NDArray  # the mean of the last layer; empty for a token classifier


class Pieces(NamedTuple):
    """One text's word pieces, in order."""

    offsets: NDArray  # (pieces, 2), in characters
    logits: NDArray  # (pieces, labels)


class CheckpointClassifier:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @property
    def multilabel(self) -> bool:
        """Whether labels are independent. A single output is a yes or no, as in `transformers`."""
        config = self.checkpoint.model.config
        return config.problem_type == "multi_label_classification" or config.num_labels == 1

    @property
    def word_marks(self) -> list[int]:
        """The pieces that only mark the start of a word, if the tokenizer has such."""
        marks = _WORD_MARKS if self.checkpoint.reads_word_marks else ()
        found = map(self.checkpoint.tokenizer.token_to_id, marks)
        return [number for number in found if number is not None]

    def run(self, windows: Sequence[Window]) -> list[WindowOutput]:
        pooled = self.checkpoint.head == "sequence"
        outputs = {
            number: WindowOutput(
                logits.cpu().numpy(),
                states[:, 0].cpu().numpy().mean(axis=0) if pooled else np.zeros(0, np.float32),
            )
            for number, states, logits in self.checkpoint.run(windows, [-1] if pooled else [])
        }
        return [outputs[number] for number in range(len(windows))]

    def _by_text(self, windows: list[Window]) -> list[list[tuple[Window, WindowOutput]]]:
        pairs = zip(windows, self.run(windows), strict=True)
        return [list(parts) for _, parts in groupby(pairs, lambda pair: pair[0].text)]

    def classify(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        """Return each text's label probabilities, and its features.

        A long text is read in several windows. Their logits are averaged, or for a multi-label
        model each label takes its highest logit.
        """
        logits, features = [], []
        for parts in self._by_text(self.checkpoint.windows_to_pool(texts)):
            sizes = [len(window.ids) for window, _ in parts]
            each = np.array([output.logits for _, output in parts], dtype=float)
            logits.append(each.max(axis=0) if self.multilabel else np.average(each, 0, sizes))
            features.append(np.average([output.features for _, output in parts], 0, sizes))
        scores = torch.from_numpy(np.array(logits))
        probs = scores.sigmoid() if self.multilabel else scores.softmax(dim=1)
        return probs.numpy(), np.array(features, dtype=np.float32)

    def _offsets(self, window: Window) -> NDArray:
        """Return the window's offsets, with a lone "▁" moved onto the piece that follows it.

        The mark covers no letter, but as its word's first piece it is the one that was trained.
        """
        offsets = window.offsets.copy()
        for i in np.flatnonzero(np.isin(window.ids[window.own][:-1], self.word_marks)).tolist():
            if window.words[i] == window.words[i + 1]:
                offsets[i] = window.offsets[i + 1]
        return offsets

    def pieces(self, texts: Sequence[str]) -> list[Pieces]:
        windows = self.checkpoint.windows(texts, context=self.checkpoint.window // _CONTEXT_SHARE)
        return [
            Pieces(
                np.concatenate([self._offsets(window) for window, _ in parts]),
                np.concatenate([output.logits[window.own] for window, output in parts]),
            )
            for parts in self._by_text(windows)
        ]
