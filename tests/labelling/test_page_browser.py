"""The labelling page in Chromium: each task, from an empty folder to a pipeline."""

import csv
from pathlib import Path

import pytest
import spacy
from selenium.webdriver import ActionChains, Keys

from ..commands.conftest import browser  # noqa: F401
from ..commands.shell import saved_rows
from ..support import ROWS
from ..tiny_models import save_tiny
from ..training.test_unlabelled import TOPICS, bare, listed, made_up
from .sitting import labelling, saved, until

MARKUP = "<img src=x onerror=\"document.title='ran'\"></script><b id=ours>"
INBOX = made_up(240, 1)
TRUTH = {row["text"]: row["label"] for row in INBOX}


class Page:
    def __init__(self, chrome, client):
        self.chrome = chrome
        chrome.get("about:blank")
        chrome.get_log("browser")
        chrome.get(client.url)
        self.wait()

    def wait(self):
        until(lambda: self.chrome.execute_script("return document.body.ariaBusy") == "false")

    def __getitem__(self, name):
        return self.chrome.find_element("id", name)

    @property
    def text(self):
        return self["text"].get_property("textContent")

    def all(self, selector):
        return self.chrome.find_elements("css selector", selector)

    def press(self, *keys):
        for key in keys:
            self.chrome.switch_to.active_element.send_keys(key)
            self.wait()

    def reload(self):
        self.chrome.refresh()
        self.wait()

    def finish(self):
        self.press("f", Keys.ENTER)
        until(lambda: self["report"].is_displayed() or self["problem"].text)
        assert not self["problem"].text
        assert self.chrome.title != "ran" and not self.all("img, #ours")
        return spacy.load("work/model")


@pytest.fixture
def chrome(browser):  # noqa: F811
    yield browser
    browser.get("about:blank")


def test_one_label_a_text_from_nothing(chrome):
    inbox = saved_rows([{"id": i} | row for i, row in enumerate(bare(INBOX))], "inbox.jsonl")
    with labelling(inbox, encoder="none", precision=0.7) as client:
        page = Page(chrome, client)
        first = page.text
        page.press(Keys.ENTER)
        assert page["kind"].text == "Random" and page.text == first and not saved()
        page.press("/", MARKUP + Keys.ENTER)
        assert saved()[0]["label"] == MARKUP and page.all("#choices button")[0].text.endswith(
            MARKUP
        )
        page.reload()
        page.press("u")
        assert page.text == first and not saved()

        for name in TOPICS:
            client.ask("labels/add", {"name": name})
        client.ask("labels/remove", {"name": MARKUP})
        page.reload()
        page.press(str(list(TOPICS).index(TRUTH[first]) + 1), "s")
        assert [row["label"] for row in saved()] == [TRUTH[first], None]
        client.label(60, lambda text: [TRUTH[text]])
        page.press("1")  # Another tab has answered the text that this one shows.
        client.settled()
        while client.ask("next")["card"]["is_random"]:
            client.label(1, lambda text: [TRUTH[text]])
        page.reload()
        picked, count = page.text, len(saved())
        (preselected,) = page.all("#choices [aria-pressed=true] bdi")
        suggestion = preselected.text
        page.press(Keys.ENTER)
        assert saved()[count]["label"] == suggestion and saved()[count]["drawn"] == "picked"

        wrong = next(name for name in TOPICS if name not in (suggestion, TRUTH[picked]))
        page.press("u", "/", wrong[-3:] + Keys.ENTER, "l")
        until(lambda: "come first" in page["listed"].text)
        assert picked in page.all("#rows li")[0].text and page.all("#rows .doubt")
        page.press("/", picked)
        until(lambda: page["listed"].text.startswith("1 text"))
        page.press(Keys.TAB, Keys.ENTER, "/", TRUTH[picked] + Keys.ENTER)
        assert saved()[count]["label"] == TRUTH[picked] and page["given-view"].is_displayed()
        page.all("[aria-label='Rename topic_a']")[0].click()
        page.press("topic_b")
        assert page["rename-button"].text == "Merge"
        page.press(Keys.ENTER)
        assert "topic_a" not in {row["label"] for row in saved()}

        phone = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        chrome.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        for key in ("l", "l"):
            page.press(key)
            assert chrome.execute_script("return document.documentElement.scrollWidth") <= 340
        chrome.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

        shown = client.settled()["figures"]["answered"]
        nlp = page.finish()
        summary = nlp.pipeline[0][1].calibration.current().summary
        assert summary["answered"] == shown > 0.3 and summary["precision"] == 0.7
        assert f"answers {shown:.1%}" in page["verdict"].text
        assert [x for x in chrome.get_log("browser") if "409" not in x["message"]] == []
        assert client.send("GET", f"/report?token={client.token}")[0] == 200
        page.press(Keys.ESCAPE)
    answers = Path("work/answers.jsonl").read_text().splitlines()
    assert len(answers) == len(INBOX) and '"id": 0' in answers[0]
    until(lambda: "connection is lost" in page["offline"].text)
    last = page.text
    page.press("1")
    assert page.text == last and "not saved" in page["said"].text


