"""`distill` reuses its teacher's answers only while they are still the teacher's."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import spacy_uq
from spacy_uq.cascades.distillation.kept_replies import KeptReplies
from spacy_uq.cascades.distillation.student import divide_texts
from spacy_uq.cascades.replies import Question
from spacy_uq.cascades.routing import RoutingRequest
from spacy_uq.cascades.strong_stage import StrongStage
from spacy_uq.files.rows import Row

from .. import remote_models
from ..remote_models import remote
from ..support import HELD_OUT, INTENTS, ROWS, STOCK, trained

QUESTIONS = [Question(row["text"]) for row in ROWS]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answers(teacher, path="kept"):
    """What the teacher says of each text, through the file."""
    with closing(KeptReplies(StrongStage(teacher, "uq_confidence", None), Path(path))) as kept:
        replies = [x for at in range(0, len(ROWS), 50) for x in kept.ask(QUESTIONS[at : at + 50])]
    return [
        reply.failure or [list(x) for x in reply.entities] or reply.probs.tolist()
        for reply in replies
    ]


@pytest.mark.parametrize("entities", [False, True])
def test_stale_answers_are_dropped(entities, monkeypatch, caplog):
    teacher, pipe, _ = remote(entities)
    before = answers(teacher)
    pipe.calls.clear()
    assert answers(teacher) == before
    assert len(pipe.calls) == max(len(ROWS) // 5, 60) and not caplog.text
    for row in ROWS[19::20]:  # As after a change of prompt, which no config shows.
        other = next(label for label in INTENTS if label != row["label"])
        monkeypatch.setitem(remote_models._ROWS, row["text"], row | {"label": other})
        for span in row["spans"]:
            name = row["text"][span["start"] : span["end"]]
            monkeypatch.delitem(remote_models._NAMES, name, raising=False)
    assert answers(teacher) == answers(teacher, "new") != before
    assert caplog.text.count("no longer gives the answers") == 1
    pipe.calls.clear()
    assert answers(teacher) != before and len(pipe.calls) < len(ROWS) / 2


@pytest.mark.filterwarnings("ignore:remote failed")
def test_a_teacher_that_is_down_neither_confirms_nor_drops_them():
    teacher, pipe, _ = remote(entities=False)
    before = answers(teacher)
    pipe.fault_on = lambda _: "raises"
    assert set(answers(teacher)) == {"error"}
    pipe.fault_on, pipe.calls = lambda _: None, []
    assert answers(teacher) == before and len(pipe.calls) < len(ROWS) / 2


def test_a_full_disk_gets_a_message_and_loses_no_answer(monkeypatch):
    def small(path, connect=sqlite3.connect):
        file = connect(path)
        file.execute("pragma max_page_count = 16")  # SQLite then fails as on a full disk.
        return file

    teacher, pipe, _ = remote(entities=False)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", small)
        with pytest.raises(OSError, match="answers in kept: database or disk is full"):
            answers(teacher)
    pipe.calls.clear()
    assert "error" not in answers(teacher) and len(pipe.calls) < len(ROWS)


def test_near_copies_are_on_one_side():
    teacher, _, _ = remote(entities=False)
    rows = [Row(row["text"], tag + row["text"]) for tag in ("", "Re: ") for row in ROWS]
    gold = [Row("", f"Fwd: {ROWS[0]['text']}")]
    parts = divide_texts(
        rows, gold, teacher.get_pipe("uq_confidence"), RoutingRequest.of(0.9, None, 0.1), 0
    )
    training, held_out = ({row.place for row in part} for part in parts)
    assert len(training) > len(held_out) > 50 and training.isdisjoint(held_out)
    assert ROWS[0]["text"] not in training | held_out


def test_near_copies_do_not_count_twice_towards_agreement():
    teacher, _, names = remote(entities=False)
    texts = [tag + row["text"] for row in HELD_OUT[:40] for tag in ("", "Re: ", "Fwd: ")]
    with pytest.raises(spacy_uq.CalibrationError, match=r"\b(3\d|40) different texts are too few"):
        spacy_uq.cascade(trained(STOCK[1]), teacher, texts, agreement=0.97, label_map=names)
