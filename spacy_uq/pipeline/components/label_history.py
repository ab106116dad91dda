"""How a model's labelled rows were chosen, so that the next round of labelling can carry on."""

from collections.abc import Collection
from typing import NamedTuple

from thinc.api import Model

_ATTRIBUTE = "label_history"


class LabelHistory(NamedTuple):
    n_random: int  # The rows that were drawn at random, by `review` or by the user.
    n_picked: int  # The rows that only trained the model.
    draws: Collection[tuple[str, int]]  # The inbox and number of each labelled draw of `review`.


def record(model: Model, history: LabelHistory) -> None:
    draws = [list(draw) for draw in sorted(history.draws)]
    model.attrs[_ATTRIBUTE] = history._replace(draws=draws)._asdict()  # type: ignore[arg-type]


def forget(model: Model) -> None:
    model.attrs.pop(_ATTRIBUTE, None)


def recorded(model: Model) -> LabelHistory | None:
    """Return None unless `spacy-uq train` made the model."""
    if not (saved := model.attrs.get(_ATTRIBUTE)):
        return None
    return LabelHistory(**saved)._replace(draws=set(map(tuple, saved["draws"])))
