"""The labelling page without a browser: what is saved, who gets in, and what is promised."""

import json
import socket
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from spacy_uq import commands
from spacy_uq.core.calibration.outlook import answered_after
from spacy_uq.core.copies import normalised
from spacy_uq.files.rows import DataError
from spacy_uq.labelling.page.background import Background
from spacy_uq.labelling.page.desk import Conflict
from spacy_uq.labelling.page.entries import SKIP, training_data
from spacy_uq.labelling.page.figures import figures_of
from spacy_uq.labelling.page.folder import WorkFolder
from spacy_uq.labelling.page.live_model import Hint, LiveModel
from spacy_uq.labelling.page.starting import Start, open_desk
from spacy_uq.labelling.page.unlabelled import UnlabelledSample
from spacy_uq.labelling.page.views import Views
from spacy_uq.training.labelled_files import read_training_files

from ..commands.shell import run, saved_rows
from ..training.test_unlabelled import TOPICS, bare, listed, made_up
from .sitting import labelling, saved

INBOX = made_up(200, 1)
TRUTH = {row["text"]: row["label"] for row in INBOX}
ANSWERS = {
    "textcat": lambda text: [TRUTH[text]],
    "textcat_multilabel": lambda text: [TRUTH[text]] * (TRUTH[text] != "topic_a"),
    "ner": lambda text: [[0, 6, TRUTH[text]]],
}


@contextmanager
def desk_for(rows=None, **options):
    inbox = saved_rows(bare(INBOX) if rows is None else rows, "inbox.jsonl")
    start = Start(inbox, **{"labels": listed(TOPICS), "lang": "en"} | options)
    with (folder := WorkFolder("work")).held():
        yield open_desk(folder, start, {})


def label(desk, count, answer=None):
    for _ in range(count):
        key, entry = desk.current()
        desk.answer(key, answer or ANSWERS[desk.task](entry.text), None)
    return key


def data_of(desk):
    return training_data(desk.task, *desk.now, desk.inbox.name)


@pytest.mark.parametrize("task", ANSWERS)
def test_train_reads_the_file_as_the_page_does(task):
    with desk_for(task=task, precision=0.01) as desk:
        desk.picks = range(100, 200)
        label(desk, 30)
        desk.picks = ()
        label(desk, 2, SKIP)
        label(desk, 3)
        label(desk, 1, SKIP)
    ours, theirs = data_of(desk), read_training_files(["work/labels.jsonl"], [], {}, task)
    assert len(ours.skipped) == 3 and ours.train_only.rows and theirs.is_watched

    def contents(rows):
        return [
            (Path(x.place).name, x.text, x.entities if task == "ner" else x.labels) for x in rows
        ]

    assert contents(ours.judged.rows) == contents(theirs.judged.rows)
    assert contents(ours.train_only.rows) == contents(theirs.train_only.rows)
    with desk_for() as again:
        assert list(again.now.entries.values()) == list(desk.now.entries.values())
        assert again.settings.precision == 0.01
        assert again.current()[1] == desk.current()[1]


@pytest.mark.parametrize("task", ["textcat", "textcat_multilabel"])
def test_a_skipped_random_row_is_a_mistake_even_at_the_end(task):
    with desk_for(task=task, earlier=[saved_rows(made_up(120, 2))], precision=0.5) as desk:
        model = LiveModel(desk, "none", 0.1)
        label(desk, 40)
        before = model.fit(desk.now).calibration.summary
        label(desk, 40, SKIP)
        calibration = model.fit(desk.now).calibration
    assert before["precision"] == 0.5 and before["risk"] == 0.1 > 5 * before["risk_of_each_look"]
    evidence = calibration.saved_evidence.evidence
    answers = calibration.apply(evidence.predictions)
    is_skipped = [row.labels == ["(left blank)"] for row in model.data.judged.rows]
    for chosen in {"textcat": [None], "textcat_multilabel": [answers.chosen, evidence.truth]}[task]:
        assert not evidence.correct(replace(answers, chosen=chosen))[is_skipped].any()
    assert sum(is_skipped) == 40 and calibration.summary["accuracy"] <= 0.5


def test_the_forecast_sees_a_promise_coming_and_then_says_when_to_stop():
    with desk_for(earlier=[saved_rows(made_up(120, 2))], precision=0.9) as desk:
        model = LiveModel(desk, "none", 0.1)
        label(desk, 45)
        early = figures_of(model.fit(desk.now), model.data, 0.9)
        assert answered_after(model.result.calibration, 0.99, 3, 1) == 0
        label(desk, 130)
        late = figures_of(model.fit(desk.now), model.data, 0.9)
    assert early.answered == 0 and early.gain > 0.5 and not early.is_enough
    assert late.answered > 0.8 and late.gain < 0.03 and late.is_enough


def test_later_commands_still_allow_for_the_stop():
    with desk_for() as desk:
        label(desk, 60)
    known = saved_rows(made_up(120, 2))
    commands.train("work/labels.jsonl", "model", train_only=known, encoder="none", precision=0.8)
    # Sixty right answers would carry 0.95, if their number had been fixed beforehand.
    done = run("calibrate", "model", "--precision", 0.95, "-o", "x", status=1)
    assert "at a risk of 0.00333, which keeps its true risk under 0.1" in done.stderr


def test_a_random_rows_card_does_not_give_the_models_answer_away():
    with desk_for() as desk:
        for name in "wxyz":
            desk.add_label(name)
        background = Background(desk, Path(), print)
        key, entry = desk.current()
        background.hints = {entry.text: Hint(["z"], ["z", "topic_b", "w"])}
        card = Views(desk, background, "").card(key, entry)
        assert (card["suggestion"], card["shortlist"]) == (None, ["topic_b", "w", "z"])
        card = Views(desk, background, "").card(key, replace(entry, draw=None))
        assert (card["suggestion"], card["shortlist"]) == (["z"], ["z", "topic_b", "w"])


