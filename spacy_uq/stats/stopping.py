"""The risk at which a test may be repeated after every label, by someone who stops at will."""

import math


def risk_of_each_look(risk: float) -> float:
    """The risk for each test, at which the chance that any of them passes wrongly is under `risk`.

    As in Pocock's sequential trials, every look has the same lower risk: a thirtieth of 0.1, and a
    smaller part of a smaller risk. For one threshold, with a look after each of 3,000 rows, the
    exact chance is then at most 0.6 of `risk`. The rest allows for a model that changes between the
    looks, and was set by simulation (see `sittings` in `tests/stats/test_stopping.py`).
    """
    return risk / (15 * (1 - math.log10(risk)))
