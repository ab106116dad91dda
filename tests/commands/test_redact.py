"""`spacy-uq redact`, and `--redact` in the other commands."""

import csv
import json
from pathlib import Path

import pytest
import spacy
from selenium.webdriver import Keys

import spacy_uq
from spacy_uq import commands
from spacy_uq.files.reader import Reader

from ..files.files import table
from ..redaction.test_promise import by_hand, made_up, redactor
from ..support import HELD_OUT, NER, STOCK_NER, clone, trained
from .shell import records, run, saved_model, saved_rows, small_ner_config


def names_in(rows):
    return {row["text"][s["start"] : s["end"]].split()[0] for row in rows for s in row["spans"]}


def saved_names(folder, rows):
    saved = b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())
    return {name for name in names_in(rows) if name.lower().encode() in saved.lower()}


def test_from_a_stock_pipeline_and_a_labelled_file_to_a_redacted_table():
    nlp, rows, fresh = clone(trained(STOCK_NER)), made_up(150, 10), made_up(30, 11)
    nlp.remove_pipe("uq_confidence")
    done = run("calibrate", saved_model(nlp), saved_rows(rows), "-o", "out", "--redact", "WHO=0.9")
    assert "hidden whole as often as asked (WHO 90%)" in done.stdout
    assert not saved_names("out", rows)
    cells = [(i, row["text"], "=1+1") for i, row in enumerate(fresh)]
    Path("t.csv").write_text(table([("id", "Message", "note"), *cells]))
    done = run("redact", "out", "t.csv", "-o", "safe.csv", "--style", "numbered")
    assert "of the other words too" in done.stderr and "Wrote 30 redacted rows" in done.stderr
    with open("safe.csv", encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert list(written[0]) == ["id", "Message", "note"]
    nlp = spacy.load("out")
    for line, row in zip(written, fresh, strict=True):
        assert line["Message"] == spacy_uq.redact(nlp(row["text"]), "numbered")
        assert line["note"] == "'=1+1" and line["id"].isdecimal()
    assert sum("[WHO_1]" in line["Message"] for line in written) >= 26


def test_drift_is_found_anywhere_in_the_stream_and_named_by_its_rows():
    model, alike = saved_model(redactor()), made_up(400, 17)
    odd = [{"text": " ".join([row["text"]] * 4)} for row in alike[:100]]
    assert "more may leak" not in run("redact", model, saved_rows(alike)).stderr
    assert "more may leak" not in run("redact", model, saved_rows(odd[:19])).stderr
    done = run("redact", model, saved_rows(alike[:300] + odd + alike[300:]))
    assert "than is promised: in rows 301 to 400, they are longer (typically" in done.stderr
    assert len(records(done)) == 500


@pytest.mark.parametrize("name", ["safe.jsonl", "safe.parquet", "safe.tsv", "safe.xlsx"])
def test_a_column_that_quotes_the_text_is_redacted_too(name):
    text = "Please tell Tor that the parcel is late.\nBye"
    quoting = {"tokens": text.split(), "label": [{"start": 12, "end": 15, "text": "Tor"}]}
    quoting |= {"meta": {"original": text}, "subject": "tell Tor that"}
    path = saved_rows([{"text": text, "raw": f"<p>{text}</p>", "queue": "a", **quoting}])
    nlp = clone(redactor())
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "WHO", "pattern": "Tor"}])
    done = run("redact", saved_model(nlp), path, "-o", name)
    (row,) = Reader(name, {"header": True}).records(bounded=True)
    assert list(row.fields)[:6] == ["text", "raw", "queue", "label", "meta", "subject"]
    assert "Tor" not in str(row.fields) + done.stderr and "'tokens' is left out" in done.stderr


def test_a_text_file_gets_a_text_a_line():
    path = saved_rows([{"text": "Please tell Torvik that the parcel is late.", "to": "Torvik"}])
    done = run("redact", model := saved_model(redactor()), path)
    assert "Torvik" not in done.stdout
    assert "cannot hold several" in run("redact", model, path, "-o", "a.txt", status=1).stderr
    run("redact", model, "-", "-o", "a.txt", stdin="My colleague Torvik paid.\n")
    assert Path("a.txt").read_text() == "My colleague [WHO] paid.\n"


def test_lines_of_text_that_are_taken_for_a_table_leak_nothing():
    lines = "".join(f"Torvik,please call back at {i}\n" for i in range(3))
    model = saved_model(redactor())
    assert "Torvik" not in run("redact", model, "-", stdin=lines).stdout
    as_text = records(run("redact", model, "-", "--format", "text", stdin=lines))
    assert list(as_text[0]) == ["text", "redactions"]