def test_no_copy_of_a_random_row_is_among_the_unlabelled_texts():
    shouted = [{"text": f"Hello, {row['text'].upper()}"} for row in INBOX]
    with desk_for([*bare(INBOX), *shouted]) as desk:
        sample = UnlabelledSample(desk.inbox, desk.rows)
        while sample.n_read < sample.n_to_read:
            sample.read_more(len)
        for count in range(15, 61, 15):
            label(desk, 15, ["topic_a"])
            data = sample.added_to(data_of(desk), count)
            ends = [
                {normalised(x.text)[-24:] for x in y} for y in (data.sampled.rows, data.unlabelled)
            ]
            assert ends[0].isdisjoint(ends[1]) and len(ends[1]) > 110


def test_two_tabs_do_not_overwrite_each_other():
    with desk_for() as desk:
        key = label(desk, 1, ["topic_a"])
        with pytest.raises(Conflict):
            desk.answer(key, ["topic_b"], None)
        desk.answer(key, ["topic_c"], ["topic_a"])
        with pytest.raises(Conflict):
            desk.answer(key, None, ["topic_a"])
        assert [row["label"] for row in saved()] == ["topic_c"]
        # An undone random row leaves a gap, which ends the sample until the row is answered again.
        label(desk, 5)
        desk.answer(key, None, ["topic_c"])
        assert len(data_of(desk).sampled.rows) == 0 and desk.current()[0] == key
        label(desk, 1)
        assert len(data_of(desk).sampled.rows) == 6
        with pytest.raises(OSError, match="Another `spacy-uq label`"), desk_for():
            pass


def test_a_label_that_cannot_be_saved_is_not_taken(monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    with desk_for() as desk:
        label(desk, 2)
        waiting = desk.current()
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr("os.fsync", fail)
            label(desk, 1)
        assert len(saved()) == len(desk.now.entries) == 2 and desk.current() == waiting
        with Path("work/labels.jsonl").open("a") as stream:
            stream.write('{"text": "added by another program"}\n')
        with pytest.raises(OSError, match="Another program"):
            label(desk, 1)
    with pytest.raises(DataError, match="line 3: .* lacks 'label'"), desk_for():
        pass
    assert len(saved()) == 3


def test_earlier_labels_only_train_and_are_taken_in_once():
    Path("work").mkdir()
    own = Path(saved_rows(made_up(6, 3), "work/labels.jsonl")).read_bytes()
    rows, options = [*INBOX[:10], *bare(INBOX[10:])], {"earlier": [saved_rows(made_up(12, 2))]}
    with desk_for(rows, **options) as desk:
        assert (len(data_of(desk).sampled.rows), len(data_of(desk).train_only.rows)) == (0, 28)
        desk.rename_label("topic_a", "first", merge=False)
        with pytest.raises(Conflict):
            desk.rename_label("topic_b", "first", merge=False)
        label(desk, 4, ["first"])
    with desk_for(rows, **options) as desk:
        assert len(saved()) == 32 and "topic_a" not in desk.now.labels
    with desk_for(rows[:-1]) as desk:  # The random rows are no sample of another inbox.
        assert not data_of(desk).sampled.rows
    assert Path("work/labels.original-1.jsonl").read_bytes() == own
    with pytest.raises(ValueError, match="has labels for textcat"), desk_for(task="ner"):
        pass


def test_a_folder_with_someone_elses_model_is_refused():
    Path("work/model").mkdir(parents=True)
    done = run("label", saved_rows(bare(INBOX)), "-o", "work", "--no-browser", status=1)
    assert "would replace" in done.stderr


def test_only_the_holder_of_the_url_gets_in(monkeypatch):
    monkeypatch.setattr(Background, "step", lambda self: False)
    bound, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda at: bound.append(at[0]) or create(at))
    with labelling(saved_rows(bare(INBOX)), labels=listed(TOPICS)) as client:
        card, query = client.ask("next")["card"], f"?token={client.token}"
        body = json.dumps({"key": card["key"], "answer": ["topic_a"], "was": None})
        requests = [("GET", x) for x in ("/", "/report", "/api/next", "/nothing")]
        for method, path in [*requests, ("POST", "/api/answer"), ("POST", "/api/close")]:
            for ending, headers in [
                ("", {}),
                (query[:-1], {}),
                ("?token=%C3%A9", {}),
                (query, {"Host": f"other.example:{client.port}"}),
                (query, {"Origin": "http://other.example"}),
                (query, {"Origin": "http://127.0.0.1:1"}),
                (query, {"Origin": "null"}),
            ]:
                sent = body if method == "POST" else None
                assert client.send(method, path + ending, sent, headers)[0] == 403
        assert bound == ["127.0.0.1"] and not saved()
        assert client.send("GET", f"/{query}", None, {"Host": f"localhost:{client.port}"})[0] == 200
        for answer in ([], ["topic_a", "topic_b"], ["unknown"], "topic_a", [[0, 1, "topic_a"]], {}):
            client.answer(card, answer, status=400)
        for name in ("", "[1]", "a\x00", "\ud800", "x" * 201, 3):
            client.ask("labels/add", {"name": name}, 400)
        assert client.send("POST", f"/api/answer{query}", "{")[0] == 400 and not saved()
        assert client.ask("labels/add", {"name": " Topic_A "})["name"] == "topic_a"
    assert not Path("work/open-page.html").exists()
