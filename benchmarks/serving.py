"""The converted encoder and the export: what they change, how fast they are, and how they start.

PEER_PYTHON names the interpreter of an environment that has `sentence-transformers[onnx]`.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import spacy

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.integrations.onnx_export.predict import Classifier
from spacy_uq.models.pretrained import bert_graph
from spacy_uq.pipeline.annotation.export import results
from spacy_uq.pipeline.storage.loading import open_pipeline

from .few_labels import write_table
from .large_models import BERT_NER
from .runs import Workspace, kept, measured
from .tables import figure, table

CORPORA = ("clinc150", "conll2003")
_PROBE = str(Path(__file__).with_name("serving_probe.py"))
_UNLABELLED, _LONG_TEXTS, _TIMED_TEXTS = 3000, 100, 256
_ROUNDS, _STARTS = 4, 1


def _folder(workspace: Workspace) -> Path:
    return workspace.models / "serving"


@contextmanager
def unconverted() -> Iterator[None]:
    """Within this block, a model that is loaded runs on `transformers`."""
    with mock.patch.object(bert_graph, "converted", lambda *_: None):
        yield


def _texts(workspace: Workspace, split: str) -> list[str]:
    texts = [doc.text for doc in workspace.docs("clinc150", split)]
    return random.Random(0).sample(texts, len(texts))


def _lines(path: Path, texts: list[str]) -> Path:
    path.write_text("".join(f"{text}\n" for text in texts), "utf-8")
    return path


def train(workspace: Workspace) -> None:
    folder = _folder(workspace)
    rows = write_table(folder / "peer" / "rows.csv", workspace.docs("clinc150", "train_10"))
    inbox = _lines(folder / "inbox.txt", _texts(workspace, "train")[:_UNLABELLED])
    for name in ("default", "unlabelled", "plain"):
        if not (folder / name).exists():
            with unconverted() if name == "plain" else nullcontext():
                commands.train(
                    rows, folder / name, unlabelled=inbox if name == "unlabelled" else None
                )
            if name != "plain":
                commands.export(folder / name, folder / f"{name}-served")


def _answers(workspace: Workspace, name: str, long: bool = False) -> list[dict[str, Any]]:
    """A pipeline's or an export's answers on the test set, or on runs of 20 to 40 of its texts."""
    folder, texts = _folder(workspace), [doc.text for doc in workspace.docs("clinc150", "test")]
    if long:
        texts = [" ".join(texts[20 * i :][: 20 + i % 21]) for i in range(_LONG_TEXTS)]

    def compute() -> list[dict[str, Any]]:
        if name.endswith("served"):
            return list(map(Classifier(folder / name), texts))
        return results(spacy.load(folder / name), texts)

    return kept(folder / f"{name}{'-long' * long}.json", compute)


def agreement(workspace: Workspace) -> str:
    rows = []
    for name in ("default", "unlabelled"):
        for long in (False, True):
            both = (_answers(workspace, each, long) for each in (name, f"{name}-served"))
            pairs = list(zip(*both, strict=True))
            same = sum(
                all(a[x] == b[x] for x in ("label", "abstain", "label_set")) for a, b in pairs
            )
            gaps = [max(abs(a[x] - b[x]) for a, b in pairs) for x in ("confidence", "novelty")]
            title = f"{name}, {'long texts' if long else 'test set'}"
            rows.append([title, f"{same:,} of {len(pairs):,}", *(f"{gap:.0e}" for gap in gaps)])
    header = ["Same label, `abstain` and set", "Largest gap: confidence", "novelty"]
    return table(["Export against pipeline", *header], rows)


def _recognised(workspace: Workspace, name: str) -> dict[str, float]:
    sentences = [s.as_doc() for doc in workspace.docs("conll2003", "test") for s in doc.sents]
    with unconverted() if name == "plain" else nullcontext():
        nlp = open_pipeline(f"hf:{BERT_NER}")
    docs = [spacy.tokens.Doc(nlp.vocab, [token.text for token in doc]) for doc in sentences]
    started = time.process_time()
    found, true = (
        {(i, ent.start, ent.end, ent.label_) for i, doc in enumerate(some) for ent in doc.ents}
        for some in (nlp.pipe(docs), sentences)
    )
    rate = sum(map(len, docs)) / (time.process_time() - started)
    return {"f1": 2 * len(found & true) / (len(found) + len(true)), "words_a_second": rate}


def accuracy(workspace: Workspace) -> str:
    truth, rows = [top_label(doc) for doc in workspace.docs("clinc150", "test")], []
    for title, name in (("`transformers`", "plain"), ("8-bit ONNX", "default")):
        labels = [row["label"] for row in _answers(workspace, name)]
        path = _folder(workspace) / f"{name}-ner.json"
        entities = kept(path, partial(_recognised, workspace, name))
        scores = float(np.mean(np.array(labels) == truth)), entities["f1"]
        rows.append(
            [title, *(figure(x, 2, 100) for x in scores), round(entities["words_a_second"])]
        )
    return table(["Path", "CLINC150", f"`{BERT_NER}`, F1", "Its words a second"], rows)


def _ways(workspace: Workspace) -> dict[str, list[str]]:
    """The probe's command for each way of serving."""
    if not (peer := os.environ.get("PEER_PYTHON")):
        raise SystemExit("Set PEER_PYTHON to the Python of an environment that has the peer.")
    folder, ours = _folder(workspace), sys.executable
    if not (folder / "peer" / "head.joblib").exists():
        subprocess.run([peer, _PROBE, "prepare_peer", folder / "peer"], check=True)
    return {
        title: [python, _PROBE, way, str(folder / name)]
        for title, python, way, name in (
            ("The export", ours, "export", "default-served"),
            ("The pipeline", ours, "pipeline", "default"),
            ("The pipeline, on `transformers`", ours, "pipeline", "plain"),
            ("sentence-transformers, ONNX", peer, "peer", "peer"),
            ("The same, in 8 bits", peer, "peer_in_8_bits", "peer"),
        )
    }


