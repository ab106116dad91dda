"""How a function becomes machine code, which is kept on disk for the next process."""

import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

import numba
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


def kernel(function: Function) -> Function:
    """Compiled at its first call. It starts no thread, lets others run, and checks no index."""
    function.__qualname__ += f"_{_SHARED_CHECKSUM:08x}"  # which names its file in the cache
    try:
        return _njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # numba found no folder that it can write to
        _warn_of_no_cache()
        return _njit(function, nogil=True, **_OPTIONS)


def inlined(function: Function) -> Function:
    """A part of kernels, which Python cannot call."""
    return _njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


@functools.cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "spacy-uq cannot keep its compiled code, so each process will compile it again. Set "
        "NUMBA_CACHE_DIR to a folder that can be written to.",
        stacklevel=2,
    )
