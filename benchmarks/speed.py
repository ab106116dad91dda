"""Throughput, latency, start-up and memory, beside stock spaCy."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc

from .headline import NER, NER_FAST
from .peers import BAG_OF_WORDS, ENSEMBLE, MODES, TIMED_STOCK_NER, ready
from .probe import probe
from .runs import Run, Workspace, kept
from .tables import figure, table
from .timing import alternating, pipe_seconds

CORPORA = ("ag_news", "conll2003")
_ROUNDS, _MODE_ROUNDS = 5, 21
_SHORT_TEXTS, _SHORT_TEXT_WORDS = 400, 15
_BATCH_SIZE = 256


class Rival(NamedTuple):
    run: Run
    n_docs: int | None = None  # A slow model reads only this many of the Docs.


# Our models have their config as a title. The others are the stock models to compare them with.
_RECOGNISERS = {
    "`ner.cfg`": Rival(NER),
    "`ner_fast.cfg`": Rival(NER_FAST),
    "Stock `ner`": Rival(TIMED_STOCK_NER),
}
_CLASSIFIERS = {
    "`textcat.cfg`": Rival(MODES["cvae"]),
    "Stock bag of words": Rival(BAG_OF_WORDS),
    "Stock ensemble": Rival(ENSEMBLE, n_docs=1000),
}
_MODES = {mode: Rival(run, n_docs=128 if mode == "mc" else 2048) for mode, run in MODES.items()}
_INPUTS = {"Raw text": True, "Tokens given": False}


def train(workspace: Workspace) -> None:
    for rivals in (_RECOGNISERS, _CLASSIFIERS, _MODES):
        for rival in rivals.values():
            workspace.train(rival.run)
            ready(workspace, rival.run)


def _speeds(rounds: Sequence[dict]) -> list[float]:
    return [one["words"] / sum(one["seconds"]) for one in rounds]


def _with_spread(speeds: Sequence[float]) -> str:
    median = np.median(speeds)
    return f"{round(median, -2):,.0f} ± {np.ptp(speeds) / median * 50:.0f}%"


def _ratios(values: dict[str, list[float]], title: str, peers: Sequence[str]) -> list[str]:
    """Compare with each peer round by round, so that a slow spell of the machine cancels out."""
    return [figure(float(np.median(np.divide(values[title], values[x]))), 2) for x in peers]


def _short_texts(docs: Sequence[Doc]) -> list[Doc]:
    """Cut the first sentences that are long enough to one length, as a service might get them."""
    spans = [s for d in docs for s in (d.sents if d.has_annotation("SENT_START") else [d[:]])]
    long_enough = [span for span in spans if len(span) >= _SHORT_TEXT_WORDS]
    return [span[:_SHORT_TEXT_WORDS].as_doc() for span in long_enough[:_SHORT_TEXTS]]


def _tokens_only(nlp: Language, doc: Doc) -> Doc:
    return Doc(
        nlp.vocab,
        words=[token.text for token in doc],
        spaces=[bool(token.whitespace_) for token in doc],
        sent_starts=[token.is_sent_start for token in doc],
    )


def _call_seconds(nlp: Language, given: str | Doc) -> float:
    started = time.perf_counter()
    nlp(given)
    return time.perf_counter() - started


def _rounds(
    workspace: Workspace, rivals: Mapping[str, Rival], count: int, *, short: bool, raw: bool
) -> dict[str, list[dict]]:
    """Time `nlp.pipe` over the test set or, if `short`, each call of `nlp` on a short text."""
    pipelines, docs_of = {}, {}
    for title, rival in rivals.items():
        nlp = pipelines[title] = spacy.load(ready(workspace, rival.run))
        nlp.batch_size = _BATCH_SIZE
        docs = workspace.docs(rival.run.corpus, "test")
        docs_of[nlp] = _short_texts(docs) if short else docs[: rival.n_docs]

    def inputs(nlp: Any) -> list:
        nlp.tokenizer._flush_cache()  # Or later rounds would gain from having seen the words.
        return [doc.text if raw else _tokens_only(nlp, doc) for doc in docs_of[nlp]]

    def timed(nlp: Language, given: Sequence) -> dict:
        seconds = [_call_seconds(nlp, x) for x in given] if short else [pipe_seconds(nlp, given)]
        return {"seconds": seconds, "words": sum(map(len, docs_of[nlp]))}

    return alternating(pipelines, inputs, count, timed)


def _measure(workspace: Workspace, rivals: dict[str, Rival]) -> dict:
    run = partial(_rounds, workspace, rivals, _ROUNDS)
    return {
        unit: {name: run(short=unit == "short", raw=raw) for name, raw in _INPUTS.items()}
        for unit in ("docs", "short")
    }


def _tables(workspace: Workspace, name: str, rivals: dict[str, Rival]) -> str:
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
    """Time the classifier's modes. The quick ones get many rounds, as they differ little."""
    run = partial(_rounds, workspace, short=False, raw=False)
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