def _speeds(workspace: Workspace, ways: dict[str, list[str]]) -> dict[str, list[dict[str, float]]]:
    """Let the ways take turns, each in a process of its own, and return each one's rounds."""
    texts = _lines(_folder(workspace) / "timed.txt", _texts(workspace, "test")[:_TIMED_TEXTS])
    options: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    options["env"] = os.environ | {"OMP_NUM_THREADS": "1"}
    rounds: dict[str, list[dict[str, float]]] = {title: [] for title in ways}
    with ExitStack() as running:
        probes: dict[str, Any] = {
            title: running.enter_context(subprocess.Popen([*command, str(texts)], **options))
            for title, command in ways.items()
        }
        for _ in range(1 + _ROUNDS):
            for title, probe in probes.items():
                probe.stdin.write(b"\n")
                rounds[title].append(json.loads(probe.stdout.readline()))
    return {title: found[1:] for title, found in rounds.items()}  # Others load during the first.


def _start(workspace: Workspace, command: list[str]) -> dict[str, float]:
    """What the first answer costs in a new process. A pipeline gives it through `predict`."""
    folder = _folder(workspace)
    if "pipeline" in command:
        one = _lines(folder / "one.txt", ["I was charged twice"])
        command = [command[0], "-m", "spacy_uq", "predict", command[-1], str(one)]
    costs = [measured(command, folder / "start.log") for _ in range(_STARTS)]
    least = min(costs, key=lambda cost: cost["cpu_minutes"])
    return {"seconds": least["cpu_minutes"] * 60, "peak_mb": least["peak_gb"] * 1024}


def speed(workspace: Workspace) -> str:
    def started(name: str, command: list[str]) -> dict[str, float]:
        return kept(workspace.timings / f"start-{name}.json", partial(_start, workspace, command))

    ways, rows = _ways(workspace), []
    speeds = kept(workspace.timings / "serving.json", partial(_speeds, workspace, ways))
    unit = started("spacy", [sys.executable, "-c", "import spacy"])["seconds"]
    for number, (title, command) in enumerate(ways.items()):
        rate, single = np.median([list(each.values()) for each in speeds[title]], axis=0)
        seconds, peak = started(str(number), command).values()
        start = f"{seconds:.1f} ({seconds / unit:.2f})"
        rows.append([title, f"{rate:.0f}", f"{single:.1f}", start, f"{peak:.0f}"])
    header = ["Texts a second", "One text, ms", "First answer, s (times `import spacy`)"]
    return table(["", *header, "Peak, MB"], rows)


def report(workspace: Workspace) -> str:
    return "\n".join([agreement(workspace), accuracy(workspace), speed(workspace)])
