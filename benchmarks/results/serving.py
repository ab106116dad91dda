"""The speed and start of a pipeline and of its ONNX export, and the alarms of `monitor`."""

import functools
import math
import sys
from pathlib import Path
from typing import Any

import spacy
from huggingface_hub import snapshot_download

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.pipeline.annotation.export import results

from ..runs import Workspace, measured
from ..tables import table
from ..timing import least_cpu_seconds
from . import alarms, servers
from .keeping import folder_of, jsonl_file, kept_result

CORPORA = ("hwu64",)
_PEER, _PEER_COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_TIMED_TEXTS, _SINGLE_TEXTS, _ROUNDS, _STARTS = 400, 100, 3, 2
_TITLES = {
    "export": "The export",
    "pipeline": "The pipeline",
    "onnx_encoder": "The encoder alone, in 8 bits",
}


def _folders(workspace: Workspace) -> dict[str, Path]:
    """Return the files of each way to serve, and first make those that are missing."""
    model, served = folder_of(workspace) / "model", folder_of(workspace) / "served"
    if not served.exists():
        docs = workspace.docs("hwu64", "train_10")
        rows = ({"text": doc.text, "label": top_label(doc)} for doc in docs)
        commands.train(jsonl_file(workspace, "intents", rows), model, precision=0.9, force=True)
        commands.export(model, served)
    files = ["onnx/model_quantized.onnx", "tokenizer.json"]
    peer = snapshot_download(_PEER, revision=_PEER_COMMIT, allow_patterns=files)
    return {"export": served, "pipeline": model, "onnx_encoder": Path(peer)}


def _texts(workspace: Workspace) -> list[str]:
    return [doc.text for doc in workspace.docs("hwu64", "test")]


@kept_result
def same_answers(workspace: Workspace) -> str:
    folders, texts = _folders(workspace), _texts(workspace)
    exported = servers.export(folders["export"])(texts)
    pairs = zip(results(spacy.load(folders["pipeline"]), texts), exported, strict=True)
    same = sum(all(a[key] == b[key] for key in ("label", "abstain", "label_set")) for a, b in pairs)
    return f"{same:,} of {len(texts):,}"


@kept_result
def speeds(workspace: Workspace) -> dict[str, Any]:
    texts = _texts(workspace)[:_TIMED_TEXTS]
    loaded = {way: getattr(servers, way)(folder) for way, folder in _folders(workspace).items()}

    def one_by_one(server: servers.Server) -> None:
        for text in texts[:_SINGLE_TEXTS]:
            server([text])

    batch = least_cpu_seconds({x: functools.partial(loaded[x], texts) for x in loaded}, _ROUNDS)
    single = least_cpu_seconds(
        {x: functools.partial(one_by_one, loaded[x]) for x in loaded}, _ROUNDS
    )
    return {x: {"rate": len(texts) / batch[x], "single": single[x] / _SINGLE_TEXTS} for x in loaded}


@kept_result
def start(workspace: Workspace, way: str) -> dict[str, float]:
    """What a new process takes to give its first answer."""
    command = [sys.executable, servers.__file__, way, str(_folders(workspace)[way])]
    costs = [measured(command, folder_of(workspace) / "start.log") for _ in range(_STARTS)]
    return min(costs, key=lambda cost: cost["cpu_minutes"])


def train(workspace: Workspace) -> None:
    same_answers(workspace)
    _alarm_table(workspace)


def _speed_table(workspace: Workspace) -> str:
    rows = []
    for way, title in _TITLES.items():
        speed, cost = speeds(workspace)[way], start(workspace, way)
        rate, single = f"{speed['rate']:.0f}", f"{1000 * speed['single']:.1f}"
        rows.append(
            [
                title,
                rate,
                single,
                f"{60 * cost['cpu_minutes']:.1f}",
                f"{1024 * cost['peak_gb']:.0f}",
            ]
        )
    return table(["Served by", "Texts/s", "One text, ms", "First answer, s", "Memory, MB"], rows)


def _alarm_table(workspace: Workspace) -> str:
    def audits(delay: float) -> str:
        return f"{delay:,.0f}" if math.isfinite(delay) else f"Over {alarms.AUDITS:,}"

    delays = [alarms.median_delay(workspace, percent) for percent in alarms.FALLS]
    rows = [
        [title, false, *(audits(each[title]) for each in delays)]
        for title, false in alarms.false_alarms(workspace).items()
    ]
    return table(["Alarm", "False alarms", *(f"Delay at {x}%" for x in alarms.FALLS)], rows)


def report(workspace: Workspace) -> str:
    return f"""
`train` makes a classifier from ten HWU64 texts an intent. Its export gives the pipeline's label,
`abstain` and label set for {same_answers(workspace)} test texts. The peer is `{_PEER}` on ONNX
Runtime, with no classifier or promise. The first answer is from a new process.

{_speed_table(workspace)}
The alarms watch simulated audits of a {alarms.PROMISED:.0%} promise, at `alpha={alarms.ALPHA}`.
False alarms are counted over runs of {alarms.AUDITS:,} audits at exactly that level. For the delay,
precision falls after {alarms.GOOD_AUDITS:,} audits at {alarms.GOOD_PRECISION:.0%}, and the table
gives the median number of audits from then to the alarm. MAPIE is slow, so it gets fewer runs.

{_alarm_table(workspace)}"""