def test_render_shows_the_redactions():
    doc = redactor()("My colleague Torvik paid <b>twice</b>.")
    assert "<s>Torvik</s>" in spacy_uq.render(doc) and "<b>twice" not in spacy_uq.render(doc)
    assert "Redactions" not in spacy_uq.render(trained(NER)(doc.text))


def test_strict_fails_on_a_withdrawn_promise_beside_one_that_is_kept():
    nlp = clone(trained(NER))
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Torvik"}])
    commands.calibrate(nlp, rows := saved_rows(HELD_OUT), "out", redact=0.8, precision=0.3)
    nlp.remove_pipe("entity_ruler")
    done = run("evaluate", saved_model(nlp), rows, "--strict", status=1)
    assert "uanet_ner's redact" in done.stderr and "withdrawn" in done.stderr


def test_with_no_promise_or_a_withdrawn_one_nothing_is_written():
    for i, nlp in enumerate((trained(NER), clone(redactor(), threshold=0.5))):
        done = run("redact", saved_model(nlp, f"m{i}"), saved_rows(HELD_OUT), status=1)
        assert "no promise to redact holds" in done.stderr and not done.stdout


def test_evaluate_counts_as_a_reader_of_the_redacted_text_would():
    rows = made_up(60, 12) + [row | {"spans": []} for row in HELD_OUT[:20]]
    for row in rows[:9]:  # mentions that it cannot know of; some start inside a token
        row["spans"] = [{"start": len(row["text"]) - 4, "end": len(row["text"]), "label": "WHO"}]
    model = saved_model(redactor())
    done = run("evaluate", model, saved_rows(rows), "--json", "-", "--strict", status=3)
    promise = json.loads(done.stdout)["uanet_ner"]["promises"]["redact"]
    hidden, innocent = by_hand(redactor(), rows)
    assert promise["measured"] == pytest.approx(hidden) and hidden < 0.9
    assert promise["innocent_hidden"] == pytest.approx(innocent)
    assert promise["docs_without_leak"] == pytest.approx(1 - (1 - hidden) * 60 / 80)
    done = run("evaluate", model, saved_rows(rows), "--html", f"{model}/report.html", status=1)
    assert "cannot go in the model's folder" in done.stderr


def test_predict_gives_the_spans_too():
    row = made_up(1, 13)[0]
    commands.predict(redactor(), saved_rows([row]), "out.parquet")
    (result,) = records(run("predict", saved_model(redactor()), saved_rows([row])))
    assert result["redactions"] == redactor()(row["text"])._.redactions != []


def test_train_holds_out_the_docs_that_it_takes_and_saves_no_report_or_name():
    rows = [row | {"label": "ab"[i % 2]} for i, row in enumerate(made_up(72, 14))]
    options = (saved_rows(rows), "--config", small_ner_config(), "--steps", 10, "--redact", 0.9)
    done = run("train", *options, "-o", "model")
    assert "Made: a promise of 0.9 redaction." in done.stderr and "pass --html" in done.stderr
    assert not saved_names("model", rows) and not list(Path().rglob("*.html"))
    assert by_hand(spacy.load("model"), made_up(100, 15))[0] >= 0.85
    assert "outside m" in run("train", *options, "-o", "m", "--html", "m/a.html", status=1).stderr
    run("train", *options, "-o", "m", "--html", "report.html")
    assert [str(path) for path in Path().rglob("*.html")] == ["report.html"]


def test_the_report_in_a_browser(browser):
    markup = "<img src=x onerror=\"document.title='ran'\">"
    rows = [row | {"text": f"{row['text']} {markup}"} for row in made_up(40, 16)]
    rows[0] = {"text": "It is the parcel.", "spans": [{"start": 6, "end": 9, "label": "WHO"}]}
    figures = commands.evaluate(redactor(), saved_rows(rows), html_path="report.html")
    promise = figures["uanet_ner"]["promises"]["redact"]
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.get(Path("report.html").resolve().as_uri())

    def found(selector):
        return browser.find_elements("css selector", selector)

    (slider,), (output,) = found(".redaction input"), found(".redaction output")
    assert f"{promise['measured']:.1%} of the mentions" in output.text
    assert f"{promise['innocent_hidden']:.1%} of the other words" in output.text
    assert "the" in [word.text for word in found(".leaks .mention:not(.hidden)")]
    slider.send_keys(Keys.HOME)
    fewest = len(found(".redaction .hidden"))
    slider.send_keys(Keys.END)
    assert "100.0% of the mentions" in output.text and not found(".redaction .mention:not(.hidden)")
    assert len(found(".redaction .hidden")) > fewest
    assert browser.title != "ran" and not found("img") and browser.get_log("browser") == []
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
