"""Why a prediction abstains: its `reason`, `explain`, hovering, and the report's figures."""

import copy
import csv
import html
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin

import spacy_uq
from spacy_uq import commands
from spacy_uq.core.results import read_result
from spacy_uq.files.labelled.dataset import LabelledFile
from spacy_uq.files.rows import Row
from spacy_uq.training.places import places_to_save

from .. import traffic
from ..remote_models import remote
from ..support import (
    CASCADES,
    HELD_OUT,
    MULTILABEL,
    NER,
    ROOT,
    STOCK,
    STOCK_NER,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_close,
    calibrated,
    clone,
    every_kind,
    examples_for,
    trained,
)
from .shell import records, run, saved_rows


def titles(page):
    return [html.unescape(title) for title in re.findall(r'<mark title="([^"]*)"', page)]


@every_kind
def test_exactly_the_records_that_abstain_have_a_reason(case):
    nlp, name = calibrated(case), case.filed_under
    for doc in nlp.pipe(["", *TEXTS[:6]]):
        for owner in (doc, *case.found(doc), *doc):
            record = owner._.uq.get(name, {"reason": None, "abstain": None})
            assert (record["reason"] is not None) == (record["abstain"] is True)
            if record["abstain"] is not None and record["confidence"] is not None:
                is_low = record["confidence"] < record["threshold"]
                assert is_low == record["abstain"] or record["reason"] == "no label fits"
    explanation = spacy_uq.explain(nlp, doc.text)[name]
    assert list(explanation) == ["reason", "threshold", "alternatives", "similar", "entities"]
    assert explanation["reason"] == doc._.uq[name]["reason"]
    assert bool(explanation["alternatives"]) == case.classifies
    assert case == TAGGER or len(explanation["entities"]) >= len(case.found(doc))
    assert json.loads(json.dumps(explanation)) == explanation


def test_each_cause_is_named_even_above_the_threshold():
    nlp = traffic.classifier()
    known = traffic.examples(nlp, traffic.tickets(0, 400))
    spacy_uq.calibrate(nlp, known, precision=0.93, coverage=0.85, max_novelty=0.9)
    seen = Counter()
    for doc in nlp.pipe(row["text"] for row in traffic.tickets(1, 200, unknown=0.1)):
        record = doc._.uq["lookup"]
        is_low = record["confidence"] < record["threshold"]
        causes = {
            "strange text": record["novelty"] > 0.9,
            "no label fits": not record["label_set"],
            "low confidence": is_low,
        }
        assert record["reason"] == next((x for x in causes if causes[x]), None)
        seen[record["reason"], is_low] += 1
    assert seen["strange text", False] and seen[None, False]
    assert seen["no label fits", False] + seen["no label fits", True]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entities", [False, True])
def test_a_cascade_says_that_its_model_failed_and_asks_it_once(entities):
    strong, pipe, names = remote(entities)
    fast = clone(trained(STOCK_NER if entities else STOCK[1]))
    nlp = spacy_uq.cascade(fast, strong, TEXTS, budget=0.9, label_map=names)
    pipe.fault_on = lambda text: "raises"
    doc = next(doc for doc in nlp.pipe(TEXTS) if doc._.abstain and bool(doc.ents) == entities)
    pipe.calls.clear()
    nlp(doc.text)
    asked = len(pipe.calls)
    explanation = spacy_uq.explain(nlp, doc.text)["uq_cascade"]
    assert len(pipe.calls) == 2 * asked > 0
    assert explanation["reason"] == doc._.uq["uq_cascade"]["reason"] == "model failed"
    assert [x["reason"] for x in explanation["entities"]] == [
        "model failed" if ent._.abstain else None for ent in doc.ents
    ]


@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL], ids=str)
def test_runners_up_are_the_likeliest_labels_not_given(case):
    doc = calibrated(case)(TEXTS[0])
    record = doc._.uq[case.filed_under]
    given = record.get("labels", [record["label"]])
    others = sorted((x for x in doc.cats if x not in given), key=doc.cats.get, reverse=True)
    found = spacy_uq.explain(calibrated(case), doc.text)[case.filed_under]["alternatives"]
    assert_close(found, [{"label": x, "score": doc.cats[x]} for x in others[:3]])
    (title,) = titles(spacy_uq.render(doc))
    assert f"Runners-up: {others[0]} (" in title and f"threshold {record['threshold']:.1%}" in title


