"""Throughput, latency, start-up and memory, beside stock spaCy and the release."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from .headline import NER, NER_FAST
from .peers import BAG_OF_WORDS, ENSEMBLE, MODES, TIMED_STOCK_NER, ready
from .probe import probe
from .rounds import Rival, Rounds, saved
from .runs import Workspace, kept
from .tables import figure, table

CORPORA = ("ag_news", "conll2003")
_ROUNDS, _MODE_ROUNDS = 5, 21
_RELEASE = "The release"
# In each, the last is the stock model that the others are measured against.
_RECOGNISERS = {
    "`ner.cfg`": Rival(NER),
    "`ner_fast.cfg`": Rival(NER_FAST),
    _RELEASE: Rival(NER, released=True),
    "Stock `ner`": Rival(TIMED_STOCK_NER),
}
_CLASSIFIERS = {
    "`textcat.cfg`": Rival(MODES["cvae"]),
    _RELEASE: Rival(MODES["cvae"], released=True),
    "Stock bag of words": Rival(BAG_OF_WORDS),
    "Stock ensemble": Rival(ENSEMBLE, n_docs=1000),
}
_MODES = {mode: Rival(run, n_docs=128 if mode == "mc" else 2048) for mode, run in MODES.items()}
_INPUTS = {"Raw text": True, "Tokens given": False}


def _present(workspace: Workspace, rivals: dict[str, Rival]) -> dict[str, Rival]:
    return {
        title: rival for title, rival in rivals.items() if workspace.release or not rival.released
    }


def train(workspace: Workspace) -> None:
    for rivals in (_RECOGNISERS, _CLASSIFIERS, _MODES):
        for rival in _present(workspace, rivals).values():
            workspace.train(rival.run)
            saved(workspace, rival)


def _speeds(rounds: Sequence[dict]) -> list[float]:
    return [one["words"] / sum(one["seconds"]) for one in rounds]


def _with_spread(speeds: Sequence[float]) -> str:
    median = np.median(speeds)
    return f"{round(median, -2):,.0f} ± {np.ptp(speeds) / median * 50:.0f}%"


def _ratios(values: dict[str, list[float]], title: str, peers: Sequence[str]) -> list[str]:
    """Round by round, so that a slow spell of the machine cancels out."""
    return [figure(float(np.median(np.divide(values[title], values[x]))), 2) for x in peers]


def _measure(workspace: Workspace, rivals: dict[str, Rival]) -> dict:
    with ExitStack() as processes:
        run = partial(Rounds(workspace, processes).run, rivals, _ROUNDS)
        return {
            unit: {name: run(unit, raw) for name, raw in _INPUTS.items()}
            for unit in ("docs", "short")
        }


def _tables(workspace: Workspace, name: str, rivals: dict[str, Rival]) -> str:
    rivals = _present(workspace, rivals)
    found = kept(workspace.timings / f"{name}.json", partial(_measure, workspace, rivals))
    peers = [title for title in rivals if not title.startswith("`")]
    against = [f"Against {peer[0].lower()}{peer[1:]}" for peer in peers]
    batches, texts = [], []
    for given in _INPUTS:
        speeds = {title: _speeds(rounds) for title, rounds in found["docs"][given].items()}
        seconds = {t: [one["seconds"] for one in x] for t, x in found["short"][given].items()}
        medians = {title: np.median(x, axis=1).tolist() for title, x in seconds.items()}
        for title in rivals:
            speed = _with_spread(speeds[title])
            batches.append([given, title, speed, *_ratios(speeds, title, peers)])
            times = (figure(x, 2, 1000) for x in np.percentile(seconds[title], [50, 99]))
            texts.append([given, title, *times, *_ratios(medians, title, peers)])
    return "\n".join(
        [
            table(["Input", "Model", "Words a second", *against], batches),
            table(["Input", "Model", "Median, ms", "99th percentile, ms", *against], texts),
        ]
    )


def _mode_times(workspace: Workspace) -> dict:
    """In many short rounds, since the differences are small."""
    with ExitStack() as processes:
        run = partial(Rounds(workspace, processes).run, unit="docs", raw=False)
        quick = {mode: rival for mode, rival in _MODES.items() if mode != "mc"}
        slow = {mode: _MODES[mode] for mode in ("mc", "plain")}
        return {"quick": run(quick, _MODE_ROUNDS), "slow": run(slow, _ROUNDS)}


def _mode_table(workspace: Workspace) -> str:
    row: dict[str, str] = {}
    for group in kept(workspace.timings / "modes.json", partial(_mode_times, workspace)).values():
        times = {mode: [1 / x for x in _speeds(rounds)] for mode, rounds in group.items()}
        row |= {f"`{x}`": _ratios(times, x, ["plain"])[0] for x in times if x != "plain"}
    return table(["Mode", *row], [["Time against `plain`", *row.values()]])


def _start_table(workspace: Workspace) -> str:
    rows = []
    for title, run in {
        "`ner.cfg`": NER,
        "Stock `ner`": TIMED_STOCK_NER,
        "`textcat.cfg`": MODES["cvae"],
        "Stock ensemble": ENSEMBLE,
    }.items():
        where = ready(workspace, run), workspace.split(run.corpus, "test")
        cached, is_ours = probe(workspace, "start", *where), title.startswith("`")
        first_ever = probe(workspace, "first_start", *where)["first"] if is_ours else None
        times = (figure(x, 2) for x in (cached["load"], cached["first"], first_ever))
        rows.append([title, *times, f"{cached['peak_gb'] * 1024:,.0f}"])
    return table(["Model", "Load, s", "First text, s", "With nothing cached, s", "Peak, MB"], rows)


def report(workspace: Workspace) -> str:
    tables = [_tables(workspace, "ner", _RECOGNISERS), _tables(workspace, "textcat", _CLASSIFIERS)]
    return "\n".join([*tables, _mode_table(workspace), _start_table(workspace)])
