"""The order of time in files' names."""

import pytest

from spacy_uq.files.rows import DataError
from spacy_uq.monitoring.file_order import oldest_first


@pytest.mark.parametrize(
    "names",
    [
        "any.csv",
        "day9.csv day10.csv",
        "v2/2025-12-31.csv v2/2026-1-2.csv v2/2026-1-10.csv",
        "2026/09/30.csv 2026/10/01.csv",
        "20260930.csv 20261001.csv",
        "2026-01-26T09-30.csv 2026-01-27T08-00.csv",
        "26-01-2026.csv 27-01-2026.csv",
        "260126.csv 270126.csv",
        "202512.csv 202601.csv",
        "part-000009.csv part-000010.csv",
    ],
)
def test_names_that_tell_the_time(names):
    assert oldest_first(names.split()[::-1]) == names.split()


@pytest.mark.parametrize(
    "names",
    [
        "31-01-2026.csv 01-02-2026.csv",
        "2026/31-01-2026.csv 2026/01-02-2026.csv",
        "12.31.25.csv 01.01.26.csv",
        "20012026.csv 19022026.csv",
        "310126.csv 010226.csv",
        "123125.csv 010126.csv",
        "3101.csv 0102.csv",
        "1225.csv 0126.csv",
        "jan.csv feb.csv",
    ],
)
def test_names_that_do_not(names):
    with pytest.raises(DataError, match="do not tell their order"):
        oldest_first(names.split())
