"""The language that `train` finds, and the tokenizer that follows from it."""

import random
from importlib import import_module
from pathlib import Path

import pytest
import spacy
from spacy.util import load_config

from spacy_uq.files.labelled.dataset import Dataset, LabelledFile
from spacy_uq.files.rows import Row
from spacy_uq.training import model_choice
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.language import choose_language

from ..commands.shell import run, saved_rows
from ..support import NER, ROOT, ROWS


def dataset(texts):
    return Dataset("rows", "textcat", [Row("row", text, ["a"]) for text in texts], ["a"])


def sentences_in(lang):
    return import_module(f"spacy.lang.{lang}.examples").sentences


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("where is my parcel, it was due on Monday", "en"),
        ("printer jam tray error", "en"),
        ("hotel taxi pizza menu video radio", "en"),
        ("XK-4471 zzqx 0x1f 99812", "en"),
        ("wo ist mein Paket, es sollte am Montag da sein", "de"),
        ("necesito saber donde esta mi paquete", "es"),
        ("где моя посылка", "ru"),
        ("Habari za asubuhi, kifurushi changu kiko wapi? Kilipaswa kufika Jumatatu.", "xx"),
    ],
)
def test_the_language_of_a_short_text(text, lang):
    assert choose_language(dataset([text]), None) == lang


def test_english_keywords_stay_english():
    for start in range(0, len(ROWS), 20):
        texts = [" ".join(row["text"].split()[-2:]) for row in ROWS[start : start + 20]]
        assert choose_language(dataset(texts), None) == "en"


@pytest.mark.parametrize(("written", "saved"), [("nb", "nb"), ("vi", "xx"), ("ja", "zh")])
def test_the_language_has_a_tokenizer_that_needs_no_other_package(written, saved):
    texts = {"nb": sentences_in("nb"), "vi": ["Bưu kiện của tôi đang ở đâu vậy?"]}
    texts["ja"] = ["月曜日に届くはずだった荷物はどこにありますか", "注文を取り消したいのですが"]
    assert choose_language(dataset(texts[written]), None) == saved


@pytest.mark.parametrize(("named", "multilingual"), [(None, True), ("en", False)])
def test_the_language_picks_the_encoder(named, multilingual, monkeypatch):
    monkeypatch.setattr(model_choice.Checkpoint, "load", lambda name: None)
    data = TrainingData.only_to_train_on(dataset(sentences_in("es")))
    recipe = model_choice.choose_recipe(data, ModelOptions(lang=named))
    rival = model_choice.pretrained_rival(data, recipe)
    assert ("multilingual" in rival.encoder_name) is multilingual
    assert rival.config["nlp"]["lang"] == (named or "es")


def test_spanish_is_saved_as_spanish():
    things = [
        "paquete",
        "pedido",
        "factura",
        "recibo",
        "envío",
        "cuenta",
        "tarjeta",
        "contrato",
        "reembolso",
        "correo",
    ]
    asks = {"buscar": "No sé dónde está mi", "anular": "Quiero cancelar cuanto antes el"}
    rows = [
        {"text": f"{ask} {thing} {when}", "label": label}
        for label, ask in asks.items()
        for thing in things
        for when in ("de ayer", "de la semana pasada")
    ]
    done = run("train", saved_rows(rows), "-o", "model", "--encoder", "none")
    assert "Using --lang es" in done.stderr and spacy.load("model").lang == "es"


def chinese_conll():
    rng, lines = random.Random(0), []
    for _ in range(150):
        name, place = rng.choice(["王明", "李华", "张伟"]), rng.choice(["北京", "上海", "广州"])
        before, after = ("".join(rng.sample("今天我们说他她很想要的了", 4)) for _ in range(2))
        for word, label in ((before, ""), (name, "PER"), ("去", ""), (place, "LOC"), (after, "")):
            lines += [f"{c}\t{'BI'[i]}-{label}" if label else f"{c}\tO" for i, c in enumerate(word)]
        lines.append("")
    Path("zh.conll").write_text("\n".join(lines), "utf-8")
    return "zh.conll"


def test_chinese_is_learnt_and_scored_as_it_is_written():
    config = load_config(ROOT / "configs/ner.cfg")
    config["components"]["uanet_ner"]["model"] = NER.config()["model"]
    config["training"]["optimizer"]["learn_rate"] = 0.03
    config.to_disk("small.cfg")
    arguments = ("train", chinese_conll(), "-o", "model", "--config", "small.cfg", "--steps", 40)
    assert "script that has no spaces" in run(*arguments, "--lang", "en", status=1).stderr
    assert "Using --lang zh" in run(*arguments).stderr
    ents = spacy.load("model")("我们今天王明去上海很想要的").ents
    assert [(ent.text, ent.label_) for ent in ents] == [("王明", "PER"), ("上海", "LOC")]


def test_tokens_of_an_unspaced_script_keep_their_entities():
    tags = zip(
        ["我", "在", "New", "York", "看", "北京"],
        ["O", "O", "B-LOC", "I-LOC", "O", "B-LOC"],
        strict=True,
    )
    Path("t.conll").write_text("".join(f"{word}\t{tag}\n" for word, tag in tags), "utf-8")
    (row,) = LabelledFile("t.conll", {}).rows
    assert row.text == "我在New York看北京"
    assert [row.text[start:end] for start, end, _ in row.entities] == ["New York", "北京"]
