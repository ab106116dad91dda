"""Where a source keeps its calibration, which holds only while its fingerprint stays the same."""

import warnings
from collections.abc import Mapping
from typing import Any, Protocol

import srsly

from ...core.calibration import Calibration
from ...core.saving import from_plain, to_plain
from ..storage import format_1
from ..storage.parts import FORMAT_VERSION
from .fingerprint import Fingerprint


class _Owner(Protocol):
    name: str

    def fingerprint(self) -> Fingerprint: ...


class CalibrationSlot:
    def __init__(self, owner: _Owner) -> None:
        self._owner = owner
        self.clear()

    def clear(self) -> None:
        self._stored: tuple[Calibration, Fingerprint] | None = None
        self._warned = False

    def store(self, calibration: Calibration) -> None:
        """Tie it to the owner as that is now."""
        self.clear()
        self._stored = calibration, self._owner.fingerprint()

    @property
    def is_withdrawn(self) -> bool:
        return self._stored is not None and self.current() is None

    def has_promised(self, name: str) -> bool:
        """Even if that has since been withdrawn."""
        return self._stored is not None and name in self._stored[0].promises

    def current(self) -> Calibration | None:
        """None if there is none or, with one warning, if the owner has changed since."""
        if self._stored is None:
            return None
        calibration, fingerprint = self._stored
        if not (differences := fingerprint.differences(self._owner.fingerprint())):
            return calibration
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{self._owner.name} has other weights, vectors or settings than it was calibrated "
                f"with ({'; '.join(differences)}), so its scores are uncalibrated and its promises "
                "are withdrawn. Call spacy_uq.calibrate again.",
                stacklevel=2,
            )
        return None

    def to_bytes(self) -> bytes:
        return srsly.msgpack_dumps(
            {"format_version": FORMAT_VERSION, "stored": to_plain(self._stored)}
        )

    def from_bytes(self, data: bytes, settings_as_saved: Mapping[str, Any] | None = None) -> None:
        """`settings_as_saved` stand in for those that format 1 did not record."""
        saved = srsly.msgpack_loads(data)
        self.clear()
        if saved is None:
            return
        if "format_version" not in saved:
            self._stored = format_1.migrate(from_plain(saved), settings_as_saved or {})
        elif saved["stored"] is not None:
            calibration, fingerprint = from_plain(saved["stored"])
            self._stored = calibration, fingerprint
