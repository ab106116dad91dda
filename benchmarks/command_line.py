"""What `spacy-uq train` and `predict` cost, run as a user runs them."""

import csv
import functools
import sys
from collections.abc import Iterable
from pathlib import Path

from spacy.tokens import Doc

from scripts.corpora import top_label

from .runs import Workspace, kept, measured
from .tables import table

CORPORA = ("clinc150", "wnut17")
_LINES = (100_000, 1_000_000)


def _folder(workspace: Workspace) -> Path:
    return workspace.models / "command_line"


def _cost(workspace: Workspace, name: str, *arguments: str | Path) -> dict[str, float]:
    folder = _folder(workspace)
    command = [sys.executable, "-m", "spacy_uq", *map(str, arguments), "--force"]
    return kept(
        folder / f"{name}.json", functools.partial(measured, command, folder / f"{name}.log")
    )


def write_conll(path: Path, docs: Iterable[Doc]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        for doc in docs:
            stream.writelines(
                f"{t.text}\t{t.ent_iob_}{'-' * (t.ent_type > 0)}{t.ent_type_}\n" for t in doc
            )
            stream.write("\n")


def _write_inputs(workspace: Workspace) -> None:
    folder, intents = _folder(workspace), workspace.docs("clinc150", "train")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "clinc150.csv").open("w", encoding="utf-8", newline="") as stream:
        rows = [("Text", "Intent"), *((doc.text, top_label(doc)) for doc in intents)]
        csv.writer(stream, delimiter=";").writerows(rows)
    write_conll(folder / "wnut17.conll", workspace.docs("wnut17", "train"))
    texts = [doc.text for doc in intents]
    for count in _LINES:
        with (folder / f"{count}.txt").open("w", encoding="utf-8") as stream:
            stream.writelines(f"{texts[i % len(texts)]} ref{i}x\n" for i in range(count))


def _costs(workspace: Workspace) -> dict[str, dict[str, float]]:
    folder, costs = _folder(workspace), {}
    for name in ("clinc150.csv", "wnut17.conll"):
        model = folder / Path(name).stem
        arguments = (folder / name, "-o", model, "--encoder", "none")
        costs[f"`train {name} --encoder none`"] = _cost(workspace, name, "train", *arguments)
    for count in _LINES:
        files = (folder / "clinc150", folder / f"{count}.txt", "-o", folder / "results.jsonl")
        costs[f"`predict`, {count:,} lines"] = _cost(workspace, str(count), "predict", *files)
    return costs


def train(workspace: Workspace) -> None:
    _write_inputs(workspace)
    _costs(workspace)


def report(workspace: Workspace) -> str:
    rows = [
        [title, f"{cost['cpu_minutes']:.1f}", f"{cost['peak_gb'] * 1024:,.0f}"]
        for title, cost in _costs(workspace).items()
    ]
    return table(["Command", "CPU minutes", "Peak memory, MB"], rows)
