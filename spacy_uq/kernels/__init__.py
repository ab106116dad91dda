"""The hot loops of prediction on a CPU, compiled by numba. They are pure functions of arrays.

Every spaCy process imports this plugin, and most never predict with it. So write
`kernels.lstm.run(...)`: a module, and numba with it, is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["attention", "decoding", "hashing", "layers", "lstm", "measures", "pooling", "products"]

if TYPE_CHECKING:
    from . import attention, decoding, hashing, layers, lstm, measures, pooling, products
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f".{name}", __name__)
