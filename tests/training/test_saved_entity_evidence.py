"""The recogniser that is fitted in closed form takes another level with no data."""

from spacy_uq import commands

from ..commands.test_saved_evidence import assert_same_calibration
from ..support import ROWS
from .test_few_entities import _as_the_default, encoder, entities  # noqa: F401 (two are fixtures)


def test_it_gets_the_calibration_that_training_would_give():
    commands.train(entities(ROWS[:80]), "strict", precision=0.9999, recall=0.9999)
    commands.train(entities(ROWS[:80]), "wanted", precision=0.6, recall=0.5)
    (summary,) = commands.calibrate("strict", None, "looser", precision=0.6, recall=0.5).values()
    assert summary["promises"] == ["precision", "recall"]
    assert_same_calibration("looser", "wanted")