@pytest.mark.parametrize("case", [NER, STOCK_NER, CASCADES[1]], ids=str)
def test_an_entity_has_rival_bounds_and_labels(case):
    nlp, kinds = trained(case), set()
    for text in TEXTS[:12]:
        for entity in spacy_uq.explain(nlp, text)[case.filed_under]["entities"]:
            bounds, rivals = (entity["start_char"], entity["end_char"]), entity["alternatives"]
            assert rivals == sorted(rivals, key=lambda rival: -rival["score"])
            for rival in rivals:
                start, end = rival["start_char"], rival["end_char"]
                assert start < bounds[1] and end > bounds[0] and rival["text"] == text[start:end]
                kinds.add(((start, end) == bounds, rival["label"] == entity["label"]))
                last = text, f"“{rival['text']}” as {rival['label']}"
    assert (True, True) not in kinds and {(True, False), (False, True)} <= kinds
    assert any(last[1] in title for title in titles(spacy_uq.render(last[0], nlp)))


def test_a_tagger_explains_the_tokens_that_abstain():
    nlp = clone(trained(TAGGER))
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), precision=0.97)
    doc = next(doc for doc in nlp.pipe(TEXTS) if doc._.abstain)
    found = spacy_uq.explain(nlp, doc.text)["uanet_tagger"]["entities"]
    unsure = [token for token in doc if token._.uq["uanet_tagger"]["abstain"]]
    assert [(x["start_char"], x["reason"]) for x in found] == [
        (token.idx, "low confidence") for token in unsure
    ]
    assert all(x["alternatives"][0]["label"] != x["label"] for x in found)


def test_docs_of_an_earlier_release_are_read_and_shown():
    spacy_uq.register_extensions()
    saved = DocBin().from_disk(ROOT / "tests/release/saved/format_2/docs.spacy")
    docs = list(saved.get_docs(spacy.blank("en").vocab))
    assert {read_result(x).reason for doc in docs for x in doc._.uq.values()} == {None}
    assert any(title.startswith("Abstains.") for title in titles(spacy_uq.render(docs)))


def test_explain_refuses_what_it_cannot_explain():
    with pytest.raises(TypeError, match="one text"):
        spacy_uq.explain(traffic.classifier(), ["a", "b"])
    with pytest.raises(ValueError, match="is a spacy-uq component"):
        spacy_uq.explain(spacy.blank("en"), "a")


def test_a_few_label_model_from_training_to_its_explanations():
    Path("private").mkdir()
    file = saved_rows(TRAIN[:150], "private/rows.jsonl")
    done = run("train", file, "-o", "model", "--encoder", "none", "--precision", 0.6)
    page = Path("model.report.html").read_text("utf-8")
    (share,) = set(re.findall(r"answers ([\d.]+%) of texts", done.stdout + done.stderr + page))
    nlp = spacy.load("model")
    assert share == f"{nlp.get_pipe('uq_textcat').calibration.current().summary['answered']:.1%}"
    assert "kept for testing" not in done.stderr
    curve = json.loads(re.search(r"data-curve='(.*?)'", page)[1])
    start = int(re.search(r'value="(\d+)" aria-label="Confidence', page)[1])
    assert share == f"{curve[start][1] / 150:.1%}"

    saved = Path("model/uq_textcat/model").read_bytes()
    assert b"private" not in saved and TRAIN[7]["text"].encode() not in saved
    texts = ["", TRAIN[7]["text"], TRAIN[120]["text"], "zebra quark"]
    new = saved_rows([{"text": text} for text in texts], "new.jsonl")
    results = records(run("predict", "model", new, "--explain"))
    assert_close([x["explanation"] for x in results], [spacy_uq.explain(nlp, x) for x in texts])
    for result, line in zip(results[1:], (8, 121), strict=False):
        nearest = result["explanation"]["uq_textcat"]["similar"][0]
        place, labels = f"rows.jsonl, line {line}", [TRAIN[line - 1]["label"]]
        assert_close(nearest, {"place": place, "labels": labels, "similarity": 1.0})
    assert results[3]["reason"] == "strange text"
    assert "rows.jsonl, line 8 (" in titles(spacy_uq.render(texts[1], nlp))[0]


