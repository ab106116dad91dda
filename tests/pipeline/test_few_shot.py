"""The classifiers on `FewShotClassifier`, and the recogniser on `PretrainedEmbed`."""

import copy
import pickle
import shutil

import numpy as np
import pytest
import spacy
from spacy.training import Example

from spacy_uq import calibrate
from spacy_uq.models.few_shot.inputs import readable
from spacy_uq.models.task import network_of

from ..support import (
    HELD_OUT,
    NER,
    SEQUENCE_MODEL,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    examples_for,
    train,
)
from ..tiny_models import save_tiny

AWKWARD = ["", " ", "a", "日本 " * 40, *TEXTS[:4]]


def few_shot(factory="uq_textcat", name=None, **settings):
    nlp = spacy.blank("en")
    model = {"@architectures": "spacy-uq.FewShotClassifier.v2", "name": name and str(name)}
    nlp.add_pipe(factory, config={"model": model | settings})
    return nlp


def fitted(nlp, rows):
    nlp.initialize(lambda: examples_for(nlp, rows))
    return nlp


def accuracy(nlp):
    docs = nlp.pipe(row["text"] for row in HELD_OUT)
    return np.mean(
        [d.cats[r["label"]] == max(d.cats.values()) for d, r in zip(docs, HELD_OUT, strict=True)]
    )


def assert_stands_alone(nlp, encoder, folder):
    """The same answers in any batch, and in a copy, once the encoder's folder has gone."""
    expected = [nlp(text) for text in AWKWARD]
    nlp.to_disk(folder)
    shutil.rmtree(encoder)
    for other in (spacy.load(folder), pickle.loads(pickle.dumps(nlp))):
        assert_same(list(other.pipe(AWKWARD[::-1]))[::-1], expected)


@pytest.mark.parametrize("factory", ["uq_textcat", "uq_textcat_multilabel"])
def test_the_encoder_is_saved_with_a_calibrated_classifier(factory, tmp_path):
    encoder = save_tiny(tmp_path / "encoder", "BertModel")
    nlp = fitted(few_shot(factory, encoder), TRAIN[:100])
    calibrate(nlp, examples_for(nlp, HELD_OUT[:40]), coverage=0.9, max_novelty=0.9)
    assert_stands_alone(nlp, encoder, tmp_path / "model")
    record = nlp(TEXTS[0])._.uq[factory]
    assert record["calibrated"] and min(record["aleatoric"], record["epistemic"]) > 0
    assert record["aleatoric"] + record["epistemic"] == pytest.approx(record["entropy"], abs=1e-5)
    with pytest.warns(UserWarning, match="window was 128 and is 16"):
        spacy.load(tmp_path / "model", config={f"components.{factory}.model.window": 16})("a")


def test_the_encoder_is_saved_with_a_recogniser_that_learns_from_it(tmp_path):
    encoder = save_tiny(tmp_path / "encoder", "BertModel")
    embed = {"@architectures": "spacy-uq.PretrainedEmbed.v1", "name": str(encoder), "width": 8}
    nlp = blank(NER, tok2vec=embed | {"words": SEQUENCE_MODEL["tok2vec"]})
    examples = examples_for(nlp, TRAIN[:48])
    train(nlp, examples, epochs=0)
    (layer,) = (n for n in nlp.get_pipe("uanet_ner").model.walk() if n.name == "pretrained_embed")
    frozen, projection = layer.shims[0].to_bytes(), layer.layers[0].to_bytes()
    train(nlp, examples, epochs=2, initialize=False)
    assert layer.shims[0].to_bytes() == frozen and layer.layers[0].to_bytes() != projection
    assert_stands_alone(nlp, encoder, tmp_path / "model")


def test_a_left_out_answer_is_that_of_a_fit_without_any_copy_of_the_text():
    nlp, rows = few_shot(label_names=False), TRAIN[:60]
    examples = examples_for(nlp, [*rows, rows[0] | {"text": rows[0]["text"].upper()}])
    nlp.initialize(lambda: examples)
    pipe = nlp.get_pipe("uq_textcat")
    left_out = pipe.fit_closed_form(examples).left_out
    told = left_out.samples([examples[0].text, examples[-1].text], 0).exact
    alone, has_copy = left_out.samples_among_copies(len(examples), 0)
    assert told[0] == pytest.approx(told[1])
    assert pipe.trained_on([examples[0].text, TEXTS[0]]).tolist() == [True, False]

    # Forget the rows, keep the settings, and learn all but that text.
    process = network_of(pipe.model).module.process
    for parameter, shape in (
        (process.anchors, (0, process.anchors.shape[1])),
        (process.weights, (0, 7)),
        (process.explained, (0, 0)),
    ):
        parameter.data = parameter.new_zeros(shape)
    pipe.model.attrs["observed"] = b""
    nlp.update(examples[1:-1])
    assert list(nlp(examples[0].text).cats.values()) == pytest.approx(told[0], abs=1e-3)
    nlp.update(examples[:1])  # so now it lacks only the copy
    assert has_copy.nonzero()[0].tolist() == [0, 60]
    assert list(nlp(examples[0].text).cats.values()) == pytest.approx(alone.exact[-1], abs=1e-3)


@pytest.mark.parametrize("max_anchors", [3000, 150])
def test_updates_teach_it_once_each_and_withdraw_the_calibration(max_anchors):
    nlp = fitted(few_shot(max_anchors=max_anchors), TRAIN[:40])
    calibrate(nlp, examples_for(nlp, HELD_OUT))
    before, examples = accuracy(nlp), examples_for(nlp, TRAIN)
    nlp.update(examples)
    with pytest.warns(UserWarning, match="withdrawn"):
        assert accuracy(nlp) > before + 0.1
    once = copy.deepcopy(nlp.get_pipe("uq_textcat").model.to_bytes())
    nlp.update(examples)
    assert nlp.get_pipe("uq_textcat").model.to_bytes() == once
    anchors = network_of(nlp.get_pipe("uq_textcat").model).module.process.anchors
    assert min(len(TRAIN), max_anchors) <= len(anchors) <= max_anchors


def test_label_names_help_if_they_mean_something_and_else_do_nothing():
    def trained_with(names, **settings):
        nlp, texts = few_shot(**settings), ["refund please", "a refund", "late parcel", "my parcel"]
        examples = [
            Example.from_dict(nlp.make_doc(text), {"cats": {names[i // 2]: 1.0}})
            for i, text in enumerate(texts)
        ]
        nlp.initialize(lambda: examples)
        return nlp("money back").cats[names[0]]

    assert trained_with(["refundMoney", "parcel_delivery"]) > 0.1 + trained_with(["0", "1"])
    assert trained_with(["0", "1"]) == trained_with(["0", "1"], label_names=False)
    swapped = ["parcel", "refund"]  # names that mislead are tried, and dropped
    assert trained_with(swapped) == trained_with(swapped, label_names=False)
    names = ["cardArrival", "iot_hue-lightUp", "HTTPError", "Rückgabe", "退款", "B", "1.0"]
    expected = ["card arrival", "iot hue light up", "http error", "rückgabe", "退款", "", ""]
    assert list(map(readable, names)) == expected


def test_it_can_start_with_labels_alone():
    nlp = few_shot()
    examples = examples_for(nlp, TRAIN)
    for label in examples[0].reference.cats:
        nlp.get_pipe("uq_textcat").add_label(label)
    nlp.initialize()
    assert max(nlp("a").cats.values()) < 0.5
    nlp.update(examples)
    assert accuracy(nlp) > 0.5
