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
from numba.core import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable)

_njit: Any = numba.njit  # numba's type stubs lack some options, and lose the function's signature.
_config: Any = config  # Its settings are made as it is imported, so the stubs lack them too.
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


def _cache_in(locator: Any, function: Callable) -> FunctionCache:
    """numba's cache in one folder. numba itself would not read a folder that it cannot write to."""

    class Unchecked(locator):
        @classmethod
        def from_function(cls, py_func: Callable, py_file: str) -> Any:
            return cls(py_func, py_file)

    class Files(CompileResultCacheImpl):
        _locator_classes = [Unchecked]

    class Cache(FunctionCache):
        _impl_class = Files

    return Cache(function)


class _Caches(NullCache):
    """Reads machine code from any of numba's folders, and writes to the first that takes it.

    So a read-only container uses the code that was compiled while its image was built. A failure
    to write, as on a full disk, does not stop the call.
    """

    def __init__(self, function: Callable) -> None:
        named, beside_the_source, of_the_user = CompileResultCacheImpl._locator_classes[:3]
        locators = [named] if _config.CACHE_DIR else [beside_the_source, of_the_user]
        self._caches = [_cache_in(locator, function) for locator in locators]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for cache in self._caches:
            with suppress(OSError):
                if (code := cache.load_overload(sig, target_context)) is not None:
                    return code
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        for cache in self._caches:
            try:
                return cache.save_overload(sig, data)
            except OSError:
                # The index is written first, and could now point to an older version's code.
                with suppress(OSError):
                    os.remove(cache._cache_file._index_path)
        _warn_of_no_cache()


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and cache the result on disk.

    A kernel runs on one thread, releases the GIL, and does not check array bounds.
    """
    function.__qualname__ += f"_{_SHARED_CHECKSUM:08x}"  # numba names the cache file after this.
    compiled = _njit(function, nogil=True, **_OPTIONS)
    compiled._cache = _Caches(function)  # This is what `cache=True` does, with our own class.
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