def test_similar_rows_are_found_among_label_names_and_weak_rows():
    Path("labels.txt").write_text("\n".join(sorted({row["label"] for row in TRAIN})), "utf-8")
    true, weak = saved_rows(TRAIN[:8], "true.jsonl"), saved_rows(TRAIN[8:20], "weak.jsonl")
    commands.train(true, "model", weak=weak, labels="labels.txt", encoder="none")
    nlp = spacy.load("model")
    for row, place in ((TRAIN[2], "true.jsonl, line 3"), (TRAIN[12], "weak.jsonl, line 5")):
        assert spacy_uq.explain(nlp, row["text"])["uq_textcat"]["similar"][0]["place"] == place


def test_a_network_has_one_share_answered_too():
    rows = saved_rows(traffic.tickets(0, 500))
    done = run("train", rows, "-o", "model", "--steps", 8, "--precision", 0.6)
    said = done.stdout + done.stderr + Path("model.report.html").read_text("utf-8")
    shares = re.findall(r"answers ([\d.]+%) of texts", said)
    assert len(shares) == 3 and len(set(shares)) == 1
    expected = commands.monitor("model", saved_rows([{"text": "Hello"}], "new.jsonl"))
    expected = expected["uq_textcat"]["traffic"]["answered_expected"]
    assert f"{shares[0]} on the texts that were kept for testing, and {expected:.1%}" in said


def test_saved_places_name_no_folder_that_is_not_needed_and_no_file_that_is_one_text():
    places = {
        "/home/dana/jan/a.csv, line 2": "jan/a.csv, line 2",
        "/home/dana/feb/a.csv, line 2": "feb/a.csv, line 2",
        "feb/b.xlsx, sheet 'All, new', row 3": "feb/b.xlsx, sheet 'All, new', row 3",
        "mail/spam/To Dana Smith.txt": "mail/spam, text 1",
        "mail/spam/To Lee, line 3.txt": "mail/spam, text 2",
    }
    assert places_to_save([Row(place, place) for place in places]) == places


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_explained_results_are_read_back_with_the_users_own_columns(suffix):
    own = {"reason": "late", "explanation": "lost"}
    rows = saved_rows({"text": text} | own for text in TEXTS[:4])
    commands.predict(calibrated(NER), rows, f"out.{suffix}", explain=True)
    read = LabelledFile(f"out.{suffix}", {"label_column": "reason"}).rows
    assert [(row.labels, row.other["explanation"]) for row in read] == [(["late"], "lost")] * 4
    if suffix == "csv":
        first = next(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
        assert json.loads(first["explanation"])["uanet_ner"]["entities"]


def mix_ups(case, doc, row):
    if case == NER:
        for ent in doc.ents:
            under = (
                x for x in row["spans"] if x["start"] < ent.end_char and x["end"] > ent.start_char
            )
            if ent.label_ not in (true := {span["label"] for span in under}):
                yield from ((label, ent.label_) for label in true)
    elif case == MULTILABEL:
        given = doc._.uq[case.filed_under]["labels"]
        if row["label"] not in given:
            yield from ((row["label"], label) for label in given)
    elif (label := max(doc.cats, key=doc.cats.get)) != row["label"]:
        yield row["label"], label


@pytest.mark.parametrize("case", [TEXTCAT, MULTILABEL, NER], ids=str)
def test_the_report_counts_confused_pairs(case):
    nlp, rows = calibrated(case), HELD_OUT
    if case == NER:  # Swap some true labels, so that there is something to confuse.
        other = {"DATE": "MONEY", "MONEY": "DATE"}
        rows = copy.deepcopy(rows)
        for span in (span for row in rows[:40] for span in row["spans"]):
            span["label"] = other.get(span["label"], span["label"])
    commands.evaluate(nlp, saved_rows(rows), html_path="report.html")
    docs = nlp.pipe(row["text"] for row in rows)
    counts = Counter(x for pair in zip(docs, rows, strict=True) for x in mix_ups(case, *pair))
    page = Path("report.html").read_text("utf-8")
    page = page.replace(" once", " 1 times").replace(" twice", " 2 times")
    listed, sizes = re.findall(r"<summary>(.*?)</summary>(.*?)</details>", page, re.DOTALL), []
    for summary, examples in listed:
        first, second = re.findall("<bdi>(.*?)</bdi>", summary)
        one_way, back, *_ = *map(int, re.findall(r"(\d+) times", summary)), 0
        assert (one_way, back) == (counts[first, second], counts[second, first])
        assert examples.count("<li>") == min(one_way, 2) + min(back, 2)
        sizes.append(one_way + back)
    pairs = Counter(frozenset(pair) for pair in counts.elements())
    assert sizes and sizes == [count for _, count in pairs.most_common(10)]
