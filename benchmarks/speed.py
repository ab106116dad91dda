"""Throughput, latency, load time and memory, beside stock spaCy and our own slower ways."""

import statistics
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import load_config, load_model_from_config

from .comparison import ENCODERS, MODES
from .peers import BEAM, CLASSIFIERS, RECOGNISERS, load_all, ready
from .probe import probe
from .runs import ROOT, Run, Workspace, kept
from .scoring import predicted, score, unannotated
from .tables import figure, table
from .timing import alternating, median_seconds, pipe_seconds, threads

CORPORA = ("ag_news", "conll2003")
_ROUNDS, _SHORT_TEXT, _SHORT_TEXTS = 5, 15, 400
_SLOW, _SLOW_SHARE = (BEAM, "`mc`"), 8  # these read every eighth Doc


def train(workspace: Workspace) -> None:
    for run in (*RECOGNISERS.values(), *CLASSIFIERS.values()):
        workspace.train(run)
        ready(workspace, run)


def _speeds(pipelines: dict[str, Language], docs: Sequence[Doc]) -> dict[str, list[float]]:
    slow = [nlp for title, nlp in pipelines.items() if title in _SLOW]

    def make_docs(nlp: Language) -> list[Doc]:
        return [
            unannotated(nlp, doc, raw=False) for doc in docs[:: _SLOW_SHARE if nlp in slow else 1]
        ]

    def words_a_second(nlp: Language, fresh: Sequence[Doc]) -> float:
        return sum(map(len, fresh)) / pipe_seconds(nlp, fresh)

    return alternating(pipelines, make_docs, _ROUNDS, words_a_second)


def _latencies(pipelines: dict[str, Language], docs: Sequence[Doc]) -> dict[str, list[float]]:
    """The median and 99th percentile of `nlp(doc)`, in milliseconds."""
    long_enough = [doc for doc in docs if len(doc) >= _SHORT_TEXT]
    short = [doc[:_SHORT_TEXT].as_doc() for doc in long_enough[:_SHORT_TEXTS]]

    def one_by_one(nlp: Language, fresh: Sequence[Doc]) -> list[float]:
        times = [time.perf_counter()]
        for doc in fresh:
            nlp(doc)
            times.append(time.perf_counter())
        return np.diff(times).tolist()

    rounds = alternating(
        pipelines, lambda nlp: [unannotated(nlp, d, raw=False) for d in short], _ROUNDS, one_by_one
    )
    return {title: (np.percentile(x, [50, 99]) * 1000).tolist() for title, x in rounds.items()}


def _measure(workspace: Workspace, runs: dict[str, Run]) -> dict:
    pipelines, corpus = load_all(workspace, runs), next(iter(runs.values())).corpus
    units = {"Texts": workspace.docs(corpus, "test")}
    if corpus == "conll2003":
        articles = units.pop("Texts")
        units = {"Articles": articles, "Sentences": [s.as_doc() for d in articles for s in d.sents]}
    f1, speeds = {}, {}
    for unit, docs in units.items():
        scores = {t: score(nlp, predicted(nlp, docs, raw=False)) for t, nlp in pipelines.items()}
        f1[unit] = {title: s.get("ents_f", s.get("cats_macro_f")) for title, s in scores.items()}
        speeds[unit] = {"1": _speeds(pipelines, docs)}
        with threads(2):
            speeds[unit]["2"] = _speeds(pipelines, docs)
    return {"f1": f1, "speeds": speeds, "latency": _latencies(pipelines, docs)}


def _with_spread(speeds: Sequence[float]) -> str:
    median = statistics.median(speeds)
    return f"{round(median, -2):,.0f} ± {(max(speeds) - min(speeds)) / median * 50:.0f}%"


def _ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Round by round, so that a slow spell of the machine cancels out."""
    return float(np.median(np.divide(ours, theirs)))


def _tables(workspace: Workspace, name: str, runs: dict[str, Run]) -> str:
    found = kept(workspace.timings / f"{name}.json", partial(_measure, workspace, runs))
    peer, throughput = list(runs)[1], []
    for unit, by_threads in found["speeds"].items():
        for title, speeds in by_threads["1"].items():
            ratio = figure(_ratio(speeds, by_threads["1"][peer]), 2)
            f1, two = figure(found["f1"][unit][title], 1, 100), _with_spread(by_threads["2"][title])
            throughput.append([unit, title, f1, _with_spread(speeds), ratio, two])
    costs = []
    for title, run in runs.items():
        loading = probe(
            workspace, "load", ready(workspace, run), workspace.split(run.corpus, "test")
        )
        memory = [figure(loading["seconds"], 1), f"{loading['peak_gb'] * 1024:,.0f}"]
        latency = (figure(value, 2) for value in found["latency"][title])
        costs.append([title, *latency, *(["–"] * 2 if title == BEAM else memory)])
    header = ["Docs", "Model", "F1", "Words a second", f"Against {peer}", "On two threads"]
    return "\n".join(
        [
            table(header, throughput),
            table(["Model", "Median, ms", "99th percentile, ms", "Load, s", "Peak, MB"], costs),
        ]
    )


def _mode_times(workspace: Workspace) -> dict[str, dict[str, float]]:
    """Against `plain`, in many short rounds, since the differences are small."""
    docs, found = workspace.docs("ag_news", "test"), {}
    trained = {title.strip("`"): run for title, run in CLASSIFIERS.items() if "`" in title}
    groups = {"`textcat.cfg`, calibrated": (load_all(workspace, trained), docs[:2048])}
    for encoder in ENCODERS:  # these are not trained: their time does not depend on the weights
        pipelines = {}
        for mode in MODES:
            overrides = {"components.uq_textcat.mode": mode, "components.uq_textcat.n_samples": 16}
            config = load_config(ROOT / f"configs/paper/textcat_{encoder}.cfg", overrides)
            nlp = pipelines[mode] = load_model_from_config(config, auto_fill=True)
            examples = [Example(unannotated(nlp, doc, raw=False), doc) for doc in docs[:1000]]
            nlp.initialize(examples.copy)
        groups[f"`paper/textcat_{encoder}.cfg`"] = pipelines, docs[:256]
    for title, (pipelines, some) in groups.items():

        def make_docs(nlp: Language, some: Sequence[Doc] = some) -> list[Doc]:
            return [unannotated(nlp, doc, raw=False) for doc in some]

        slow = {"mc": pipelines.pop("mc"), "plain": pipelines["plain"]}
        times, medians = (
            alternating(pipelines, make_docs, 21, pipe_seconds),
            median_seconds(slow, make_docs, 3),
        )
        found[title] = {mode: _ratio(times[mode], times["plain"]) for mode in ("cvae", "aleatoric")}
        found[title]["mc"] = medians["mc"] / medians["plain"]
    return found


def report(workspace: Workspace) -> str:
    tables = [_tables(workspace, "ner", RECOGNISERS), _tables(workspace, "textcat", CLASSIFIERS)]
    modes = kept(workspace.timings / "modes.json", partial(_mode_times, workspace))
    rows = [[title, *(figure(x, 2) for x in ratios.values())] for title, ratios in modes.items()]
    return "\n".join(
        [*tables, table(["Time against `plain`", "`cvae`", "`aleatoric`", "`mc`"], rows)]
    )
