"""Whether a promise holds on files with replies, stock phrases, customers or a late change."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spacy_uq.files.rows import Row
from spacy_uq.training.all_files import TrainingFiles, read_all_files

from ..runs import Workspace
from .intents import PRECISION, Intents, evidence_on, intents, labels_of, texts_of, trained
from .judging import Outcome, our_precision, precision_outcome
from .keeping import jsonl_file, kept_result
from .peers import MAPIE_METHODS, mapie_answers, plain_answers, vector_classifier

_POOL = 3000  # Files are drawn from this many texts, since each altered text must be encoded.
_STOCK = ["Please see below", "Any update on this", "It did not work", "Same as before", "Call me"]
# The file to train on, and the traffic that the model then meets.
Files = tuple[list[Row], Sequence[Row]]


def _replies(pool: list[Row], traffic: Sequence[Row], rng: random.Random) -> Files:
    rows = pool[:500] + [replace(row, text=f"Re: {row.text}") for row in pool[:500]]
    return rng.sample(rows, len(rows)), traffic


def _stock_phrases(pool: list[Row], traffic: Sequence[Row], rng: random.Random) -> Files:
    labels = sorted(set(labels_of(pool).tolist()))
    usual = dict(zip(_STOCK, rng.sample(labels, len(_STOCK)), strict=True))

    def with_phrases(rows: Sequence[Row]) -> list[Row]:
        phrases = [
            Row("", phrase, [usual[phrase] if rng.random() < 0.7 else rng.choice(labels)])
            for phrase in rng.choices(_STOCK, k=round(len(rows) * 15 / 85))
        ]
        return rng.sample([*rows, *phrases], len(rows) + len(phrases))

    return with_phrases(pool[:850]), with_phrases(traffic)


def _customers(pool: list[Row], traffic: Sequence[Row], rng: random.Random) -> Files:
    rows = []
    for number in range(20):
        topics = [row.labels for row in rng.choices(pool, k=8)]
        own = rng.sample([row for row in pool if row.labels in topics], 50)
        rows += [replace(row, other={"customer": f"c{number}"}) for row in own]
    return rows, traffic


def _with_typos(row: Row) -> Row:
    rng = random.Random(row.text)
    return replace(row, text="".join(x for x in row.text if rng.random() > 0.12) or row.text)


def _late_change(pool: list[Row], traffic: Sequence[Row], rng: random.Random) -> Files:
    return pool[:700] + list(map(_with_typos, pool[700:1000])), list(map(_with_typos, traffic))


CASES = {
    "replies": ('Each text comes again after "Re:"', _replies),
    "phrases": ("15% are stock phrases with mixed labels", _stock_phrases),
    "customers": ("20 customers, each with eight intents", _customers),
    "change": ("The last 30%, and all later texts, have typos", _late_change),
}


def _peers(corpus: Intents, files: Files, fresh: Any, rng: random.Random) -> dict[str, Outcome]:
    """Fit the plain encoder's classifier on a random half, and set its threshold on the other."""
    rows, traffic = rng.sample(files[0], len(files[0])), files[1]
    model = vector_classifier().fit(corpus.plain_vectors(texts_of(rows[::2])), labels_of(rows[::2]))

    def judged(some: Sequence[Row]) -> tuple[Any, Any]:
        probs = model.predict_proba(corpus.plain_vectors(texts_of(some)))
        return probs.max(axis=1), model.classes_[probs.argmax(axis=1)] == labels_of(some)

    held_out, (confidence, right) = judged(rows[1::2]), judged(traffic)
    answers = {x: mapie_answers(*held_out, confidence, PRECISION, x) for x in MAPIE_METHODS}
    answers["plain"] = plain_answers(*held_out, confidence, PRECISION)
    return {name: precision_outcome(fresh, right, x, PRECISION) for name, x in answers.items()}


@kept_result
def outcomes(workspace: Workspace, case: str, seed: int) -> dict[str, Outcome]:
    corpus, rng = intents(workspace), random.Random(seed)
    pool = rng.sample(corpus.inbox(0)[:_POOL], _POOL)
    rows, traffic = files = CASES[case][1](pool, corpus.test.rows, rng)
    labelled = zip(rows, labels_of(rows), strict=True)
    records = ({"text": row.text, "label": label, **row.other} for row, label in labelled)
    path = jsonl_file(workspace, "export", records)
    result = trained(read_all_files(TrainingFiles([path]), {}, None, model="model", seed=0))
    fresh = evidence_on(result, corpus.test.subset(traffic))
    ours = our_precision(result.calibration, fresh, PRECISION)
    return {"ours": ours, **_peers(corpus, files, fresh, rng)}
