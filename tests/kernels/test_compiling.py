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
