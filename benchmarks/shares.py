"""`monitor`'s intervals for each label's share, beside the audits alone and `ppi-python`."""

import random
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from scipy.stats import beta
from spacy.training import Example

from spacy_uq.core.audits.draw import abstaining_docs
from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.monitoring.reviewed import Review, Reviewed
from spacy_uq.monitoring.shares import Predicted, shares_from_reviews, shares_of_traffic

from .few_promises import encoding_each_text_once
from .multilabel import trained_on
from .runs import Workspace, kept
from .splits import evidence_of
from .streams import resampled, shown
from .tables import table

CORPORA = ("hwu64", "goemotions")
# For each corpus: the rows that are used, those of them that train, and the precision asked for.
_SETTINGS = {
    "hwu64": (3600, 600, 0.9),
    "goemotions": (3000, 1000, 0.95),
}
_TEXTS, _AUDIT, _MONTHS = 5000, 0.1, 40
_ALONE = "The draw alone"


def _model_and_texts(workspace: Workspace, corpus: str) -> tuple[Calibration, Any]:
    """Train a model, and return its calibration with the evidence on the other rows."""
    (used, labelled, precision), folder = _SETTINGS[corpus], workspace.models / "shares"
    docs = random.Random(0).sample(workspace.docs(corpus, "train"), used)
    nlp, calibration, _ = trained_on(docs[:labelled], folder, precision=precision, audit=_AUDIT)
    examples = (Example(nlp.make_doc(doc.text), doc) for doc in docs[labelled:])
    evidence: Any = evidence_of(nlp, examples, Request())
    # Each text's distance is worked out once, and not in every month.
    texts = evidence.predictions
    assert calibration.novelty is not None
    distance = calibration.novelty.bank.distance(texts)
    texts = replace(texts, distance=distance, features=texts.features[:, :0])
    return calibration, replace(evidence, predictions=texts)


def _from_audits_alone(truth: NDArray) -> NDArray:
    """Jeffreys's interval, corrected as ours is for the share of the texts that was drawn."""
    share, size = truth.mean(axis=0), len(truth) / (1 - _AUDIT)
    low, high = (beta.ppf(q, share * size + 0.5, (1 - share) * size + 0.5) for q in (0.025, 0.975))
    return np.column_stack([share, np.where(share > 0, low, 0), high])


def _from_peer(truth: NDArray, predicted: NDArray, drawn: NDArray) -> NDArray:
    found = []
    for true, guess in zip(truth.T * 1.0, predicted.T * 1.0, strict=True):
        arguments = true[drawn], guess[drawn], guess[~drawn]
        if not guess.any():  # The peer would divide by a variance of zero.
            arguments = true[drawn], np.arange(drawn.sum()) * 1e-9, np.zeros((~drawn).sum())
        value, bounds = ppi_mean_pointestimate(*arguments), ppi_mean_ci(*arguments, alpha=0.05)
        found.append(np.ravel([value, *bounds]))
    return np.array(found)


def _month(calibration: Calibration, traffic: Any) -> dict[str, NDArray]:
    """Return each method's share and interval for each label, as (labels, 3)."""
    assert calibration.audit is not None
    answers, hashes = calibration.apply(traffic.predictions), traffic.docs.text_hash
    labels = traffic.predictions.label if answers.chosen is None else answers.chosen
    given = np.eye(len(traffic.names))[labels] if answers.chosen is None else labels
    predicted = Predicted(hashes, abstaining_docs(answers, len(hashes)), labels)
    rows = Reviewed.of(shown(calibration, traffic), calibration, Review())
    drawn = calibration.audit.drawn(hashes)

    def as_array(shares: Any) -> NDArray:
        return np.array([list(shares[name].values()) for name in traffic.names])

    # With no text abstaining and only the draw reviewed, we have just what the peer has.
    draw_only = Reviewed.of(traffic.of_docs(drawn), calibration, Review())
    none_abstains = replace(predicted, abstains=np.zeros(len(hashes), bool))
    return {
        "`monitor`": as_array(shares_of_traffic(rows, predicted)),
        "`monitor`, with no unreviewed rows": as_array(shares_from_reviews(rows)),
        "Ours, on the draw": as_array(shares_of_traffic(draw_only, none_abstains)),
        "`ppi-python`, on the draw": _from_peer(traffic.truth, given, drawn),
        _ALONE: _from_audits_alone(traffic.truth[drawn]),
        "Counting predictions": given.mean(axis=0)[:, None].repeat(3, axis=1),
    }


def _rows(workspace: Workspace, corpus: str) -> list[list[str]]:
    calibration, texts = _model_and_texts(workspace, corpus)
    rng, found, truths = np.random.default_rng(0), defaultdict(list), []
    for _ in range(_MONTHS):
        traffic: Any = resampled(texts, _TEXTS, rng)
        truths.append(traffic.truth.mean(axis=0))
        for method, estimates in _month(calibration, traffic).items():
            found[method].append(estimates)
    rows, usual = [], np.mean(np.diff(np.array(found[_ALONE])[..., 1:]))
    for method, months in found.items():
        (share, low, high), true = np.transpose(months, (2, 0, 1)), np.array(truths)
        covers = (low <= true + 1e-12) & (true <= high + 1e-12)
        cells = ["–"] * 2
        if (high > low).any():
            cells = [f"{covers.mean():.1%}", f"{np.mean(high - low) / usual:.2f}"]
        rows.append([corpus, method, f"{100 * np.abs(share - true).mean():.2f}", *cells])
    reviewed = len(shown(calibration, traffic).docs) / _TEXTS
    rows[0][0] = f"{corpus}, {reviewed:.0%} reviewed"
    return [rows[0], *(["", *row[1:]] for row in rows[1:])]


def train(workspace: Workspace) -> None:
    """Every model is trained while it is measured."""


def report(workspace: Workspace) -> str:
    rows = []
    with encoding_each_text_once():
        for corpus in CORPORA:
            path = workspace.models / f"shares-{corpus}.json"
            rows += kept(path, partial(_rows, workspace, corpus))
    header = ["Corpus", "Method", "Mean error, points", "Covers", "Width"]
    return table(header, rows)
