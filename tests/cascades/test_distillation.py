"""Distilling with less usual students and teachers."""

from pathlib import Path

import pytest
import spacy
import srsly
from spacy.language import Language

from spacy_uq import commands

from ..remote_models import remote
from ..support import INTENTS, ROWS

pytestmark = pytest.mark.filterwarnings("ignore:.*saves little")
_LABEL_OF = {row["text"]: row["label"] for row in ROWS}


@pytest.fixture(autouse=True)
def _in_a_folder_with_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    srsly.write_jsonl("texts.jsonl", [{"text": row["text"]} for row in ROWS[:150]])


@Language.component("scores_every_intent")
def scores_every_intent(doc):
    doc.cats = {label: float(label == _LABEL_OF[doc.text]) for label in INTENTS}
    return doc


def test_a_student_may_listen_to_another_component():
    config = spacy.util.load_config(Path(__file__).parents[2] / "configs" / "textcat.cfg")
    model = config["components"]["uq_textcat"]["model"]
    config["nlp"]["pipeline"].insert(0, "tok2vec")
    config["components"]["tok2vec"] = {"factory": "tok2vec"}
    model["tok2vec"] = {"@architectures": "spacy.Tok2VecListener.v1", "width": 96}
    config.to_disk("student.cfg")
    teacher, _, names = remote(entities=False)
    options = {"config": "student.cfg", "label_map": names, "agreement": 0.8, "steps": 2}
    commands.distill(teacher, "texts.jsonl", "model", **options)
    assert set(spacy.load("model")(ROWS[0]["text"]).cats) == set(INTENTS)


def test_a_teacher_may_show_its_labels_only_when_it_is_asked():
    teacher = spacy.blank("en")
    teacher.add_pipe("scores_every_intent")
    config = {"component": "scores_every_intent", "reads": "cats", "probe": False}
    teacher.add_pipe("uq_confidence", config=config)
    commands.distill(teacher, "texts.jsonl", "model", agreement=0.8, steps=2)
    assert set(spacy.load("model")(ROWS[0]["text"]).cats) == set(INTENTS)