def test_several_labels_a_text_from_names(chrome):
    pairs = list(zip(INBOX[:120], made_up(121, 2)[1:], strict=True))
    truth = {f"{a['text']} {b['text']} {MARKUP}": [a["label"], b["label"]] for a, b in pairs}
    with Path("inbox.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([["text"], *([text] for text in truth)])
    options = {"task": "textcat_multilabel", "labels": listed(TOPICS), "encoder": "none"}
    with labelling("inbox.csv", **options) as client:
        page = Page(chrome, client)
        first = page.text
        assert first.endswith(MARKUP)
        page.press(Keys.ENTER)
        assert not saved() and not page.all("#choices [aria-pressed=true]")
        page.press("1", "1", *(str(list(TOPICS).index(x) + 1) for x in truth[first]), Keys.ENTER)
        page.press("0")
        assert [row["labels"] for row in saved()] == [sorted(truth[first]), []]
        page.press("u")
        client.label(40, truth.get)
        page.press("l")
        nlp = page.finish()
    unseen = sorted(truth.keys() - {row["text"] for row in saved()})
    best = [sorted(doc.cats, key=doc.cats.get)[-1] for doc in nlp.pipe(unseen)]
    assert sum(x in truth[text] for x, text in zip(best, unseen, strict=True)) > 0.7 * len(unseen)
    rows = list(csv.DictReader(Path("work/answers.csv").read_text("utf-8-sig").splitlines()))
    assert sum(bool(row["given"]) for row in rows) == 41


def test_entities_snap_to_words(chrome):
    start = "🙂 Anna Berg flew to Leeds. "
    truth = {
        start + row["text"]: [[2, 11, "PERSON"], [20, 25, "PLACE"]]
        for row in ROWS[:60]
        if len(row["text"]) < 100
    }
    words = ["Anna", "Berg", "Leeds", *{x for text in truth for x in text.split() if x.isalpha()}]
    encoder = save_tiny("encoder", "BertModel", words=words, initializer_range=0.05)
    inbox = saved_rows([{"text": text} for text in truth])
    with labelling(inbox, task="ner", encoder=encoder) as client:
        page = Page(chrome, client)
        anna, berg = (x for x in page.all("#text span")[:6] if x.text in ("Anna", "Berg"))
        ActionChains(chrome, 0).drag_and_drop(berg, anna).perform()
        page.press("PERSON" + Keys.ENTER)
        page.press(Keys.RIGHT * 2, Keys.SHIFT + Keys.RIGHT, "1")
        assert [x.text for x in page.all("#marked bdi")] == ["Anna Berg: PERSON", "flew to: PERSON"]
        page.press(Keys.DELETE, Keys.RIGHT, "/", "PLACE" + Keys.ENTER, Keys.ENTER)
        assert [(x["start"], x["end"], x["label"], x["text"]) for x in saved()[0]["spans"]] == [
            (2, 11, "PERSON", "Anna Berg"),
            (20, 25, "PLACE", "Leeds"),
        ]
        page.press("s")
        client.label(21, truth.get)
        nlp = page.finish()
        assert chrome.get_log("browser") == []
    found = [(ent.text, ent.label_) for ent in nlp(f"{start}Where is it?").ents]
    assert found[:2] == [("Anna Berg", "PERSON"), ("Leeds", "PLACE")]
