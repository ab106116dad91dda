"""Decorators that compile a function with numba, and cache the machine code on disk."""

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

_njit: Any = numba.njit  # numba's type stubs lack some options, and lose the function's signature.
# Let the compiler reorder sums, so that it can vectorise them. The other fast-math flags stay off,
# so that a NaN in the weights still shows in the output.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# numba recompiles a kernel only when the kernel's own file changes. Kernels also call into these
# files, so their checksum becomes part of each kernel's name in the cache.
_SHARED_FILES = ("compiling.py", "maths.py", "products.py")
_SHARED_CHECKSUM = crc32(b"".join(Path(__file__).with_name(x).read_bytes() for x in _SHARED_FILES))

# Hold numba's lock during a fork. A child could otherwise inherit it locked by another thread.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _BestEffortCache(FunctionCache):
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
    """Compile `function` on its first call, and cache the result on disk.

    A kernel runs on one thread, releases the GIL, and does not check array bounds.
    """
    function.__qualname__ += f"_{_SHARED_CHECKSUM:08x}"  # numba names the cache file after this.
    compiled = _njit(function, nogil=True, **_OPTIONS)
    try:
        # This is what `cache=True` does, but with our own cache class.
        compiled._cache = _BestEffortCache(function)
    except RuntimeError:  # numba found no folder that it can write to
        _warn_of_no_cache()
    return compiled


def inlined(function: Function) -> Function:
    """Compile a helper that is inlined into kernels. It cannot be called from Python."""
    return _njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


@functools.cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "spacy-uq cannot keep its compiled code, so each process will compile it again. Set "
        "NUMBA_CACHE_DIR to a folder that can be written to, on a disk that is not full.",
        stacklevel=2,
    )
