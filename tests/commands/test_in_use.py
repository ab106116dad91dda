"""A model in use, through files: audits, alarms, repair, retraining and comparison."""

import csv
import functools
import json
import random
from pathlib import Path

import openpyxl
import pytest
import spacy
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import spacy_uq
from spacy_uq.training.labelled_files import read_training_files

from ..traffic import classifier, examples, recogniser, sentences, tickets
from .shell import records, run, saved_model, saved_rows

GOOD, BAD = tickets(1, 1500), tickets(2, 2500, unknown=0.2)
TRUTH = {row["text"]: row["label"] for row in GOOD + BAD}


@functools.cache
def launched():
    nlp = classifier()
    spacy_uq.calibrate(nlp, examples(nlp, tickets(0, 800)), precision=0.95, audit=0.2)
    return nlp


def table(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved_table(rows, name="reviewed.csv"):
    with open(name, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def is_due(row):
    return "true" in (row["abstain"], row["audit"])


@functools.cache
def _predicted():
    texts = [{"text": x, "desk": "ab"[i % 2], "tier": "xyz"[i % 3]} for i, x in enumerate(TRUTH)]
    spacy_uq.commands.predict(launched(), saved_rows(texts), "routed.csv")
    return table("routed.csv")


def reviewed(looks_at=is_due):
    def verdict(row):
        return "OK" if row["label"] == TRUTH[row["text"]] else TRUTH[row["text"]]

    return [row | {"corrected": verdict(row) if looks_at(row) else ""} for row in _predicted()]


@pytest.fixture
def model():
    return saved_model(launched())


def monitored(model, data, status=3):
    result = run("monitor", model, data, "--json", "-", status=status)
    (figures,) = json.loads(result.stdout).values()
    return figures


def test_predict_marks_audits_and_leaves_a_cell_for_the_reviewer():
    rows = _predicted()
    answered = [row["audit"] == "true" for row in rows if row["abstain"] == "false"]
    assert sum(answered) / len(answered) == pytest.approx(0.2, abs=0.025)
    assert not any(row["audit"] == row["abstain"] == "true" for row in rows)
    name = launched().get_pipe("uq_confidence").calibration.current().summary["calibration"]
    assert {(row["calibration"], row["corrected"]) for row in rows} == {(name, "")}


def test_the_alarm_names_its_row_and_a_good_month_has_none(model):
    rows = reviewed()
    good = run("monitor", model, saved_table(rows[:1500], "good.csv"))
    assert "No alarm" in good.stdout and "No drift" in good.stdout and "Warning" not in good.stderr
    figures = monitored(model, saved_table(rows))
    alarm = [row for row in rows if is_due(row)][figures["broken_at"]]
    assert 1500 < int(alarm["row"]) < 3000 and figures["broken_place"].endswith(
        f" {int(alarm['row']) + 1}"
    )
    audits = [row["corrected"] == "OK" for row in rows if row["audit"] == "true"]
    assert (figures["audited"], figures["precision"]) == (
        len(audits),
        pytest.approx(sum(audits) / len(audits)),
    )
    assert figures["traffic"]["drift"]["drifted"]
    assert figures["broken_place"] in run("monitor", model, "reviewed.csv", status=3).stdout


def test_repair_uses_the_rows_after_the_change_and_keeps_the_promise(model):
    result = run("calibrate", model, saved_table(reviewed()), "-o", "repaired")
    assert (
        "show a change at reviewed.csv" in result.stdout and "repair uses the last" in result.stdout
    )
    fresh = saved_rows(tickets(3, 3000, unknown=0.2), "fresh.jsonl")
    run("evaluate", model, fresh, "--strict", status=3)
    promise = spacy_uq.commands.evaluate("repaired", fresh)["lookup"]["promises"]["precision"]
    assert promise["measured"] >= 0.95 and promise["answered"] > 0.5
    assert not monitored(
        "repaired", saved_rows([{"text": x["text"]} for x in tickets(4, 500, unknown=0.2)]), 0
    )["traffic"]["drift"]["drifted"]
    for command in (["monitor"], ["calibrate", "-o", "again"], ["review"]):
        assert "another calibration" in run(*command, "repaired", "reviewed.csv", status=1).stderr


@functools.cache
def figures_of_the_clean_file():
    return monitored(saved_model(launched()), saved_table(reviewed(), "clean.csv"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: sorted(rows, key=lambda row: row["corrected"]), "out of order"),
        (lambda rows: rows + rows[-900:], "repeated rows"),
        (lambda rows: [row for row in rows if row["corrected"]], None),
        (lambda rows: [x | {"abstain": x["abstain"].upper()} for x in rows], None),
        (
            lambda rows: [rows[0] | {"calibration": f"c{'0' * 12}-0.2"}, *rows],
            "another calibration",
        ),
        (
            lambda rows: reviewed(lambda x: is_due(x) or x["label"] != TRUTH[x["text"]]),
            "not a random",
        ),
        (lambda rows: [{k: v for k, v in x.items() if k != "row"} for x in rows], "oldest first"),
    ],
)
def test_a_handled_file_gives_the_same_figures_and_says_what_was_done(model, change, message):
    expected = figures_of_the_clean_file()
    figures = monitored(model, saved_table(change(reviewed())))
    assert all(figures[key] == expected[key] for key in ("precision", "low", "broken_at"))
    assert [message in note for note in figures["notes"]] == [True] * bool(message)


def test_joined_runs_are_taken_in_order_unless_they_were_shuffled(model):
    rows = [row | {"row": i % 1000 + 1} for i, row in enumerate(reviewed())]
    assert "4 runs" in monitored(model, saved_table(rows))["notes"][0]
    random.Random(0).shuffle(rows)
    assert "out of order" in run("monitor", model, saved_table(rows), status=1).stderr


def test_a_file_a_day_is_read_in_order_of_time_or_refused(model):
    rows, days = reviewed(), [(9, 9), (9, 10), (10, 1), (10, 2)]
    for folder, name in (("logs", "2026-{0}-{1}.csv"), ("unclear", "{1}-{0}-2026.csv")):
        Path(folder).mkdir()
        for i, day in enumerate(days):
            saved_table(rows[1000 * i : 1000 * (i + 1)], f"{folder}/{name.format(*day)}")
    assert monitored(model, "logs")["broken_at"] == figures_of_the_clean_file()["broken_at"]
    assert "year first" in run("calibrate", model, "unclear", "-o", "a", status=1).stderr


def test_a_tick_is_not_taken_for_a_label(model):
    rows = [x | {"corrected": x["corrected"].replace("OK", "TRUE")} for x in reviewed()]
    assert "Write ok to confirm" in run("monitor", model, saved_table(rows), status=1).stderr


def test_ordinary_words_and_other_cases_give_the_same_figures(model):
    words = ["yes", "Ok.", "correct", "✓", "Looks good!"]
    rows = [
        x | {"corrected": words[i % 5] if x["corrected"] == "OK" else x["corrected"].title()}
        for i, x in enumerate(reviewed())
    ]
    figures, expected = monitored(model, saved_table(rows)), figures_of_the_clean_file()
    assert all(figures[key] == expected[key] for key in ("precision", "audited", "broken_at"))
    rows[7]["corrected"] = "refnud"
    error = run("monitor", model, saved_table(rows), status=1).stderr
    assert " 9: 'refnud' is close to the label 'refund'" in error


def test_evaluate_leaves_out_what_review_picked(model):
    run("review", model, saved_rows([{"text": x["text"]} for x in GOOD[:600]]), "-o", "queue.csv")
    picks = [x | {"label": TRUTH[x["text"]]} for x in table("queue.csv")]
    assert "picked by `review`" in run("evaluate", model, saved_table(picks), status=1).stderr
    sample = [dict.fromkeys(picks[0], "") | x for x in GOOD[600:900]]
    figures = spacy_uq.commands.evaluate(model, saved_table(picks + sample))["lookup"]
    right = [x["text"].startswith(x["label"]) for x in sample]
    assert figures["accuracy"] == pytest.approx(sum(right) / len(right))


def flooded(text_of):
    """Routed traffic, 30% of which comes to be five automatic messages that are misrouted."""
    rows, rng = [*GOOD[:500]], random.Random(0)
    for i, row in enumerate(GOOD[500:1200]):
        while rng.random() < 0.3:
            rows.append({"text": text_of(rng.randrange(5), i), "label": "refund"})
        rows.append(row)
    texts = saved_rows([{"text": row["text"]} for row in rows])
    spacy_uq.commands.predict(launched(), texts, "routed.csv")
    routed = [x | {"true": row["label"]} for x, row in zip(table("routed.csv"), rows, strict=True)]
    answered = [x["label"] == x["true"] for x in routed if x["abstain"] == "false"]
    filled = [x | {"corrected": x["true"] * is_due(x), "true": ""} for x in routed]
    return filled, sum(answered) / len(answered)


def test_frequent_texts_are_named_until_one_review_of_each_raises_the_alarm(model):
    rows, precision = flooded(lambda kind, _: f"billing s0.9{kind} automatic")
    first = {x["text"]: x for x in reversed(rows) if "automatic" in x["text"]}
    rows = [x | {"corrected": ""} if x["text"] in first else x for x in rows]
    figures = monitored(model, saved_table(rows), status=1)
    named = {int(x["place"].split()[-1]) - 1 for x in figures["unreviewed"]}
    assert named == {int(x["row"]) for x in first.values()}
    assert figures["precision"] is None and figures["low"] < precision < figures["high"]
    shown = run("monitor", model, "reviewed.csv", "--html", "page.html", status=1).stdout
    assert "Not known" in shown and "No alarm" not in shown + Path("page.html").read_text("utf-8")
    assert "one copy" in run("calibrate", model, "reviewed.csv", "-o", "a", status=1).stderr
    assert "one copy" in run("evaluate", model, "reviewed.csv", status=1).stderr

    for row in first.values():
        rows[int(row["row"]) - 1]["corrected"] = "Refund"
    figures = monitored(model, saved_table(rows))
    assert figures["precision"] == pytest.approx(precision, abs=0.03) and not figures["notes"]
    assert 450 < int(figures["changed_place"].split()[-1]) < 600
    evaluated = spacy_uq.commands.evaluate(model, "reviewed.csv")["lookup"]["promises"]
    assert evaluated["precision"]["measured"] == pytest.approx(precision, abs=0.03)
    # No threshold leaves out messages that the model is so sure of.
    assert "precision" in run("calibrate", model, "reviewed.csv", "-o", "a", status=1).stderr

    run("review", model, "routed.csv", "-o", "queue.csv")
    queue = [x | {"label": TRUTH.get(x["text"], "refund")} for x in table("queue.csv")]
    assert sorted(x["text"] for x in queue if x["text"] in first) == sorted(first)
    queued = monitored(model, saved_table(queue, "done.csv"))
    assert queued["precision"] == pytest.approx(figures["precision"]) and not queued["notes"]


def test_a_repair_sets_its_threshold_above_frequent_mistakes(model):
    rows, _ = flooded(lambda kind, _: f"billing s0.7{kind} automatic")
    for row in {x["text"]: x for x in rows if "automatic" in x["text"]}.values():
        assert row["abstain"] == "false"
        row["corrected"] = "refund"
    run("calibrate", model, saved_table(rows), "-o", "repaired", "--precision", "0.85")
    docs = spacy.load("repaired").pipe(row["text"] for row in rows[500:])
    right = [x.text.startswith(TRUTH.get(x.text, "refund")) for x in docs if not x._.abstain]
    assert sum(right) / len(right) >= 0.85 and len(right) > 400


def test_messages_that_differ_in_an_order_number_are_audited_like_any_others(model):
    rows, precision = flooded(lambda kind, i: f"billing s0.9{kind} order {10_000 + i}")
    figures = monitored(model, saved_table(rows))
    assert figures["low"] < precision < figures["high"] < 0.95


def test_half_a_sample_is_refused_or_warned_of(model):
    abstained = saved_table(reviewed(lambda row: row["abstain"] == "true"), "abstained.csv")
    assert "no audits" in run("monitor", model, abstained, status=1).stderr
    assert "Abstained rows alone" in run("calibrate", model, abstained, "-o", "a", status=1).stderr
    assert "abstained rows alone" in run("evaluate", model, abstained, status=1).stderr
    audits = saved_table(reviewed(lambda row: row["audit"] == "true"), "audits.csv")
    assert "Audits alone" in run("calibrate", model, audits, "-o", "a", status=1).stderr
    half = saved_table(reviewed(lambda row: is_due(row) and int(row["row"]) % 2))
    assert all("biased" in note for note in monitored(model, half)["notes"][:2])
    assert monitored(model, half)["notes"] and not Path("a").exists()


def test_corrections_of_a_model_with_no_audits_are_not_calibrated_on(model):
    rows = reviewed(lambda row: row["abstain"] == "true")
    ours = ("audit", "corrected")
    plain = [
        {k: v for k, v in row.items() if k not in ours}
        | {"calibration": "no-audit"}
        | {"truth": row["corrected"] and TRUTH[row["text"]]}
        for row in rows
    ]
    arguments = model, saved_table(plain), "--label-column", "truth"
    assert "--audit" in run("calibrate", *arguments, "-o", "a", status=1).stderr
    assert "Abstained rows alone" in run("evaluate", *arguments, status=1).stderr


def test_predict_always_marks_its_rows_and_the_mark_alone_keeps_answers_from_counting():
    texts = saved_rows([{"text": x["text"], "audit": "later"} for x in GOOD[:50]])
    nlp = classifier()
    for name in ("out.jsonl", "out.csv"):
        spacy_uq.commands.predict(nlp, texts, name)
    lines = [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]
    assert [(x["row"], x["calibration"]) for x in lines] == [(i + 1, "no-audit") for i in range(50)]
    bare = [{key: x[key] for key in ("text", "label", "calibration")} for x in table("out.csv")]
    with pytest.raises(spacy_uq.commands.DataError, match="output of `spacy-uq predict`"):
        spacy_uq.commands.evaluate(nlp, saved_table(bare))
    checked = [
        x | {"corrected": TRUTH[x["text"]].replace(x["label"], "ok")} for x in table("out.csv")
    ]
    figures = spacy_uq.commands.evaluate(nlp, saved_table(checked))["lookup"]
    assert figures["accuracy"] == sum(x["corrected"] == "ok" for x in checked) / 50


def test_reviews_of_one_model_do_not_confirm_the_answers_of_the_next():
    rows = [{k: v for k, v in x.items() if k not in ("desk", "tier")} for x in reviewed()[:300]]
    spacy_uq.commands.predict(classifier(), saved_table(rows), "again.csv")
    with pytest.raises(spacy_uq.commands.DataError, match="output of `spacy-uq predict`"):
        spacy_uq.commands.evaluate(classifier(), "again.csv")


def test_evaluate_takes_a_fair_sample_of_reviewed_rows(model):
    rows = reviewed()
    accuracy = sum(row["label"] == TRUTH[row["text"]] for row in rows) / len(rows)
    figures = spacy_uq.commands.evaluate(model, saved_table(rows))["lookup"]
    assert figures["accuracy"] == pytest.approx(accuracy, abs=0.03)
    everything = saved_table(reviewed(lambda row: True), "all.csv")
    assert "repairing" not in run("calibrate", model, everything, "-o", "plain").stderr


def test_unlabelled_text_shows_drift_and_says_what_it_cannot_see(model):
    Path("new.txt").write_text("".join(f"{row['text']}\n" for row in BAD[:600]))
    shown = run("monitor", model, "new.txt").stdout
    assert "Drift:" in shown and "cannot show" in shown and "new.txt, line" in shown
    traffic = monitored(model, "new.txt", 0)["traffic"]
    answered = [not doc._.abstain for doc in launched().pipe(row["text"] for row in BAD[:600])]
    assert traffic["answered"] == pytest.approx(sum(answered) / 600)
    unreviewed = saved_table(_predicted())
    assert "no audits" in run("monitor", model, unreviewed, status=1).stderr
    assert "Drift:" in run("monitor", model, unreviewed, "--text-column", "text").stdout


@pytest.mark.parametrize("tool", ["prodigy", "label studio", "spreadsheet"])
def test_the_audits_go_through_an_annotation_tool(model, tool):
    expected, routed = monitored(model, saved_table(reviewed())), saved_table(_predicted(), "p.csv")
    if tool == "prodigy":
        tasks = records(run("review", model, routed))
        done = saved_rows([x | {"accept": [TRUTH[x["text"]]], "answer": "accept"} for x in tasks])
    elif tool == "spreadsheet":
        run("review", model, routed, "-o", "queue.csv")
        done = saved_table(
            [
                x | {"label": TRUTH[x["text"]].replace(x["suggestion"], "Ok.")}
                for x in table("queue.csv")
            ],
            "done.csv",
        )
    else:
        run("review", model, routed, "-o", "queue.json")
        tasks = [
            {
                "id": i,
                "data": x["data"],
                "annotations": [{"result": [{"value": {"choices": [TRUTH[x["text"]]]}}]}],
            }
            for i, x in enumerate(json.loads(Path("queue.json").read_text("utf-8")))
        ]
        Path(done := "export.json").write_text(json.dumps(tasks[::-1]))
    figures = monitored(model, done)
    assert all(figures[key] == expected[key] for key in ("precision", "audited", "broken_at"))
    assert "repair uses the last" in run("calibrate", model, done, "-o", "repaired").stdout


@pytest.mark.parametrize("column", ["corrected", "label"])
def test_the_audits_are_reviewed_in_a_workbook(model, column):
    some = saved_rows([{"text": text} for text in list(TRUTH)[:400]])
    run("predict", model, some, "-o", "routed.xlsx")
    if column == "label":
        run("review", model, "routed.xlsx", "-o", "queue.xlsx")
    book = openpyxl.load_workbook("queue.xlsx" if column == "label" else "routed.xlsx")
    names, *rows = book.active.rows
    for row in rows:
        cells = {name.value: cell for name, cell in zip(names, row, strict=True)}
        if column == "label" or cells["abstain"].value or cells["audit"].value:
            cells[column].value = TRUTH[cells["text"].value]
    book.save("done.xlsx")
    expected = monitored(model, saved_table(reviewed()[:400]), status=0)
    figures = monitored(model, "done.xlsx", status=0)
    assert figures["audited"] == expected["audited"] > 0
    assert figures["precision"] == expected["precision"]


def test_entities_are_confirmed_or_corrected_in_the_same_cell():
    nlp = recogniser()
    spacy_uq.calibrate(nlp, examples(nlp, sentences(0, 400)), precision=0.9, audit=0.5)
    model, rows = saved_model(nlp), sentences(1, 300) + sentences(2, 900, unknown=0.25)
    run("predict", model, saved_rows([{"text": row["text"]} for row in rows]), "-o", "routed.csv")
    routed = table("routed.csv")
    for row, true in zip(routed, rows, strict=True):
        found = [[x["start_char"], x["end_char"], x["label"]] for x in json.loads(row["ents"])]
        row["corrected"] = ("ok" if found == true["spans"] else json.dumps(true["spans"])) * is_due(
            row
        )
    figures = monitored(model, saved_table(routed))
    with pytest.warns(UserWarning, match="neither abstains"):
        (expected,) = spacy_uq.monitor(nlp, examples(nlp, rows)).values()
    assert figures["precision"] == expected["precision"] < 0.9
    assert "Made: a promise of 0.9" in run("calibrate", model, "reviewed.csv", "-o", "new").stdout
    routed[0]["corrected"] = "Paris"
    assert "not a list of entities" in run("monitor", model, saved_table(routed), status=1).stderr


def test_train_learns_a_new_label_from_the_reviewed_file_and_compare_shows_it(model):
    rows = saved_table(reviewed()[1500:3000])
    result = run("train", rows, "-o", "new", "--encoder", "none", "--audit", "0.1")
    assert "only train the model" in result.stderr
    nlp = spacy.load("new")
    summary = nlp.get_pipe("uq_textcat").calibration.current().summary
    assert "unknown" in nlp.get_pipe("uq_textcat").labels and summary["audit"] == 0.1
    assert summary["examples"] == pytest.approx(300, abs=45)
    fresh = saved_rows(BAD[1400:2000], "fresh.jsonl")
    result = run("compare", model, "new", fresh, "--json", "both.json")
    figures = json.loads(Path("both.json").read_text())["uq_textcat"]
    assert "The new model is better" in result.stdout and "trained one of the" in result.stderr
    assert 0 < figures["low"] < figures["new"] - figures["old"] < figures["high"]
    assert ["unknown"] in [row["true"] for row in figures["only_new_right"]]
    sure = [float(row["text"].split()[1][1:]) > 0.8 for row in BAD[1400:2000]]
    assert figures["answered"]["old"] == pytest.approx(sum(sure) / len(sure), abs=0.06)
    assert min(figures["words_a_second"].values()) > 0


def test_the_page_in_a_browser(model, browser):
    markup = "<img src=x onerror=alert(1)>"
    rows = [row | {"text": row["text"]} for row in reviewed()]
    rows.append(rows[0] | {"text": f"{markup} s0.0001", "row": 5000, "corrected": ""})
    figures = monitored(model, saved_table(rows))
    run("monitor", model, "reviewed.csv", "--html", "page.html", status=3)
    browser.set_window_size(380, 800)
    browser.get(Path("page.html").resolve().as_uri())
    assert browser.find_element(By.TAG_NAME, "h1").text.startswith("Alarm")
    chart, answered = browser.find_elements(By.TAG_NAME, "figure")
    band, alarm, axis = (
        chart.find_element(By.CLASS_NAME, x).rect for x in ("band", "alarm", "grid")
    )
    place = (alarm["x"] - axis["x"]) / axis["width"]
    assert place == pytest.approx(figures["broken_at"] / sum(map(is_due, rows)), abs=0.02)
    assert band["height"] > 20 and len(answered.find_elements(By.CLASS_NAME, "bin")) == 20
    output = chart.find_element(By.TAG_NAME, "output")
    assert f"{figures['precision']:.1%}, between {figures['low']:.1%}" in (last := output.text)
    chart.find_element(By.TAG_NAME, "input").send_keys(Keys.HOME)
    assert output.text != last
    assert markup in browser.find_element(By.TAG_NAME, "ol").text
    assert not browser.find_elements(By.TAG_NAME, "img") and not browser.get_log("browser")
    assert browser.execute_script("return document.body.scrollWidth <= window.innerWidth")


def test_older_files_only_train_beside_the_reviewed_traffic():
    older, routed = saved_rows(tickets(5, 200), "older.jsonl"), saved_table(reviewed()[:1000])
    alone, both = (read_training_files(x, [], {}, None) for x in ([routed], [older, routed]))
    assert [x.place for x in both.sampled.rows] == [x.place for x in alone.sampled.rows]
    assert len(both.train_only.rows) == len(alone.train_only.rows) + 200


def test_a_review_corrects_the_row_that_it_was_shown():
    rows = [{"text": text, "label": "billing"} for text in ("late", "thanks", "thanks", "paid")]
    picks = [
        {"text": text, "label": "refund", "suggestion": "refund", "place": f"a.jsonl, line {line}"}
        for text, line in (("late", 1), ("thanks", 3))
    ]
    data = read_training_files([saved_rows(rows, "a.jsonl"), saved_table(picks)], [], {}, None)
    assert [x.labels[0] for x in data.sampled.rows] == ["refund", "billing", "refund", "billing"]
