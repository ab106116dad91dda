"""`train` on entities or tags from few labels, with an encoder of random weights."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import spacy
import torch
from sklearn.linear_model import Ridge
from spacy.cli.train import train as spacy_train
from spacy.training import Example
from spacy.util import load_config

import spacy_uq
from spacy_uq import commands
from spacy_uq.models.few_shot_tagger import fitting
from spacy_uq.models.few_shot_tagger.architecture import doc_vectors, head_of
from spacy_uq.models.few_shot_tagger.folds import among_relatives, as_new_texts, runs_of
from spacy_uq.models.few_shot_tagger.reading import read
from spacy_uq.models.nn import few_shot_tagger
from spacy_uq.models.pretrained import hub
from spacy_uq.training.recipes import few_shot_tagger as recipe
from spacy_uq.training.recipes import network

from ..commands.shell import run, saved_rows
from ..support import HELD_OUT, ROOT, ROWS, TEXTS, TRAIN, examples_for, tag_of
from ..tiny_models import save_tiny


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    words = sorted({word for row in ROWS for word in row["text"].split() if word.isalpha()})
    folder = tmp_path_factory.mktemp("encoder")
    return str(save_tiny(folder, "BertModel", words=words, hidden_size=48, initializer_range=0.05))


@pytest.fixture(autouse=True)
def _as_the_default(encoder, monkeypatch):
    monkeypatch.setattr(recipe.FewShotTaggerRecipe, "english_encoder", encoder)


def entities(rows, name="rows.jsonl"):
    return saved_rows([{k: v for k, v in row.items() if k != "label"} for row in rows], name)


def fitted(encoder, rows, **options):
    nlp = spacy.blank("en")
    model = {"@architectures": "spacy-uq.FewShotTagger.v1", "name": encoder}
    pipe, examples = nlp.add_pipe("uanet_ner", config={"model": model}), examples_for(nlp, rows)
    nlp.initialize(lambda: examples)
    return nlp, pipe, pipe.fit_closed_form(examples, **options)


def test_every_row_trains_and_the_promises_hold_on_fresh_rows():
    done = run("train", entities(TRAIN), "-o", "model", "--precision", 0.8, "--recall", 0.7)
    assert "Chose the pretrained encoder" in done.stderr and "steps" not in done.stderr
    nlp = spacy.load("model")
    assert nlp.get_pipe("uanet_ner").trained_on([row["text"] for row in TRAIN]).all()
    (fresh,) = commands.evaluate(nlp, entities(HELD_OUT, "fresh.jsonl"), strict=True).values()
    assert fresh["promises"]["precision"]["answered"] > 0.5
    assert fresh["promises"]["recall"]["verdict"] in ("kept", "within noise")
    found = [ent._.uq["uanet_ner"] for doc in nlp.pipe(TEXTS) for ent in doc.ents]
    assert found and all(record["entropy"] > 0 for record in found)
    assert "Learning curve" in Path("model.report.html").read_text("utf-8")


def made_up(count, seed):
    """Rows of nonsense words, in which only a row's own copies can tell which word is marked."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        words, at = ["".join(rng.choices("abcdefghij", k=2)) for _ in range(4)], rng.randrange(4)
        span = {"start": 3 * at, "end": 3 * at + 2, "label": "X"}
        rows.append({"text": " ".join(words), "spans": [span]})
    return rows


def test_entities_that_cannot_be_learnt_get_no_promise_however_often_they_are_copied():
    rows = made_up(55, 0)
    (figures,) = commands.train(entities(rows * 4), "model", precision=0.7).values()
    assert not figures["promises"]


def test_a_customers_rows_are_left_out_together():
    rows = [
        row | {"text": f"{row['text']} {extra}", "customer": number}
        for extra in ("q r", "s t", "u v", "w x")
        for number, row in enumerate(made_up(40, 1))
    ]
    (apart,) = commands.train(entities(rows), "apart", group_column="none", precision=0.6).values()
    (together,) = commands.train(entities(rows), "together", precision=0.6).values()
    assert "precision" in apart["promises"] and not together["promises"]


def test_a_redactor_is_promised_on_every_row_and_saves_no_word():
    rows = [*TRAIN, {"text": "Ask Zorblat.", "spans": [{"start": 4, "end": 11, "label": "PERSON"}]}]
    (told,) = commands.train(entities(rows), "model", redact=0.8, html_path="r.html").values()
    assert told["promises"]["redact"]["verdict"] in ("kept", "within noise")
    nlp = spacy.load("model")
    (fresh,) = commands.evaluate(nlp, entities(HELD_OUT, "fresh.jsonl")).values()
    assert fresh["promises"]["redact"]["verdict"] in ("kept", "within noise")
    assert fresh["promises"]["redact"]["innocent_hidden"] < 0.2
    pipe = nlp.get_pipe("uanet_ner")
    (scores,) = pipe.predict([doc := nlp.make_doc(TEXTS[0])])
    assert scores.states.shape == (len(doc), 48)  # The word model reads the encoder's middle layer.
    assert any(spacy_uq.redact(doc) != doc.text for doc in nlp.pipe(TEXTS))
    assert not any(b"Zorblat" in p.read_bytes() for p in Path("model").rglob("*") if p.is_file())


