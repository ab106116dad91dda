"""How a function becomes machine code, which is kept on disk for the next process."""

import functools
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable)

_njit: Any = numba.njit  # its stubs lack some options, and lose the signature
# Sums may be reordered, which vectorising needs. NaN keeps its meaning, so bad weights still show.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# Numba notices a change only in a kernel's own file. Kernels may also call into these.
_SHARED_FILES = ("compiling.py", "maths.py", "products.py")
_SHARED_CHECKSUM = crc32(b"".join(Path(__file__).with_name(x).read_bytes() for x in _SHARED_FILES))

if hasattr(os, "register_at_fork"):  # or a child could inherit the lock from another thread
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _Cache(FunctionCache):
    """numba's cache, except that a failure to write, as on a full disk, does not stop the call."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and could now point to an older version's machine code.
            with suppress(OSError):
                os.remove(self._cache_file._index_path)
            _warn_of_no_cache()


def kernel(function: Function) -> Function:
    """Compiled at its first call. It starts no thread, lets others run, and checks no index."""
    function.__qualname__ += f"_{_SHARED_CHECKSUM:08x}"  # which names its file in the cache
    compiled = _njit(function, nogil=True, **_OPTIONS)
    try:
        compiled._cache = _Cache(function)  # What `cache=True` does, with our own class.
    except RuntimeError:  # numba found no folder that it can write to
        _warn_of_no_cache()
    return compiled


def inlined(function: Function) -> Function:
    """A part of kernels, which Python cannot call."""
    return _njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


@functools.cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "spacy-uq cannot keep its compiled code, so each process will compile it again. Set "
        "NUMBA_CACHE_DIR to a folder that can be written to, on a disk that is not full.",
        stacklevel=2,
    )
