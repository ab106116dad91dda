"""`spacy-uq redact` beside Presidio: on an export, with no labels, on order numbers, and timed."""

import csv
import json
import logging
import random
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import spacy

from spacy_uq import commands
from spacy_uq.files.reader import Reader
from spacy_uq.redaction.patterns.finding import find_patterns

from .runs import Workspace, kept
from .tables import figure, table
from .timing import least_cpu_seconds

CORPORA = ("conll2003", "wnut17", "tab")
STOCK, LEVEL = "en_core_web_md", 0.98
TEXT_COLUMNS = ("subject", "body", "agent_notes")  # of the export. The labelled texts join them.
_NAME_LABELS = {"conll2003": {"PER"}, "wnut17": {"person"}, "tab": None}
_EVERY = {"tab": 4}  # its judgments are long, so every fourth is read
_WORD = re.compile(r"[^\W_]+")
_ORDER_NUMBERS = 1000
Bounds = list[tuple[int, int]]


class Labelled(NamedTuple):
    text: str
    spans: list[tuple[int, int, str]]


def train(workspace: Workspace) -> None:
    """Only a stock model is used."""


def presidio_finder(model: str = STOCK) -> Callable[[str], Bounds]:
    """Presidio's default configuration, recognisers and entities, on our spaCy model."""
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NlpEngineProvider

    # Its e-mail recogniser would otherwise try to download a list of domains.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)  # type: ignore[assignment]
    logging.getLogger("presidio-analyzer").setLevel(logging.ERROR)
    provider = NlpEngineProvider()
    provider.nlp_configuration["models"] = [{"lang_code": "en", "model_name": model}]
    analyzer = AnalyzerEngine(nlp_engine=provider.create_engine())
    return lambda text: [(x.start, x.end) for x in analyzer.analyze(text, "en")]


def shares(
    rows: Sequence[Labelled], hidden: Sequence[Bounds], labels: Collection[str] | None = None
) -> dict[str, Any]:
    """A mention counts if all of its letters and digits are hidden, and another word if any is."""
    left: dict[str, int] = {}
    mentions = others = others_hidden = 0
    for (text, spans), bounds in zip(rows, hidden, strict=True):
        covered = {i for start, end in bounds for i in range(start, end)}
        wanted = [span for span in spans if labels is None or span[2] in labels]
        for start, end, label in wanted:
            is_left = any(text[i].isalnum() and i not in covered for i in range(start, end))
            left[label] = left.get(label, 0) + is_left
        mentions += len(wanted)
        marked = {i for start, end, _ in wanted for i in range(start, end)}
        for word in (range(*match.span()) for match in _WORD.finditer(text)):
            if marked.isdisjoint(word):
                others, others_hidden = others + 1, others_hidden + (not covered.isdisjoint(word))
    return {
        "mentions": 1 - sum(left.values()) / mentions,
        "others": others_hidden / others,
        "left": left,
    }


def _joined(row: Mapping[str, str], by_column: Mapping[str, Bounds]) -> Bounds:
    """Offsets into cells, as offsets into the labelled text."""
    bounds, offset = [], 0
    for column in (name for name in (*TEXT_COLUMNS, "text") if name in row):
        bounds += [(start + offset, end + offset) for start, end in by_column.get(column, ())]
        offset += len(row[column]) + 1
    return bounds


def ours(
    model: Any, rows: Sequence[Mapping[str, str]], folder: Path, **options: Any
) -> tuple[list[Bounds], int]:
    """What the command hides of each row's text, and how many other cells it changes."""
    source, output = folder / "rows.csv", folder / "safe.jsonl"
    with source.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    commands.redact(model, source, output, force=True, format="csv", header=True, **options)
    hidden, changed = [], 0
    for row, line in zip(rows, output.read_text("utf-8").splitlines(), strict=True):
        by_column: dict[str, Bounds] = {}
        for span in json.loads(line)["redactions"]:
            by_column.setdefault(span["column"], []).append((span["start_char"], span["end_char"]))
        hidden.append(_joined(row, by_column))
        changed += len(by_column.keys() - {*TEXT_COLUMNS, "text"})
    return hidden, changed


def theirs(
    find: Callable[[str], Bounds], rows: Iterable[Mapping[str, str]]
) -> tuple[list[Bounds], int]:
    """Presidio reads each cell by itself."""
    hidden, changed = [], 0
    for row in rows:
        by_column = {name: find(cell) for name, cell in row.items()}
        hidden.append(_joined(row, by_column))
        changed += sum(bool(by_column[name]) for name in row.keys() - {*TEXT_COLUMNS, "text"})
    return hidden, changed


def _tickets_file(workspace: Workspace, name: str) -> Path:
    return next(Path(workspace.data_dir, "tickets").glob(f"{name}*"))


