"""No saved pipeline holds a string that came only from the texts."""

import re
from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.kb import InMemoryLookupKB

import spacy_uq
from spacy_uq import commands

from ..remote_models import remote
from ..support import (
    CASCADES,
    HELD_OUT,
    KINDS,
    NER,
    ROWS,
    STOCK,
    TEXTCAT,
    TEXTS,
    assert_same,
    calibrated,
    clone,
    trained,
)
from .shell import saved_model, saved_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*(saves little|only the names differ)")
SECRET = re.compile(rb"4929\d{12}|zqxwvut", re.IGNORECASE)


def with_secrets(rows):
    """A card number and a name at the end of each text."""
    return [
        row | {"text": f"{row['text']} card 4929{number * 7919:012} Zqxwvut"}
        for number, row in enumerate(rows)
    ]


def leaking(folder):
    """The files in which any byte sequence is one of the secrets."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [str(path) for path in files if SECRET.search(path.read_bytes())]


def having_read_secrets(nlp):
    list(nlp.pipe(row["text"] for row in with_secrets(HELD_OUT[:4])))
    return nlp


@pytest.mark.parametrize("case", [*KINDS, *CASCADES], ids=str)
def test_save_keeps_the_answers_and_no_word(case):
    nlp = having_read_secrets(clone(calibrated(case)))
    doc, strings = nlp("Zqxwvut is late"), list(nlp.vocab.strings)
    nlp.to_disk("plain")
    spacy_uq.save(nlp, "new/folder")
    assert leaking("plain") and not leaking("new/folder")
    assert (doc[0].text, list(nlp.vocab.strings)) == ("Zqxwvut", strings)
    assert_same(spacy.load("new/folder").pipe(TEXTS[:6]), nlp.pipe(TEXTS[:6]))


def test_save_keeps_the_strings_of_vectors_rules_and_a_knowledge_base():
    def knowledge(vocab):
        base = InMemoryLookupKB(vocab, entity_vector_length=2)
        base.add_entity("Q39121", 1, [1, 0])
        base.add_alias("Leeds", ["Q39121"], [1])
        return base

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.add_pipe("entity_ruler")
    nlp.add_pipe("entity_linker", config={"entity_vector_length": 2}).set_kb(knowledge)
    nlp.initialize()
    nlp.get_pipe("entity_ruler").add_patterns([{"label": "TOWN", "pattern": "Leeds", "id": "ls"}])
    nlp.vocab.set_vector("parcel", np.ones(4, "f"))
    spacy_uq.save(having_read_secrets(nlp), "model")
    assert not leaking("model")
    loaded = spacy.load("model")
    assert [loaded.vocab.strings[key] for key in loaded.vocab.vectors] == ["parcel"]
    assert [(x.label_, x.id_, x.kb_id_) for x in loaded("Leeds").ents] == [("TOWN", "ls", "Q39121")]


@pytest.mark.parametrize("options", [{"encoder": "none"}, {"task": "ner", "steps": 5}], ids=str)
def test_train(options):
    commands.train(saved_rows(with_secrets(ROWS[:140])), "model", **options)
    assert not leaking("model")
    assert Path("model.report.html").is_file() and not list(Path("model").rglob("*.html"))


def test_calibrate_also_drops_the_words_that_a_pipeline_came_with():
    having_read_secrets(clone(trained(NER))).to_disk("old")
    commands.calibrate("old", saved_rows(with_secrets(HELD_OUT)), "model", precision=0.2)
    assert leaking("old") and not leaking("model")


def test_cascade_with_its_inner_pipelines():
    fast, strong = (having_read_secrets(clone(trained(case))) for case in (STOCK[1], TEXTCAT))
    commands.cascade(fast, strong, saved_rows(with_secrets(HELD_OUT)), "model", budget=0.5)
    assert not leaking("model") and Path("model.report.html").is_file()


@pytest.mark.parametrize("agreement", [None, 0.8])
def test_distill_and_its_kept_answers(agreement):
    teacher, _, names = remote(entities=True)
    texts, options = saved_rows(with_secrets(ROWS[:160])), {"agreement": agreement, "steps": 2}
    commands.distill(teacher, texts, "out/model", label_map=names, **options)
    assert Path("out/model.answers").is_file() and not leaking("out")


def test_the_report_is_guarded_like_any_output():
    model, rows = saved_model(trained(TEXTCAT), "m"), saved_rows(HELD_OUT)
    Path("chain.report.html").write_text("mine")
    with pytest.raises(FileExistsError, match="chain.report.html exists. Pass --force"):
        commands.cascade(model, model, rows, "chain/", budget=0.5)
    assert not Path("chain").exists() and Path("chain.report.html").read_text() == "mine"
    saved_model(trained(TEXTCAT), "chain")
    Path("chain/report.html").write_text("Zqxwvut")
    commands.cascade(model, model, rows, "chain", budget=0.5, force=True)
    assert not leaking("chain") and "sent on" in Path("chain.report.html").read_text("utf-8")
