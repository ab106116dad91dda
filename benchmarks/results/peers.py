"""What a user might do without this package: scikit-learn, MAPIE, or a threshold set by eye."""

import warnings
from typing import Any

import numpy as np
from mapie.classification import SplitConformalClassifier
from mapie.risk_control import BinaryClassificationController
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

MAPIE_METHODS = ("bonferroni_holm", "fixed_sequence")  # The first is its default.


def tf_idf_classifier() -> Any:
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    return make_pipeline(features, LogisticRegression(C=10, class_weight="balanced"))


def vector_classifier() -> Any:
    """Logistic regression for unit vectors, which need only a weak penalty."""
    return LogisticRegression(C=100, class_weight="balanced", max_iter=300)


class _Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its output, because MAPIE takes a model and not its scores."""

    def __init__(self, n_labels: int) -> None:
        self.n_labels, self.classes_ = n_labels, np.arange(n_labels)

    def fit(self, probs: NDArray, true: NDArray) -> "_Given":
        return self

    def predict_proba(self, probs: NDArray) -> NDArray:
        return probs

    def predict(self, probs: NDArray) -> NDArray:
        return probs.argmax(axis=1)


def mapie_label_sets(probs: NDArray, true: NDArray, fresh: NDArray, level: float) -> NDArray:
    peer = SplitConformalClassifier(_Given(probs.shape[1]), confidence_level=level)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of labels that the rows lack.
        return peer.conformalize(probs, true).predict_set(fresh)[1][:, :, 0]


def mapie_answers(
    confidence: NDArray, right: NDArray, fresh: NDArray, level: float, method: str
) -> NDArray | None:
    """Mark the `fresh` confidences that MAPIE answers at a risk of 0.1, or None if it refuses."""

    def chances(confidence: NDArray) -> NDArray:
        return np.column_stack([1 - confidence, confidence])

    peer = BinaryClassificationController(chances, "precision", level, 0.9, fwer_method=method)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns when it finds no threshold.
        peer.calibrate(confidence, right.astype(int))
    return None if peer.best_predict_param is None else peer.predict(fresh) > 0


def plain_answers(
    confidence: NDArray, right: NDArray, fresh: NDArray, level: float
) -> NDArray | None:
    """Answer from the lowest confidence at which the sample itself reaches `level`."""
    order = np.argsort(-confidence)
    reaches = right[order].cumsum() >= level * np.arange(1, len(order) + 1)
    return fresh >= confidence[order][reaches].min() if reaches.any() else None
