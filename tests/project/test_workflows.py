"""project.yml and `spacy train`, as a user runs them. `make examples` runs the default workflow."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
import srsly
import torch
from spacy.cli.init_pipeline import _init_labels
from spacy.cli.train import train
from spacy.training import Corpus
from weasel.util import load_project_config

from scripts.corpora import convert
from spacy_uq.pipeline.hooks.threshold import THRESHOLDS, ThresholdTuner, sweep

from ..support import NER, ROOT, SEQUENCE_MODEL, TRAIN, blank, examples_for


@pytest.fixture
def project(tmp_path):
    for folder in ("assets", "configs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "project.yml", tmp_path)
    return tmp_path


def run(project, *arguments):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    }
    command = [sys.executable, "-m", "weasel", "run", arguments[0], ".", *arguments[1:]]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_missing_gpu_stops_the_workflow_first(project):
    done = run(project, "public", "--vars.gpu", "0")
    assert done.returncode and "GPU 0 was asked for, but torch finds 0" in done.stderr
    assert not list((project / "corpus").iterdir())


@pytest.mark.parametrize("data_dir", ["", "my data"])
def test_data_dir_stays_one_argument(project, data_dir):
    commands = load_project_config(project, overrides={"vars.data_dir": data_dir})["commands"]
    (line,) = next(c["script"] for c in commands if c["name"] == "convert-public")
    assert shlex.split(line)[-1] == f"--data-dir={data_dir}"


def test_the_threshold_is_not_tuned_on_a_refiner_that_has_had_one_step():
    nlp = blank(NER)
    examples = examples_for(nlp, TRAIN[:32])
    nlp.update(examples, sgd=nlp.initialize(lambda: examples))
    before = nlp.get_pipe("uanet_ner").threshold
    assert ThresholdTuner()(nlp).get_pipe("uanet_ner").threshold == before


def test_training_leaves_the_tuned_threshold_in_the_best_model(tmp_path):
    convert("assets", str(ROOT), tmp_path)
    config = spacy.util.load_config(ROOT / "configs/ner.cfg")
    config["components"]["uanet_ner"]["model"] = SEQUENCE_MODEL
    config.to_disk(tmp_path / "small.cfg")
    overrides = {f"paths.{split}": str(tmp_path / f"{split}.spacy") for split in ("train", "dev")}
    overrides |= {
        "training.max_steps": 120,
        "training.eval_frequency": 60,
        "training.optimizer.learn_rate": 0.01,
    }
    train(tmp_path / "small.cfg", tmp_path, overrides=overrides)

    nlp = spacy.load(tmp_path / "model-best")
    pipe = nlp.get_pipe("uanet_ner")
    scores = sweep(pipe, list(Corpus(tmp_path / "dev.spacy")(nlp)), [*THRESHOLDS, 4.0])
    assert len(set(scores.values())) > 1
    assert pipe.threshold == max(t for t in scores if scores[t] == max(scores.values()))
    overridden = spacy.load(
        tmp_path / "model-best", config={"components.uanet_ner.threshold": 0.42}
    )
    assert overridden.get_pipe("uanet_ner").threshold == 0.42

    _init_labels(nlp, tmp_path)  # what `spacy init labels` runs
    assert tuple(srsly.read_json(tmp_path / "uanet_ner.json")) == pipe.labels
