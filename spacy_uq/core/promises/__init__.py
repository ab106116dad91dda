"""A promise fits a rule on evidence, applies it to predictions, and checks it on new evidence."""

from ...redaction.promise import Redaction
from .coverage import Coverage
from .precision import Precision
from .protocol import Promise
from .recall import Recall

# By keyword. They are fitted and applied in this order, so each sees what those before it did.
_KINDS: tuple[type[Promise], ...] = (Coverage, Precision, Recall, Redaction)
PROMISES = {kind.name: kind for kind in _KINDS}
