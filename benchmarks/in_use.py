"""Alarms, repair and comparison: on made-up audits, and on real traffic that shifts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import spacy
from mapie.exchangeability_testing import RiskMonitoring
from numpy.typing import NDArray
from spacy.training import Example

from spacy_uq import commands
from spacy_uq.core.calibration.fitted import Calibration
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence, joined_evidence
from spacy_uq.monitoring.differences import Contestant, compared
from spacy_uq.stats.betting import Stakes, Wealth, intervals
from spacy_uq.stats.metrics import most_answered

from .few_labels import write_table
from .headline import NER
from .promises import examples_of
from .runs import Workspace, kept
from .scoring import unannotated
from .splits import evidence_of, without_features
from .streams import delivered, in_order, repaired, resampled, shown, watched
from .tables import figure, table

CORPORA = ("clinc150", "conll2003", "wikigold")
PROMISED, ALPHA = 0.95, 0.05
REQUEST = Request({"precision": PROMISED}, audit=0.1)
_LOOK_EVERY = 100  # sentences of the entity stream
Results = dict[str, Any]


def train(workspace: Workspace) -> None:
    workspace.train(NER)


def _alarm(wrong: NDArray) -> float:
    """How many audits it took, or infinity."""
    row = Wealth.of(Stakes(wrong.astype(float), np.ones(len(wrong))), 1 - PROMISED).alarm(ALPHA)
    return np.inf if row is None else row + 1


def _mapie_alarm(wrong: NDArray) -> float:
    peer = RiskMonitoring("accuracy", test_level=ALPHA, threshold=1 - PROMISED, warn=False)
    peer.update(np.ones(len(wrong), int), (~wrong).astype(int))
    rows = np.flatnonzero(peer.online_risk_lower_bound_sequence_history > peer.threshold)
    return rows[0] + 1 if len(rows) else np.inf


def false_alarms(runs: int = 500, audits: int = 2000) -> Results:
    streams = np.random.default_rng(0).random((runs, audits)) > PROMISED
    missed, ends = 0, np.arange(20, audits + 1, 20)
    for wrong in streams:
        low, high = intervals(Stakes(wrong.astype(float), np.ones(audits)), ends, ALPHA)
        missed += bool(((low > PROMISED) | (high < PROMISED)).any())
    alarms = sum(np.isfinite(_alarm(wrong)) for wrong in streams)
    return {"runs": runs, "alarms": int(alarms), "missed": missed}


def delays(good: int, after: float, runs: int = 500, peer_runs: int = 25) -> Results:
    """In audits since the fall. MAPIE is slow, so it gets only the first runs."""
    rate = np.append(np.full(good, 0.97), np.full(700 if after < 0.85 else 3000, after))
    streams = np.random.default_rng(1).random((runs, len(rate))) > rate
    ours = np.array([_alarm(wrong) for wrong in streams]) - good
    theirs = np.array([_mapie_alarm(wrong) for wrong in streams[:peer_runs]]) - good
    return {
        "median": np.median(ours),
        "slowest_tenth": np.quantile(ours, 0.9, method="higher"),
        "peer_runs": peer_runs,
        "peer_median": np.median(theirs),
        "no_later": int((ours[:peer_runs] <= theirs).sum()),
    }


def _intents(workspace: Workspace) -> tuple[Evidence, int]:
    """CLINC150's dev and test texts and then those out of scope, with the number in scope.

    The model is what `train` makes of ten labels an intent.
    """
    folder = workspace.models / "in_use"
    if not (folder / "model").exists():
        rows = write_table(folder / "train.csv", workspace.docs("clinc150", "train_10"))
        commands.train(rows, folder / "model")
    nlp = spacy.load(folder / "model")
    inside = [x for part in ("dev", "test") for x in examples_of(nlp, workspace, "clinc150", part)]
    outside = examples_of(nlp, workspace, "clinc150", "out_of_scope")
    for example in outside:
        example.reference.cats = {"out_of_scope": 1.0}
    evidence = without_features(evidence_of(nlp, inside + outside, REQUEST))
    evidence = evidence.of_docs(~evidence.docs.trained_on)
    return evidence, int((evidence.docs.position < len(inside)).sum())


def out_of_scope_run(
    evidence: Evidence, n_inside: int, seed: int, texts: int, audit: float
) -> Results:
    """1,000 texts calibrate it, and 500 more are in scope. Then come `texts` drawn from a
    population of 4,000 others and the 1,000 out of scope, all of which judges the repair.
    """
    rng, request = np.random.default_rng(seed), replace(REQUEST, audit=audit)
    first, before, rest = np.split(rng.permutation(n_inside), [1000, 1500])
    outside = np.arange(n_inside, len(evidence.docs))
    fresh = in_order(evidence, np.append(rest[: 4 * len(outside)], outside))
    after = resampled(fresh, texts, rng)
    traffic = joined_evidence([in_order(evidence, before), after])
    calibration = fit_calibration(in_order(evidence, first), request)
    seen = shown(calibration, in_order(traffic, np.arange(len(traffic.docs))))
    figures, repair = watched(calibration, seen), repaired(calibration, seen)
    in_full = fit_calibration(after, request)
    confidence = in_full.apply(fresh.predictions).confidence
    return {
        "alarm": figures["broken_at"] and figures["broken_at"] - len(before),
        "labels": len(seen.docs),
        "before": delivered(calibration, fresh),
        "after": repair and delivered(repair, fresh),
        "in_full": delivered(in_full, fresh)["answered"],
        "hindsight": most_answered(confidence, fresh.right, precision=PROMISED),
    }


def _sentences(workspace: Workspace) -> list[Evidence]:
    nlp, parts = spacy.load(workspace.best(NER)), []
    for corpus, split in (("conll2003", "dev"), ("conll2003", "test"), ("wikigold", "test")):
        docs = (s.as_doc() for doc in workspace.docs(corpus, split) for s in doc.sents)
        examples = (Example(unannotated(nlp, doc, raw=False), doc) for doc in docs)
        parts.append(evidence_of(nlp, examples, REQUEST))
    return parts


def _counts(calibration: Calibration, traffic: Evidence) -> NDArray:
    """Entities answered rightly, answered, and predicted."""
    tally = calibration.promises["precision"].tally(
        traffic, calibration.apply(traffic.predictions), None
    )
    return np.array([tally.credit.sum(), len(tally.credit), len(traffic)])


def _served(calibration: Calibration, stream: Evidence, pauses: bool) -> Results:
    """It is monitored at every look, and repaired from an alarm on until that succeeds. If it
    `pauses`, its answers are checked and do not count meanwhile; only the usual rows are labelled.
    """
    position, since, alarmed = stream.docs.position, 0, False
    counts, alarms, repairs = np.zeros(3), 0, 0
    for start in range(0, len(position), _LOOK_EVERY):
        end = start + _LOOK_EVERY
        own = _counts(calibration, stream.of_docs((start <= position) & (position < end)))
        counts += own * [0, 0, 1] if alarmed and pauses else own
        seen = shown(calibration, stream.of_docs((since <= position) & (position < end)))
        if not alarmed:
            alarms += (alarmed := watched(calibration, seen)["broken"])
        if alarmed and (repair := repaired(calibration, seen)):
            calibration, since, alarmed, repairs = repair, end, False, repairs + 1
    return {"counts": counts.tolist(), "alarms": alarms, "repairs": repairs}


def entity_run(parts: Sequence[Evidence], seed: int, audit: float) -> Results:
    """A random third of the dev set calibrates it. The rest of the stream is in its own order."""
    whole = joined_evidence(parts)
    first = np.random.default_rng(seed).permutation(len(parts[0].docs))[: len(parts[0].docs) // 3]
    calibration = fit_calibration(in_order(whole, first), replace(REQUEST, audit=audit))
    stream = in_order(whole, np.setdiff1d(np.arange(len(whole.docs)), first))
    return {
        "No repair": {"counts": _counts(calibration, stream).tolist(), "alarms": 0, "repairs": 0},
        "Repair; it answers while that is refused": _served(calibration, stream, pauses=False),
        "Repair; people check it while that is refused": _served(calibration, stream, pauses=True),
    }


def equal_models(evidence: Evidence, size: int, runs: int = 1000) -> int:
    """How often `compare` is significant. Each side is the real model with a random 5% of its
    Docs wholly wrong, so the two are equally good, and their mistakes cluster.
    """
    rng, significant = np.random.default_rng(2), 0

    def impaired(some: Evidence) -> Contestant:
        fine = rng.random(size) > 0.05
        truths: Any = some.truths
        if hasattr(truths, "found"):
            truths = replace(truths, found=truths.found & fine[truths.doc])
        return Contestant(
            replace(some, right=some.right & fine[some.doc], truths=truths), None, False
        )

    for _ in range(runs):
        some = evidence.of_docs(rng.permutation(len(evidence.docs)) < size)
        significant += compared(impaired(some), impaired(some))["p_value"] < 0.05
    return significant


def _percent(values: Any) -> str:
    return figure(float(np.mean(values)), 1, 100)


def _out_of_scope_row(texts: int, audit: float, runs: Sequence[Results]) -> list[Any]:
    alarms = [run["alarm"] for run in runs if run["alarm"] is not None]
    verdicts = [run["after"]["verdict"] for run in runs if run["after"]]
    answered = np.mean([run["after"]["answered"] if run["after"] else 0 for run in runs])
    return [
        f"{texts:,}",
        audit,
        f"{np.mean([run['labels'] for run in runs]):.0f}",
        f"{len(alarms)}, after {np.median(alarms):.0f} texts",
        _percent([run["before"]["measured"] for run in runs]),
        _percent([run["after"]["measured"] for run in runs if run["after"]]),
        f"{len(verdicts)} / {len(verdicts) - verdicts.count('kept')} / {verdicts.count('broken')}",
        _percent(answered),
        *(
            figure(answered / np.mean([run[x] for run in runs]), 2)
            for x in ("in_full", "hindsight")
        ),
    ]


def _entity_rows(audit: float, runs: Sequence[Results]) -> Iterator[list[Any]]:
    for policy in runs[0]:
        right, answered, predicted = np.array([run[policy]["counts"] for run in runs]).T
        events = (figure(np.mean([r[policy][x] for r in runs]), 1) for x in ("alarms", "repairs"))
        precision = f"{np.mean(right / answered):.3f} (lowest {np.min(right / answered):.3f})"
        yield [audit, policy, precision, _percent(answered / predicted), *events]


def _out_of_scope(evidence: Evidence, n_inside: int) -> list[list[Any]]:
    return [
        [*traffic, [out_of_scope_run(evidence, n_inside, seed, *traffic) for seed in range(100)]]
        for traffic in ((2500, 0.1), (2500, 0.3), (10_000, 0.1))
    ]


def _measure(workspace: Workspace) -> Results:
    (intents, n_inside), parts = _intents(workspace), _sentences(workspace)
    return {
        "false": false_alarms(),
        "delays": [[*x, delays(*x)] for x in ((1000, 0.8), (0, 0.8), (1000, 0.92))],
        "out_of_scope": _out_of_scope(intents, n_inside),
        "entities": [[x, [entity_run(parts, seed, x) for seed in range(10)]] for x in (0.1, 0.3)],
        "equal": {
            "500 CLINC150 texts": equal_models(intents, 500),
            "200 CoNLL-2003 sentences": equal_models(parts[1], 200),
        },
    }


def report(workspace: Workspace) -> str:
    found = kept(workspace.models / "in-use.json", lambda: _measure(workspace))
    false = found["false"]
    falls = [
        [
            f"{good:,}",
            f"{after:.0%}",
            *(f"{x[key]:.0f}" for key in ("median", "slowest_tenth", "peer_median")),
        ]
        + [f"{x['no_later']} of {x['peer_runs']}"]
        for good, after, x in found["delays"]
    ]
    texts = ["New texts", "Audit", "Labels", "Alarms", "Precision before, %", "After, %"]
    texts += ["Made / short / broken", "Answered, %", "Of full labels'", "Of the best threshold's"]
    entities = ["Audit", "Policy", "Precision", "Answered, %", "Alarms", "Repairs"]
    return "\n".join(
        [
            f"Of {false['runs']} runs at the promised level, {false['alarms']} raised an alarm, "
            f"and in {false['missed']} the interval missed it at some look.\n",
            table(
                [
                    "Audits at 97%",
                    "Then",
                    "Median",
                    "Nine in ten",
                    "MAPIE's median",
                    "No later than MAPIE",
                ],
                falls,
            ),
            table(texts, [_out_of_scope_row(*each) for each in found["out_of_scope"]]),
            table(entities, [row for each in found["entities"] for row in _entity_rows(*each)]),
            table(["Equally good models, on", "Significant, of 1,000"], found["equal"].items()),
        ]
    )
