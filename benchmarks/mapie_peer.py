"""MAPIE's label sets and risk control, on probabilities that have been worked out already."""

import warnings

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.risk_control import BinaryClassificationController
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its output."""

    def __init__(self, n_labels: int) -> None:
        self.n_labels, self.classes_ = n_labels, np.arange(n_labels)

    def fit(self, probs: NDArray, true: NDArray) -> "Given":
        return self

    def predict_proba(self, probs: NDArray) -> NDArray:
        return probs

    def predict(self, probs: NDArray) -> NDArray:
        return probs.argmax(axis=1)


def label_sets(probs: NDArray, true: NDArray, new: NDArray, level: float) -> NDArray:
    peer = SplitConformalClassifier(Given(probs.shape[1]), confidence_level=level)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of labels that the rows lack
        return peer.conformalize(probs, true).predict_set(new)[1][:, :, 0]


def answered(probs: NDArray, true: NDArray, new: NDArray, level: float, method: str) -> NDArray:
    """The new rows that it answers at a risk of 0.1, going by the top probability."""

    def chance_of_right(some: NDArray) -> NDArray:
        return np.column_stack([1 - some.max(axis=1), some.max(axis=1)])

    peer = BinaryClassificationController(
        chance_of_right, "precision", level, 0.9, fwer_method=method
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of finding no threshold
        peer.calibrate(probs, (probs.argmax(axis=1) == true).astype(int))
    return np.zeros(len(new), bool) if peer.best_predict_param is None else peer.predict(new) > 0
