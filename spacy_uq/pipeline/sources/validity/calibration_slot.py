"""Where a source keeps its calibration, which holds only while its fingerprint stays the same."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import srsly
from spacy.util import load_config

from ....core.calibration.fitted import Calibration
from ....core.promises import REDACT
from ....core.promises.protocol import Level
from ....core.saving import FORMAT_VERSION, from_plain, to_plain
from ..inner import inner_pipelines_of
from . import format_1
from .fingerprint import Fingerprint
from .host import Host
from .inputs import RULER, TOKENIZER, Inputs


class _Owner(Protocol):
    name: str
    host: Host

    def fingerprint(self) -> Fingerprint: ...


def _levels_asked_of(calibration: Calibration) -> dict[str, Level]:
    refused = calibration.summary.get("refused", {})
    made = {name: promise.level for name, promise in calibration.promises.items()}
    return made | {name: refusal["asked"] for name, refusal in refused.items()}


class CalibrationSlot:
    """Holds one source's calibration, with the fingerprint that it was fitted under."""

    def __init__(self, owner: _Owner) -> None:
        self._owner, self.inputs_of_source = owner, Inputs(owner)
        self.clear()

    def clear(self) -> None:
        # The levels that were last asked for, by promise, whether they were made or refused.
        self.asked: dict[str, Level] = {}
        self._stored: tuple[Calibration, Fingerprint] | None = None
        self._redaction_alone: Calibration | None = None
        self._warnings: set[str] = set()

    def inputs(self) -> Mapping[str, int]:
        """Checksum the source's inputs, and those of any sources inside it."""
        inputs = self.inputs_of_source.now()
        for inner in inner_pipelines_of(self._owner):
            own = inner.source.calibration.inputs().items()
            inputs = inputs | {f"{name} of the {inner.role} model": value for name, value in own}
        return inputs

    def fingerprint(self) -> Fingerprint:
        """Return the source's fingerprint, with its inputs added."""
        own = self._owner.fingerprint()
        return Fingerprint(own.weights, own.settings, own.probe, self.inputs())

    def store(self, calibration: Calibration) -> None:
        """Keep the calibration, and tie it to the source's present fingerprint."""
        self.clear()
        self._stored = calibration, self.fingerprint()
        self.asked = _levels_asked_of(calibration)

    @property
    def is_withdrawn(self) -> bool:
        """Whether any of the stored calibration's promises has been withdrawn."""
        return self._stored is not None and self.current() is not self._stored[0]

    def has_promised(self, name: str) -> bool:
        """Tell whether the named promise was made, even if it has since been withdrawn."""
        return self._stored is not None and name in self._stored[0].promises

    def current(self) -> Calibration | None:
        """Return the calibration if it still holds. If the source has changed, warn once."""
        if self._stored is None:
            return None
        calibration, fingerprint = self._stored
        now = self.fingerprint()
        if not (differences := fingerprint.differences(now)):
            return calibration
        rulers = [name for name in fingerprint.changed_inputs(now.inputs) if name.startswith(RULER)]
        if REDACT in calibration.promises and len(rulers) == len(differences):
            return self._for_redaction_alone(calibration)
        self._warn_once(
            f"{self._owner.name} has other weights, vectors or settings than it was calibrated "
            f"with ({'; '.join(differences)}), so its scores are uncalibrated and its promises "
            "are withdrawn. Call spacy_uq.calibrate again.",
            "all",
        )
        return None

    def _for_redaction_alone(self, calibration: Calibration) -> Calibration:
        """Keep only the promise to redact, after a ruler has changed.

        That promise survives because whatever a ruler finds is hidden, and because it checks for
        lost patterns itself.
        """
        if not (others := sorted(calibration.promises.keys() - {REDACT})):
            return calibration
        self._warn_once(
            f"An earlier ruler has changed since {self._owner.name} was calibrated, so these "
            f"promises are withdrawn: {', '.join(others)}. The promise to redact still holds. Call "
            "spacy_uq.calibrate again.",
            "some",
        )
        if self._redaction_alone is None:
            kept = {REDACT: calibration.promises[REDACT]}
            self._redaction_alone = replace(calibration, promises=kept, audit=None)
        return self._redaction_alone

    def _warn_once(self, message: str, kind: str) -> None:
        if kind not in self._warnings:
            self._warnings.add(kind)
            warnings.warn(message, stacklevel=3)

    def to_bytes(self) -> bytes:
        stored, asked = to_plain(self._stored), to_plain(self.asked)
        return srsly.msgpack_dumps(
            {"format_version": FORMAT_VERSION, "stored": stored, "asked": asked}
        )

    def from_bytes(
        self,
        data: bytes,
        settings_as_saved: Mapping[str, Any] | None = None,
        folder: Path | None = None,
    ) -> None:
        """Load a calibration of any format.

        `settings_as_saved` stand in for the settings that format 1 did not record. `folder` is the
        component's folder, if it is being read from disk.
        """
        saved = srsly.msgpack_loads(data)
        self.clear()
        if saved is None:
            return
        if "format_version" not in saved:
            self._stored = format_1.migrate(from_plain(saved), settings_as_saved or {})
        elif saved["stored"] is not None:
            calibration, fingerprint = from_plain(saved["stored"])
            self._stored = calibration, fingerprint
        if self._stored is not None:
            self._stored = self._stored[0], self.with_saved_inputs(self._stored[1], folder)
            self.asked = _levels_asked_of(self._stored[0])
        self.asked = saved.get("asked", self.asked)

    def with_saved_inputs(self, fingerprint: Fingerprint, folder: Path | None) -> Fingerprint:
        """Add inputs to a fingerprint from an older format, which did not record them.

        They are taken from the pipeline that has just been loaded. The saved config shows whether
        the tokenizer or the disabled components were overridden on loading.
        """
        if fingerprint.inputs is not None:
            return fingerprint
        inputs = dict(self.inputs())
        if folder is not None and (path := folder.parent / "config.cfg").is_file():
            saved = load_config(path)["nlp"]
            own = self.inputs_of_source.now()
            inputs = {name: value for name, value in inputs.items() if name not in own}
            inputs |= self.inputs_of_source.when_disabling(saved.get("disabled", ()))
            if saved["tokenizer"] != self._owner.host.nlp.config["nlp"]["tokenizer"]:
                inputs[TOKENIZER] = -1  # No tokenizer has this checksum.
        return replace(fingerprint, inputs=inputs)
