"""`monitor` on files: alarms, frequent texts, drift and the page."""

from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import spacy_uq

from .routed import (
    BAD,
    LONG,
    SHORT,
    TRUTH,
    flooded,
    is_due,
    launched,
    monitored,
    predicted,
    reviewed,
    saved_table,
    table,
)
from .shell import run, saved_model


@pytest.fixture
def model():
    return saved_model(launched())


def test_the_alarm_names_its_row_and_a_good_month_has_none(model):
    rows = reviewed(stream=LONG)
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


def test_messages_that_differ_in_an_order_number_are_audited_like_any_others(model):
    rows, precision = flooded(lambda kind, i: f"billing s0.9{kind} order {10_000 + i}")
    figures = monitored(model, saved_table(rows))
    assert figures["low"] < precision < figures["high"] < 0.95


def test_unlabelled_text_shows_drift_and_says_what_it_cannot_see(model):
    Path("new.txt").write_text("".join(f"{row['text']}\n" for row in BAD[:600]))
    shown = run("monitor", model, "new.txt").stdout
    assert "Drift:" in shown and "cannot show" in shown and "new.txt, line" in shown
    traffic = monitored(model, "new.txt", 0)["traffic"]
    answered = [not doc._.abstain for doc in launched().pipe(row["text"] for row in BAD[:600])]
    assert traffic["answered"] == pytest.approx(sum(answered) / 600)
    unreviewed = saved_table(predicted(SHORT))
    assert "no audits" in run("monitor", model, unreviewed, status=1).stderr
    assert "Drift:" in run("monitor", model, unreviewed, "--text-column", "text").stdout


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
