"""Redaction with a promise and with no labels, beside Presidio."""

import csv
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import spacy
import srsly
from spacy.language import Language
from spacy.training import Example

from spacy_uq import commands
from spacy_uq.core.calibration.fitting import fit_calibration
from spacy_uq.core.calibration.request import Request
from spacy_uq.files.reader import Reader
from spacy_uq.pipeline.storage.loading import open_pipeline

from ..runs import Workspace
from ..tables import table
from ..timing import least_cpu_seconds
from .judging import counts, evidence_of, percent, random_parts
from .keeping import folder_of, kept_result
from .leaks import Bounds, Marked, leaks_and_cost

_NEWS, _PEOPLE = "conll2003", ["PER"]
CORPORA = (_NEWS,)
MODEL, SPLITS, LEVEL = "en_core_web_md", 20, 0.98
_TEXT_COLUMNS = ("subject", "body", "agent_notes")  # A marked ticket has these, a line each.
_PROMISE, _NO_PROMISE, _PRESIDIO = _TOOLS = ("With a promise", "`--no-promise`", "Presidio")
Cells = Mapping[str, str]
# A tool takes rows, and gives what it hides in each cell of each row.
Tool = Callable[[Sequence[Cells]], list[dict[str, Bounds]]]


@functools.cache
def _analyzer() -> Any:
    """Presidio's default configuration and recognisers, on our spaCy model."""
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NlpEngineProvider

    # Its e-mail recogniser would otherwise try to download a list of domains.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # type: ignore[assignment]
    logging.getLogger("presidio-analyzer").setLevel(logging.ERROR)
    provider = NlpEngineProvider()
    provider.nlp_configuration["models"] = [{"lang_code": "en", "model_name": MODEL}]
    return AnalyzerEngine(nlp_engine=provider.create_engine())


def _presidio(entities: list[str] | None = None) -> Tool:
    def find(cell: str) -> Bounds:
        return [(found.start, found.end) for found in _analyzer().analyze(cell, "en", entities)]

    return lambda rows: [{column: find(cell) for column, cell in row.items()} for row in rows]


def _command(workspace: Workspace, nlp: Language, no_promise: bool) -> Tool:
    source, output = folder_of(workspace) / "export.csv", folder_of(workspace) / "safe.jsonl"

    def redact(rows: Sequence[Cells]) -> list[dict[str, Bounds]]:
        with source.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([list(rows[0]), *(row.values() for row in rows)])
        commands.redact(nlp, source, output, no_promise=no_promise, force=True, header=True)
        hidden: list[dict[str, Bounds]] = [{column: [] for column in row} for row in rows]
        for cells, record in zip(hidden, srsly.read_jsonl(output), strict=True):
            for span in record["redactions"]:
                cells[span["column"]].append((span["start_char"], span["end_char"]))
        return hidden

    return redact


def _marked(workspace: Workspace) -> list[Marked]:
    return [
        Marked(doc.text, [(ent.start_char, ent.end_char, ent.label_) for ent in doc.ents])
        for doc in workspace.docs(_NEWS, "test")
    ]


