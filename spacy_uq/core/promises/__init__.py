"""A promise fits a rule on evidence, applies it to predictions, and checks it on new evidence."""

from collections.abc import Iterator, Mapping

from ..plugins import load_plugins
from .coverage import Coverage
from .label_precision import LabelPrecision
from .precision import Precision
from .protocol import Promise
from .recall import Recall

# The promise to redact is registered by `redaction/`. Other folders know it only by this name.
REDACT = "redact"


class _Registry(Mapping[str, type[Promise]]):
    """The kinds of promise by keyword, including those that plugins register.

    They are fitted and applied in this order, so each sees what those before it did.
    """

    def __init__(self, *kinds: type[Promise]) -> None:
        self._kinds = {kind.name: kind for kind in kinds}

    def register(self, kind: type[Promise]) -> None:
        self._kinds[kind.name] = kind

    def __getitem__(self, name: str) -> type[Promise]:
        load_plugins()
        return self._kinds[name]

    def __iter__(self) -> Iterator[str]:
        load_plugins()
        return iter(self._kinds)

    def __len__(self) -> int:
        load_plugins()
        return len(self._kinds)


PROMISES = _Registry(Coverage, LabelPrecision, Precision, Recall)