def test_tags(encoder):
    nlp = spacy.blank("en")

    def tagged(rows, name):
        docs = [example.reference for example in examples_for(nlp, rows)]
        lists = [{"tokens": [t.text for t in d], "tags": list(map(tag_of, d))} for d in docs]
        return saved_rows(lists, name)

    rows = tagged(TRAIN, "train.jsonl")
    commands.train(rows, "model", task="tagger", encoder=encoder, precision=0.85)
    assert "FewShotTagger" in Path("model/config.cfg").read_text("utf-8")
    (fresh,) = commands.evaluate("model", tagged(HELD_OUT, "fresh.jsonl"), strict=True).values()
    assert fresh["accuracy"] > 0.7


@pytest.mark.parametrize("cause", ["asked", "many words", "no hub"])
def test_when_a_network_is_trained_instead(cause, monkeypatch):
    def few_steps(config, *_):
        config["training"].update(max_steps=1, eval_frequency=1)

    monkeypatch.setattr(network, "fit_length", few_steps)
    if cause == "many words":
        monkeypatch.setattr(recipe, "FEW_WORDS", 100)
    if cause == "no hub":
        monkeypatch.setattr(hub, "_status", lambda name, revision: None)
        monkeypatch.setattr(recipe.FewShotTaggerRecipe, "english_encoder", "not/cached")
    commands.train(entities(ROWS[:40]), "model", encoder="none" if cause == "asked" else None)
    assert "transformer" not in load_config("model/config.cfg")["paths"]


def test_a_fold_is_a_weighted_ridge_regression_on_the_other_docs(encoder):
    is_weak, unmarked = np.arange(60) >= 40, [row | {"spans": []} for row in TRAIN[40:60]]
    _, pipe, fit = fitted(encoder, TRAIN[:40] + unmarked, is_weak=is_weak)
    assert fit.weak_weight < 1
    weights = np.where(is_weak, fit.weak_weight, 1)
    fold, module = fit.folds[3], head_of(pipe.model).module
    docs, rest = fit.data.docs, np.flatnonzero(~fold.unseen)
    x, new = (
        torch.cat(list(module.features(read(pipe.model, [docs[i] for i in some], fit.cache))))
        for some in (rest, np.flatnonzero(fold.predicted))
    )
    tags = np.eye(len(pipe.tags))[np.concatenate([fit.data.targets[i] for i in rest])]
    by_token = weights[rest].repeat([len(docs[i]) for i in rest])
    ridge = Ridge(0.1, fit_intercept=False).fit(x.double().numpy(), tags, by_token)
    np.testing.assert_allclose(new @ fit.readouts[3].weights, ridge.predict(new), atol=2e-3)


def test_folds_keep_relatives_together_or_part_them():
    rng = np.random.default_rng(0)
    groups, units = rng.integers(0, 150, 200), rng.integers(0, 60, 200)
    folds = as_new_texts(runs_of(units), 10, groups)
    assert len(folds) == 10 and (sum(fold.predicted for fold in folds) == 1).all()
    for predicted, unseen in folds:
        assert not np.isin(groups[~unseen], groups[predicted]).any()
        assert not np.isin(units[~unseen], units[predicted]).any()
    groups = np.array([0, 1, 0, 2, 0])
    parted = [np.flatnonzero(fold.unseen).tolist() for fold in among_relatives(groups, groups)]
    assert parted == [[0], [2], [4]]


def test_a_long_doc_is_read_in_steps_with_the_same_answer(encoder, monkeypatch):
    nlp, pipe, _ = fitted(encoder, TRAIN[:60])
    docs = [nlp.make_doc(" ".join(TEXTS)), *map(nlp.make_doc, TEXTS[:3])]
    (whole,) = pipe.predict(docs)
    monkeypatch.setattr(few_shot_tagger, "_TOKENS_A_STEP", 7)
    (in_steps,) = pipe.predict(docs)
    np.testing.assert_allclose(in_steps.probs, whole.probs, atol=1e-4)
    assert whole.draft.epistemic.max() > 0.01


def test_similar_docs_have_similar_vectors(encoder):
    nlp, pipe, _ = fitted(encoder, TRAIN[:40])
    docs = list(map(nlp.make_doc, [TEXTS[0], f"{TEXTS[0]} Thanks", TEXTS[1]]))
    vectors = doc_vectors(pipe.model, docs, np.ones(sum(map(len, docs))))
    itself, alike, other = vectors @ vectors[0]
    assert itself == pytest.approx(1) and alike > other


def test_it_refuses_what_it_would_not_learn(encoder, monkeypatch):
    nlp, pipe, _ = fitted(encoder, TRAIN[:40])
    marked = next(row for row in TRAIN[:40] if row["spans"])
    nlp.update([*examples_for(nlp, TRAIN[:8]), Example(*map(nlp.make_doc, TEXTS[:1] * 2))])
    for row in (HELD_OUT[0] | {"spans": []}, marked | {"spans": []}):
        with pytest.raises(ValueError, match="cannot be updated with others"):
            nlp.update(examples_for(nlp, [row]))
    monkeypatch.setattr(fitting, "MAX_TOKENS", 10)
    with pytest.raises(ValueError, match="at most 10 tokens"):
        pipe.fit_closed_form(examples_for(nlp, TRAIN[:40]))


def test_spacy_train_fits_the_config(encoder):
    commands.convert(entities(TRAIN[:100]), "train.spacy")
    paths = {"train": "train.spacy", "dev": "train.spacy", "transformer": encoder}
    overrides = {f"paths.{key}": value for key, value in paths.items()}
    spacy_train(ROOT / "configs/ner_few_shot.cfg", "out", overrides=overrides)
    assert json.loads(Path("out/model-best/meta.json").read_text())["performance"]["ents_f"] > 0.8
