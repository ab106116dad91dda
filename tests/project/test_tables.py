"""The benchmarks' figures, as the docs and their data files hold them."""

import csv
import io
import statistics

from benchmarks.tables import as_csv, figure


def test_a_figure_over_seeds_has_the_samples_deviation():
    f1 = [0.901, 0.907, 0.916]
    mean, deviation = (100 * f(f1) for f in (statistics.mean, statistics.stdev))
    assert figure(f1, 2, 100) == f"{mean:.2f} ± {deviation:.2f}"
    assert (figure(0.901, 1, 100), figure(None, 1)) == ("90.1", "–")


def test_a_data_file_gives_each_deviation_a_column():
    rows = [["cvae, sampled", figure([1, 3], 1), 7], ["plain", figure(2, 1), 8]]
    assert list(csv.reader(io.StringIO(as_csv(["Mode", "F1", "Minutes"], rows)))) == [
        ["Mode", "F1", "F1, SD", "Minutes"],
        ["cvae, sampled", "2.0", "1.4", "7"],
        ["plain", "2.0", "", "8"],
    ]
