"""Calibrate a redaction on half of the Docs, and count what it hides of the other half."""

import csv
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

import spacy_uq
from spacy_uq import commands
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import SpanEvidence
from spacy_uq.core.judge import overlapped
from spacy_uq.core.promises.protocol import Level
from spacy_uq.core.spans import Spans
from spacy_uq.redaction.scoring.mentions import Mentions, in_lower_case

from . import splits
from .headline import NER
from .promises import load_scored
from .redaction_export import presidio_finder
from .runs import ROOT, Workspace, kept
from .splits import mean_of, outcomes
from .tables import figure, table
from .timing import least_cpu_seconds

CORPORA = ("conll2003", "tab")
STOCK, SPLITS, TRAINED_LEVEL = "en_core_web_md", 20, 0.95
_HEADINGS = ["Mentions hidden, %", "Other words hidden, %", "Docs with no leak, %"]
FULL_NAMES = ROOT / "tests" / "redaction" / "redact-full-names.csv"
_FULL_NAME = re.compile(r"(?!My )[A-Z]\w+(?: (?:de la )?[A-Z](?:\w+|\.))+")
Finder = Callable[[str], Iterable[tuple[int, int]]]


@dataclass(frozen=True)
class Setting:
    name: str
    stock: bool
    corpus: str
    level: Level
    lower_case: bool = False  # judged on the Docs in lower case, and calibrated on them as they are

    @property
    def labels(self) -> Collection[str] | None:
        return self.level if isinstance(self.level, Mapping) else None


SETTINGS = (
    Setting("stock-names", True, "conll2003", {"PER": 0.98}),
    Setting("stock-lower", True, "conll2003", {"PER": 0.98}, lower_case=True),
    Setting("ours-names", False, "conll2003", {"PER": 0.98}),
    Setting("ours-all", False, "conll2003", 0.99),
    Setting("stock-tab", True, "tab", 0.9),
)


def train(workspace: Workspace) -> None:
    workspace.train(NER)


def _model(workspace: Workspace, stock: bool) -> Language:
    return load_scored(STOCK if stock else workspace.best(NER))


def _examples(nlp: Language, docs: Sequence[Doc]) -> Iterator[Example]:
    """As raw text, through the pipeline's own tokenizer."""
    return (Example(nlp.make_doc(doc.text), doc) for doc in docs)


def _evidence(nlp: Language, docs: Sequence[Doc]) -> SpanEvidence:
    evidence = splits.evidence_of(nlp, _examples(nlp, docs), Request({"redact": 0.9}))
    assert isinstance(evidence, SpanEvidence)
    return evidence


def _rivals(nlp: Language, names_only: bool) -> dict[str, Finder]:
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NlpEngineProvider

    settings = {"nlp_engine_name": "spacy", "models": [{"lang_code": "en", "model_name": STOCK}]}
    presidio = AnalyzerEngine(
        nlp_engine=NlpEngineProvider(nlp_configuration=settings).create_engine()
    )
    wanted = ["PERSON"] if names_only else None
    return {
        f"Presidio, on `{STOCK}`": lambda text: (
            (found.start, found.end) for found in presidio.analyze(text, "en", wanted)
        ),
        "Every capitalised word": lambda text: (
            (t.idx, t.idx + len(t)) for t in nlp.make_doc(text) if t.text[0].isupper()
        ),
    }


def _unpromised(
    evidence: SpanEvidence, texts: Sequence[str], find: Finder, labels: Collection[str] | None
) -> dict[str, float | None]:
    """A word counts as hidden if a span touches it."""
    spans = Spans.of((i, *span, "") for i, x in enumerate(texts) for span in sorted(find(x)))
    assert evidence.predictions.words is not None
    first, last = overlapped(evidence.predictions.words, spans)
    mentions, hidden = Mentions.of(evidence, labels or evidence.in_data), first <= last
    return {"measured": float((mentions.lowest(hidden) > 0).mean()), **mentions.cost(hidden)}


def _lowered(evidence: SpanEvidence) -> SpanEvidence:
    """What the same Docs would give if they were written with no capitals, or in all capitals."""
    lowered = in_lower_case(evidence)
    assert lowered is not None and (words := lowered.predictions.words) is not None
    words = replace(words, caseless=np.ones(len(words), bool))
    return replace(lowered, predictions=replace(lowered.predictions, words=words))


def _runs(evidence: SpanEvidence, setting: Setting) -> list[splits.Run]:
    fresh = _lowered(evidence) if setting.lower_case else evidence
    request = Request({"redact": setting.level})
    return [
        splits.judged_run(evidence.of_docs(half), fresh.of_docs(~half), request)
        for half in splits.halves(len(evidence.docs), SPLITS)
    ]


def _measure(workspace: Workspace, setting: Setting) -> dict:
    nlp, docs = _model(workspace, setting.stock), workspace.docs(setting.corpus, "test")
    evidence = _evidence(nlp, docs)
    texts = [doc.text.lower() if setting.lower_case else doc.text for doc in docs]
    rivals = _rivals(nlp, setting.labels is not None) if setting.stock else {}
    return {
        "runs": _runs(evidence, setting),
        "rivals": {
            title: _unpromised(evidence, texts, find, setting.labels)
            for title, find in rivals.items()
        },
    }


