"""Checking that the labelled rows could be a random sample of the unlabelled ones."""

import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from ..core.copies import copy_groups
from ..core.evidence import customer_or_group
from ..files.labelled.customers import customers_to_hold_out
from ..files.rows import Row

# With enough rows any two samples differ, so what counts is the size of the difference. This is
# about the AUC of labelled rows that come from only half of the kinds of text.
MOST_AUC = 0.75
_FEWEST_A_SIDE = 20  # With fewer, a random sample would pass `MOST_AUC` too often by chance.
_MOST_LABELLED, _MOST_UNLABELLED, _CHARACTERS = 1000, 2000, 600
_FOLDS, _LENGTH_STEPS = 5, 8


def _units(rows: Sequence[Row]) -> NDArray:
    """A number that each row shares with its near-copies and, if it can, with its customer."""
    groups, customers = copy_groups(row.text for row in rows), customers_to_hold_out(rows)
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    return customer_or_group(customers, groups)[first][group_of]


def _features(texts: Sequence[str]) -> sparse.csr_matrix:
    """Character n-grams, which need no tokenizer, beside each text's rank by length."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    spelling = vectorizer.fit_transform(text.strip()[:_CHARACTERS] for text in texts)
    lengths = np.array(list(map(len, texts)))
    is_longer = lengths[:, None] > np.quantile(lengths, np.arange(1, _LENGTH_STEPS) / _LENGTH_STEPS)
    return sparse.hstack([spelling, is_longer / _LENGTH_STEPS**0.5], format="csr")


def separability(labelled: Sequence[Row], unlabelled: Sequence[Row]) -> float | None:
    """The held-out AUC of a classifier that tells the two apart. None if either has too few.

    It is near 0.5 if both are random samples of the same texts. `unlabelled` must be in random
    order, with its copies still in it.
    """
    labelled = random.Random(0).sample(list(labelled), min(len(labelled), _MOST_LABELLED))
    rows = [*labelled, *unlabelled[:_MOST_UNLABELLED]]
    if min(len(labelled), len(unlabelled)) < _FEWEST_A_SIDE:
        return None
    units, is_labelled = _units(rows), np.arange(len(rows)) < len(labelled)
    if min(len(set(units[side])) for side in (is_labelled, ~is_labelled)) < _FEWEST_A_SIDE:
        return None
    scores = cross_val_predict(
        RidgeClassifier(alpha=3.0, class_weight="balanced"),
        _features([row.text for row in rows]),
        is_labelled,
        groups=units,
        cv=StratifiedGroupKFold(_FOLDS),
        method="decision_function",
    )
    return float(roc_auc_score(is_labelled, scores))