def tickets(workspace: Workspace) -> tuple[list[dict[str, str]], list[Labelled]]:
    export = Reader(_tickets_file(workspace, "export.csv"), {}).records(bounded=True)
    labelled = Reader(_tickets_file(workspace, "test.jsonl"), {}).records(bounded=True)
    truths = [Labelled(x.fields["text"], x.fields["spans"]) for x in labelled]
    rows = [{name: x.replace("\r\n", "\n") for name, x in row.fields.items()} for row in export]
    assert [x.text for x in truths] == ["\n".join(map(x.__getitem__, TEXT_COLUMNS)) for x in rows]
    return rows, truths


def labelled_texts(workspace: Workspace, corpus: str, split: str = "test") -> list[Labelled]:
    return [
        Labelled(doc.text, [(x.start_char, x.end_char, x.label_) for x in doc.ents])
        for doc in workspace.docs(corpus, split)
    ]


def _no_labels(workspace: Workspace, corpus: str, folder: Path) -> dict[str, Any]:
    truths = labelled_texts(workspace, corpus)[:: _EVERY.get(corpus, 1)]
    rows, labels = [{"text": x.text} for x in truths], _NAME_LABELS[corpus]
    return {
        "`--no-promise`": shares(truths, ours(STOCK, rows, folder, no_promise=True)[0], labels),
        "Presidio": shares(truths, theirs(presidio_finder(), rows)[0], labels),
    }


def _export(workspace: Workspace, folder: Path) -> dict[str, Any]:
    rows, truths = tickets(workspace)
    labelled, hider = _tickets_file(workspace, "labelled.jsonl"), folder / "hider"
    commands.calibrate(STOCK, labelled, hider, redact=LEVEL, force=True)
    promising, stock, find = spacy.load(hider), spacy.load(STOCK), presidio_finder()
    runs = {
        f"Calibrated at {LEVEL}": lambda some: ours(promising, some, folder),
        "`--no-promise`": lambda some: ours(stock, some, folder, no_promise=True),
        "Presidio": lambda some: theirs(find, some),
    }
    found = {}
    for title, run in runs.items():
        hidden, changed = run(rows)
        found[title] = shares(truths, hidden) | {"changed": changed}
    joined = [{"text": x.text} for x in truths]
    for name, some in (("export", rows), ("texts", joined)):
        timed = {title: lambda run=run, some=some: run(some) for title, run in runs.items()}
        for title, seconds in least_cpu_seconds(timed, rounds=1).items():
            found[title][name] = len(some) / seconds
    return found


def _order_numbers() -> list[list[str]]:
    """The share of random numbers of each length that the patterns hide."""
    find, rng, rows = presidio_finder(), random.Random(0), []
    frames = ("Where is order {}?", "I am still waiting for {}.")
    for digits in (6, 8, 9, 10, 11, 12, 16):
        numbers = [
            str(rng.randrange(10 ** (digits - 1), 10**digits)) for _ in range(_ORDER_NUMBERS)
        ]
        by_us = [[bool(find_patterns(frame.format(x))) for x in numbers] for frame in frames]
        by_them = [[bool(find(frame.format(x))) for x in numbers[:100]] for frame in frames]
        rows.append([str(digits), *(figure(sum(x) / len(x), 1, 100) for x in (*by_us, *by_them))])
    return rows


def report(workspace: Workspace) -> str:
    (folder := workspace.models / "redaction_export").mkdir(parents=True, exist_ok=True)
    export = kept(folder / "export.json", lambda: _export(workspace, folder))
    by_corpus = {
        corpus: kept(folder / f"{corpus}.json", lambda: _no_labels(workspace, corpus, folder))  # noqa: B023
        for corpus in CORPORA
    }
    headings = ["Hidden by", "Mentions hidden, %", "Other words hidden, %"]

    def percents(found: Mapping[str, Any]) -> list[str]:
        return [figure(found[key], 1, 100) for key in ("mentions", "others")]

    on_export = [
        [title, *percents(x), sum(x["left"].values()) - x["left"]["PERSON"], x["changed"]]
        + [figure(x[key], 0) for key in ("export", "texts")]
        for title, x in export.items()
    ]
    more = ["Addresses and numbers left", "Ids and statuses changed", "Rows/s", "As one text"]
    unlabelled = [
        [f"`{corpus}`", title, *percents(x)]
        for corpus, found in by_corpus.items()
        for title, x in found.items()
    ]
    orders = ["Digits", "After “order”, %", "With no keyword, %", "Presidio: after", "With none"]
    return "\n".join(
        [
            table([*headings, *more], on_export),
            table(["Corpus", *headings], unlabelled),
            table(orders, kept(folder / "orders.json", _order_numbers)),
        ]
    )
