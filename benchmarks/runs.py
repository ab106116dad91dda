"""Named training runs, each done once, so that an interrupted benchmark carries on."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.tokens import Doc, DocBin
from spacy.util import load_config, set_dot_to_object
from spacy.vocab import Vocab

from spacy_uq.files.write.output import Output

ROOT = Path(__file__).parent.parent


def write_whole(path: Path, text: str) -> None:
    """A file that marks work as done must never be half written."""
    with Output(path, force=True, source="-").file() as stream:
        stream.write(text)


def kept(path: Path, compute: Callable[[], Any]) -> Any:
    """What `compute` gives, from `path` if an earlier run got that far."""
    if not path.exists():
        write_whole(path, json.dumps(compute(), default=float))
    return json.loads(path.read_text(encoding="utf-8"))


def measured(command: list[str], log_path: Path) -> dict[str, float]:
    """What a command costs, on one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    with log_path.open("w") as log:
        launcher = [sys.executable, str(Path(__file__).with_name("cost.py")), *command]
        done = subprocess.run(launcher, stdout=subprocess.PIPE, stderr=log, env=environment)
    if done.returncode:
        raise SystemExit(f"A run failed: see {log_path}")
    return json.loads(done.stdout)


@functools.cache
def _shared_vocab() -> Vocab:
    return spacy.blank("en").vocab


@functools.lru_cache(maxsize=3)
def _read(path: Path) -> list[Doc]:
    return list(DocBin().from_disk(path).get_docs(_shared_vocab()))


@dataclass(frozen=True)
class Run:
    """`config` is a file under configs/, or `stock:FACTORY` for what `spacy init config` writes."""

    name: str
    config: str
    corpus: str
    overrides: Mapping[str, Any] = field(default_factory=dict)
    vectors: bool = False
    # An earlier run whose last weights this one starts from. A long training is cut into such
    # runs, so that an interruption loses only one of them.
    after: "Run | None" = None

    @property
    def title(self) -> str:
        kind, _, factory = self.config.partition(":")
        return f"stock `{factory}`" if factory else f"`{kind}`"


@dataclass(frozen=True)
class Workspace:
    corpora: Path
    models: Path
    vectors: str = "en_core_web_lg"
    gpu: int = -1
    data_dir: str = ""  # for a corpus that is read as it stands

    @property
    def timings(self) -> Path:
        return self.models / ("timings" if self.gpu < 0 else "timings-gpu")

    def split(self, corpus: str, split: str) -> Path:
        return self.corpora / corpus / f"{split}.spacy"

    def docs(self, corpus: str, split: str) -> list[Doc]:
        return _read(self.split(corpus, split))

    def best(self, run: Run) -> Path:
        return self.models / run.name / "model-best"

    def cost(self, run: Run) -> dict[str, float] | None:
        """What the training took, or None if it has not finished."""
        path = self.models / run.name / "cost.json"
        return json.loads(path.read_text()) if path.exists() else None

    def train(self, run: Run) -> None:
        """`spacy train` in a process of its own, on one thread."""
        if self.cost(run):
            return
        folder = self.models / run.name
        folder.mkdir(parents=True, exist_ok=True)
        self._write_config(run, folder / "config.cfg")
        command = [sys.executable, "-m", "spacy", "train", str(folder / "config.cfg")]
        command += ["--output", str(folder), "--gpu-id", str(self.gpu)]
        print(f"Training {run.name}", file=sys.stderr)
        write_whole(folder / "cost.json", json.dumps(measured(command, folder / "train.log")))

    def _write_config(self, run: Run, path: Path) -> None:
        if run.config.startswith("stock:"):
            factory = run.config.removeprefix("stock:")
            config = init_config(lang="en", pipeline=[factory], optimize="efficiency")
        else:
            config = load_config(ROOT / "configs" / run.config)
        paths = {f"paths.{s}": str(self.split(run.corpus, s).resolve()) for s in ("train", "dev")}
        if run.vectors:
            paths["paths.vectors"] = self.vectors
        for key, value in {**paths, **run.overrides}.items():
            set_dot_to_object(config, key, value)
        if run.after is not None:
            source = {"source": str((self.models / run.after.name / "model-last").resolve())}
            config["components"] = dict.fromkeys(config["nlp"]["pipeline"], source)
        config.to_disk(path)
