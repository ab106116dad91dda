"""A model in use on made-up traffic: the file that it routes, and what reviewers write in it."""

import csv
import functools
import json
import random

import spacy_uq

from ..traffic import classifier, examples, tickets
from .shell import run, saved_rows

GOOD, BAD = tickets(1, 1500), tickets(2, 2500, unknown=0.2)
_SUDDEN_CHANGE = tickets(6, 300) + tickets(7, 500, unknown=0.5)
TRUTH = {row["text"]: row["label"] for row in GOOD + BAD + _SUDDEN_CHANGE}
# Both streams go wrong part of the way through. The short one is enough for an alarm.
LONG, SHORT = (tuple(row["text"] for row in rows) for rows in (GOOD + BAD, _SUDDEN_CHANGE))


@functools.cache
def launched():
    nlp = classifier()
    spacy_uq.calibrate(nlp, examples(nlp, tickets(0, 800)), precision=0.95, audit=0.2)
    return nlp


def table(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved_table(rows, name="reviewed.csv"):
    with open(name, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def is_due(row):
    return "true" in (row["abstain"], row["audit"])


@functools.cache
def predicted(stream):
    texts = [{"text": x, "desk": "ab"[i % 2], "tier": "xyz"[i % 3]} for i, x in enumerate(stream)]
    spacy_uq.commands.predict(launched(), saved_rows(texts), "routed.csv", force=True)
    return table("routed.csv")


def reviewed(looks_at=is_due, stream=SHORT):
    def verdict(row):
        return "OK" if row["label"] == TRUTH[row["text"]] else TRUTH[row["text"]]

    return [row | {"corrected": verdict(row) if looks_at(row) else ""} for row in predicted(stream)]


def monitored(model, data, status=3):
    result = run("monitor", model, data, "--json", "-", status=status)
    (figures,) = json.loads(result.stdout).values()
    return figures


def flooded(text_of):
    """Routed traffic, 30% of which comes to be five automatic messages that are misrouted."""
    rows, rng = [*GOOD[:500]], random.Random(0)
    for i, row in enumerate(GOOD[500:1200]):
        while rng.random() < 0.3:
            rows.append({"text": text_of(rng.randrange(5), i), "label": "refund"})
        rows.append(row)
    texts = saved_rows([{"text": row["text"]} for row in rows])
    spacy_uq.commands.predict(launched(), texts, "routed.csv")
    routed = [x | {"true": row["label"]} for x, row in zip(table("routed.csv"), rows, strict=True)]
    answered = [x["label"] == x["true"] for x in routed if x["abstain"] == "false"]
    filled = [x | {"corrected": x["true"] * is_due(x), "true": ""} for x in routed]
    return filled, sum(answered) / len(answered)