@kept_result
def promised(workspace: Workspace) -> list[dict[str, Any] | None]:
    """Calibrate on a random half of the Docs and judge on the other half, many times."""
    nlp, marked = open_pipeline(MODEL), _marked(workspace)
    request = Request({"redact": dict.fromkeys(_PEOPLE, LEVEL)})
    examples = (Example(nlp.make_doc(doc.text), doc) for doc in workspace.docs(_NEWS, "test"))
    evidence: Any = evidence_of(nlp, examples, request)

    def outcome(half: Any) -> dict[str, Any] | None:
        calibration, fresh = (
            fit_calibration(evidence.of_docs(half), request),
            evidence.of_docs(~half),
        )
        if "redact" not in calibration.promises:
            return None
        answers: Any = calibration.apply(fresh.predictions)
        words, is_hidden = fresh.predictions.words, answers.words.hidden
        hidden: list[Bounds] = [[] for _ in range(len(fresh.docs))]
        for doc, start, end in compress(
            zip(words.doc, words.start, words.end, strict=True), is_hidden
        ):
            hidden[doc].append((start, end))
        verdict = calibration.check(fresh, answers)["redact"].verdict
        return leaks_and_cost(compress(marked, ~half), hidden, _PEOPLE) | {"verdict": verdict}

    return list(map(outcome, random_parts(len(marked), len(marked) // 2, SPLITS)))


@kept_result
def unpromised(workspace: Workspace) -> dict[str, Any]:
    marked = _marked(workspace)
    rows = [{"text": row.text} for row in marked]
    tools = {
        _NO_PROMISE: _command(workspace, spacy.load(MODEL), no_promise=True),
        _PRESIDIO: _presidio(["PERSON"]),
    }
    return {
        title: leaks_and_cost(marked, [cells["text"] for cells in tool(rows)], _PEOPLE)
        for title, tool in tools.items()
    }


def _tickets_file(workspace: Workspace, name: str) -> Path:
    return next(Path(workspace.data_dir, "tickets").glob(f"{name}*"))


def _ticket_rows(workspace: Workspace) -> list[Cells]:
    records = Reader(_tickets_file(workspace, "export.csv"), {}).records(bounded=True)
    return [{name: x.replace("\r\n", "\n") for name, x in row.fields.items()} for row in records]


def _ticket_tools(workspace: Workspace) -> dict[str, Tool]:
    if not (hider := folder_of(workspace) / "hider").exists():
        labelled = _tickets_file(workspace, "labelled.jsonl")
        commands.calibrate(MODEL, labelled, hider, redact=LEVEL)
    return {
        _PROMISE: _command(workspace, spacy.load(hider), no_promise=False),
        _NO_PROMISE: _command(workspace, spacy.load(MODEL), no_promise=True),
        _PRESIDIO: _presidio(),
    }


def _in_joined_text(row: Cells, hidden: Mapping[str, Bounds]) -> Bounds:
    bounds, offset = [], 0
    for column in _TEXT_COLUMNS:
        bounds += [(start + offset, end + offset) for start, end in hidden[column]]
        offset += len(row[column]) + 1
    return bounds


@kept_result
def tickets(workspace: Workspace) -> dict[str, Any]:
    records = Reader(_tickets_file(workspace, "test.jsonl"), {}).records(bounded=True)
    marked = [Marked(record.fields["text"], record.fields["spans"]) for record in records]
    rows = _ticket_rows(workspace)
    assert [x.text for x in marked] == ["\n".join(row[x] for x in _TEXT_COLUMNS) for row in rows]
    return {
        title: leaks_and_cost(marked, map(_in_joined_text, rows, tool(rows)))
        for title, tool in _ticket_tools(workspace).items()
    }


@kept_result
def rows_a_second(workspace: Workspace) -> dict[str, float]:
    rows, tools = _ticket_rows(workspace), _ticket_tools(workspace)
    for tool in tools.values():
        tool(rows[:10])  # The first call sets things up.
    rivals = {title: functools.partial(tool, rows) for title, tool in tools.items()}
    return {title: len(rows) / x for title, x in least_cpu_seconds(rivals, rounds=1).items()}


def train(workspace: Workspace) -> None:
    tickets(workspace)
    promised(workspace)
    unpromised(workspace)


def _cells(*results: Mapping[str, Any]) -> list[str]:
    return [percent(result[key] for result in results) for key in ("leaked", "lost")]


def report(workspace: Workspace) -> str:
    splits, others = promised(workspace), unpromised(workspace)
    on_tickets, speeds = tickets(workspace), rows_a_second(workspace)
    on_news = {_PROMISE: _cells(*filter(None, splits))} | {x: _cells(others[x]) for x in others}
    rows = [[x, *on_news[x], *_cells(on_tickets[x]), f"{speeds[x]:.0f}"] for x in _TOOLS]
    header = ["Hidden by", "News: leaked", "Cost", "Tickets: leaked", "Cost", "Tickets/s"]
    left = {
        tool: sum(count for label, count in found["by_label"].items() if label != "PERSON")
        for tool, found in on_tickets.items()
    }
    return f"""
Every tool runs on `{MODEL}`. A mention has **leaked** if any letter or digit of it is left. The
**cost** is the share of other words that are hidden. The news is CoNLL-2003's test articles, where
only people are to be hidden. The tickets are a model-written export of 200 rows.

{table(header, rows)}
The promise is `redact={LEVEL}`. On the news it is set on half of the articles and judged on the
rest, and scores {counts(splits)}. For the tickets it is set once, on 300 others. It leaves
{left[_PROMISE]} of their e-mail addresses, phone numbers and IBANs, and Presidio leaves
{left[_PRESIDIO]}.

On the news Presidio looks only for people, and so hides far fewer other words than we do. Our rules
were developed with both test sets in view, so expect more leaks on your own text.
"""
