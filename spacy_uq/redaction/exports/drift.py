"""Whether any stretch of a long stream is unlike the texts that a promise was calibrated on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from spacy.language import Language

from ...core.calibration.drift import MIN_TEXTS
from ...core.calibration.fitted import Calibration
from ...pipeline.judging.collect import scores_of
from ...pipeline.sources.protocol import Source
from ...stats.drift import drift_test

_ALPHA = 0.01  # the chance of a false warning, however long the stream is
_SHORTEST, _LONGEST = 100, 2000  # texts in a stretch, which is a tenth of those before it
_SAMPLED = 30  # texts of each stretch, which the model reads a second time
_NOTABLY_LONGER = 1.25  # Texts that are only a little longer or shorter leak no more.
_LISTED = 5
_UNSURE = ("the model is surer of their words", "the model is less sure of their words")
# For each signal, what a lower value means, and a higher one.
_MEANINGS = {
    "length": ("they are shorter", "they are longer"),
    "entropy": _UNSURE,
    "log_entropy": _UNSURE,
    "tags": ("the model finds fewer names in them", "the model finds more names in them"),
}


@dataclass
class _Stretch:
    first: int  # counted among the rows of data, from 1
    last: int
    size: int
    profile: dict[str, NDArray]


class StreamDrift:
    """Tests a random sample of each stretch of rows, and a sample of the whole stream."""

    def __init__(self, nlp: Language, source: Source, calibration: Calibration) -> None:
        self._nlp, self._source, self._baseline = nlp, source, calibration.drift.signals
        self._waiting: list[tuple[int, str]] = []
        self._stretches: list[_Stretch] = []
        self._count, self._rng = 0, np.random.default_rng(0)

    def add(self, row_number: int, text: str) -> None:
        if text.strip():
            self._waiting.append((row_number, text))
        # Enough texts stay behind that the last stretch can be tested too.
        size = min(max(self._count // 10, _SHORTEST), _LONGEST)
        if len(self._waiting) >= size + MIN_TEXTS:
            self._close_stretch(size)

    def _close_stretch(self, size: int) -> None:
        rows, self._waiting = self._waiting[:size], self._waiting[size:]
        docs = (self._nlp.make_doc(rows[i][1]) for i in self._rng.permutation(size)[:_SAMPLED])
        with self._nlp.memory_zone():
            parts = [scores.profile() for scores in scores_of(self._nlp, self._source, docs)]
        names = parts[0].keys() & self._baseline.keys()
        profile = {name: np.concatenate([part[name] for part in parts]) for name in sorted(names)}
        self._stretches.append(_Stretch(rows[0][0], rows[-1][0], size, profile))
        self._count += size

    def _difference(self, profile: dict[str, NDArray], alpha: float) -> str | None:
        ratio = np.median(profile["length"]) / np.median(self._baseline["length"])
        if 1 / _NOTABLY_LONGER < ratio < _NOTABLY_LONGER:
            profile = {name: values for name, values in profile.items() if name != "length"}
        p_value, signal = drift_test({name: self._baseline[name] for name in profile}, profile)
        if p_value >= alpha:
            return None
        now, usual = np.median(profile[signal]), np.median(self._baseline[signal])
        meaning = _MEANINGS.get(signal, ("the model scores them differently",) * 2)[
            int(now > usual)
        ]
        if signal == "length":
            return f"{meaning} (typically {now:.0f} tokens, against {usual:.0f})"
        return meaning

    def _differing(self) -> Iterator[tuple[int, int, str]]:
        """Yield each stretch that differs. Together they get half of the chance of an error."""
        for stretch in self._stretches:
            if how := self._difference(stretch.profile, _ALPHA / 2 / len(self._stretches)):
                yield stretch.first, stretch.last, how

    def warning(self) -> str | None:
        """Say which rows differ and how, or return None. Call this when the stream has ended."""
        if len(self._waiting) >= MIN_TEXTS:
            self._close_stretch(len(self._waiting))
        if not self._stretches:
            return None
        runs: list[tuple[int, int, str]] = []
        following = {
            a.last: b.first for a, b in zip(self._stretches, self._stretches[1:], strict=False)
        }
        for first, last, how in self._differing():
            if runs and following[runs[-1][1]] == first:
                first, _, how = runs.pop()
            runs.append((first, last, how))
        if not runs:
            profiles = [stretch.profile for stretch in self._stretches]
            whole = {name: np.concatenate([x[name] for x in profiles]) for name in profiles[0]}
            if not (overall := self._difference(whole, _ALPHA / 2)):
                return None
            runs = [(self._stretches[0].first, self._stretches[-1].last, overall)]
        listed = [f"in rows {first:,} to {last:,}, {how}" for first, last, how in runs[:_LISTED]]
        if len(runs) > _LISTED:
            listed.append(f"{len(runs) - _LISTED:,} later stretches differ too")
        return (
            "Some texts are unlike the calibration data, so more may leak than is promised: "
            f"{'; '.join(listed)}. Calibrate on a random sample of rows like these."
        )