def _full_names(folder: Path) -> list[list[str]]:
    """How many of 30 full names are hidden whole, and how many in part, by the README's recipe."""
    model, data = "en_core_web_sm", ROOT / "assets" / "support.jsonl"
    commands.calibrate(model, data, folder / "hider", redact={"PERSON": 0.95}, force=True)
    hider = load_scored(folder / "hider")
    finders: dict[str, Finder] = {
        "The README's recipe": lambda text: (
            (span["start_char"], span["end_char"]) for span in hider(text)._.redactions
        ),
        "Presidio": presidio_finder(model),
    }
    with FULL_NAMES.open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    rows = []
    for title, find in finders.items():
        whole = touched = 0
        for text in texts:
            (name,) = _FULL_NAME.finditer(text)
            hidden = {i for start, end in find(text) for i in range(start, end)}
            letters = {i for i in range(*name.span()) if text[i].isalpha()}
            whole, touched = whole + (letters <= hidden), touched + bool(letters & hidden)
        rows.append([title, str(whole), str(touched - whole)])
    return rows


def _write_rows(docs: Iterable[Doc], path: Path) -> Path:
    rows = (
        {"text": doc.text, "spans": [[e.start_char, e.end_char, e.label_] for e in doc.ents]}
        for doc in docs
    )
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
    return path


def _trained(workspace: Workspace, folder: Path, vectors: str | None) -> dict:
    docs = workspace.docs("tab", "test")
    (half,) = splits.halves(len(docs), 1)
    own, other = (
        _write_rows((d for d, h in zip(docs, half, strict=True) if h == side), folder / name)
        for side, name in ((True, "own.jsonl"), (False, "other.jsonl"))
    )
    commands.train(own, folder / "model", redact=TRAINED_LEVEL, vectors=vectors, force=True)
    return commands.evaluate(folder / "model", other)["uanet_ner"]["promises"]["redact"]


def _slowdown(workspace: Workspace, folder: Path, stock: bool) -> float:
    """Of the command, against `predict` with the same model before it had the promise."""
    docs = workspace.docs("conll2003", "test")
    plain, promising = _model(workspace, stock), _model(workspace, stock)
    spacy_uq.calibrate(promising, _examples(promising, docs[:100]), redact=0.9)
    texts = _write_rows(docs[100 : 130 if stock else None], folder / "texts.jsonl")
    output = folder / "output.jsonl"
    seconds = least_cpu_seconds(
        {
            "predict": lambda: commands.predict(plain, texts, output, force=True),
            "redact": lambda: commands.redact(promising, texts, output, force=True),
        },
        rounds=5,
    )
    return seconds["redact"] / seconds["predict"]


def _shares(runs: Sequence[splits.Run]) -> list[str]:
    keys = "measured", "innocent_hidden", "docs_without_leak"
    return [mean_of(runs, "redact", key, digits=1, scale=100) for key in keys]


def report(workspace: Workspace) -> str:
    (folder := workspace.models / "redaction").mkdir(exist_ok=True)
    warnings.filterwarnings("ignore", ".*Most of the text goes")
    rows = []
    for setting in SETTINGS:
        found = kept(folder / f"{setting.name}.json", lambda: _measure(workspace, setting))  # noqa: B023
        corpus = f"`{setting.corpus}`, {', '.join(setting.labels or ['all labels'])}"
        corpus += ", in lower case" if setting.lower_case else ""
        model, runs = f"`{STOCK}`" if setting.stock else NER.title, found["runs"]
        level = np.max(list(setting.level.values())) if setting.labels else setting.level  # type: ignore[union-attr]
        rows.append([corpus, f"{model}, at {level}", outcomes(runs, "redact"), *_shares(runs)])
        rows += [[corpus, x, "–", *_shares([{"redact": r}])] for x, r in found["rivals"].items()]
    for vectors in (None, workspace.vectors):
        path = folder / f"trained-{bool(vectors)}.json"
        runs = [{"redact": kept(path, lambda: _trained(workspace, folder, vectors))}]  # noqa: B023
        title = f"`train --redact {TRAINED_LEVEL}{' --vectors' * bool(vectors)}`, one split"
        rows.append(["`tab`, all labels", title, outcomes(runs, "redact"), *_shares(runs)])
    slowdowns = kept(
        folder / "slowdown.json",
        lambda: [_slowdown(workspace, folder, stock) for stock in (True, False)],
    )
    times = zip((f"`{STOCK}`", NER.title), (figure(x, 2) for x in slowdowns), strict=True)
    return "\n".join(
        [
            table(["Corpus", "Hidden by", "Made / short / broken", *_HEADINGS], rows),
            table(["Hidden by", "Full names hidden whole", "Half hidden"], _full_names(folder)),
            table(["Model", "`redact`'s time over `predict`'s"], times),
        ]
    )
