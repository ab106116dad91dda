import errno

import pytest
from numba.core import caching, config

from spacy_uq.kernels import compiling


def test_a_full_disk_under_the_cache_does_not_stop_a_kernel(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def double(number):
        return 2 * number

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    compiled = compiling.kernel(double)
    assert compiled(2) == 4 and list(tmp_path.rglob("*.nbi"))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    compiling._warn_of_no_cache.cache_clear()
    with pytest.warns(UserWarning, match="cannot keep its compiled code"):
        assert compiled(1.5) == 3
    assert not list(tmp_path.rglob("*.nbi"))  # No index names machine code that was not written.


def test_code_is_read_from_a_folder_that_cannot_be_written_to(tmp_path, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    def kernel():
        return compiling.kernel(lambda number: 3 * number)

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert kernel()(2) == 6
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    later = kernel()
    assert later(2) == 6 and later.stats.cache_hits and not later.stats.cache_misses
