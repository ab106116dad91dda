"""What every component does with any training data."""

import pytest
import spacy
import torch
from spacy.training import Example
from thinc.api import SGD, Adam, RAdam

from spacy_uq.models.task import network_of

from ..support import (
    CNN,
    FACTORIES,
    HELD_OUT,
    LISTENER,
    MULTILABEL,
    NER,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    Case,
    assert_same,
    blank,
    every_case,
    every_factory,
    examples_for,
    train,
    trained,
    twin,
    weights,
)


def unannotated(nlp, text):
    return Example(nlp.make_doc(text), nlp.make_doc(text))


def with_listener(case):
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": CNN})
    nlp.add_pipe(case.factory, config=case.config(tok2vec=LISTENER))
    return nlp


@every_case
def test_unannotated_examples_change_nothing(case):
    nlp = twin(trained(case))
    nlp.update(examples_for(nlp, HELD_OUT[:4]))  # momentum must not move anything either
    before = weights(nlp.get_pipe(case.factory))
    assert nlp.update([unannotated(nlp, text) for text in TEXTS[:4]])[case.factory] == 0
    assert weights(nlp.get_pipe(case.factory)) == before


@every_case
def test_unannotated_examples_among_others_get_no_gradient(case):
    nlp = spacy.blank("en")
    nlp.add_pipe("tok2vec", config={"model": CNN})
    # Hiding boundaries would let one Doc be context for the next.
    apart = {} if case.classifies else {"boundary_dropout": 0.0}
    pipe = nlp.add_pipe(case.factory, config=case.config(tok2vec=LISTENER, **apart))
    examples = examples_for(nlp, TRAIN[:40])
    nlp.initialize(lambda: examples)
    batch = [examples[0], unannotated(nlp, TEXTS[0]), examples[1]]
    docs, gradients = [example.predicted for example in batch], []
    listener = pipe.model.get_ref("tok2vec")
    listener.receive(
        listener.get_batch_id(docs), nlp.get_pipe("tok2vec").predict(docs), gradients.extend
    )
    pipe.update(batch)
    assert [bool(gradient.any()) for gradient in gradients] == [True, False, True]


def test_a_missing_label_is_not_a_negative():
    nlp = twin(trained(MULTILABEL))
    pipe = nlp.get_pipe(MULTILABEL.factory)
    pipe.update([Example.from_dict(nlp.make_doc(TEXTS[0]), {"cats": {"refund": 1, "billing": 0}})])
    gradient = network_of(pipe.model).module.head.decode_text.bias.grad
    assert {pipe.labels[i] for i in gradient.nonzero()} == {"refund", "billing"}


@every_factory
def test_a_shared_encoder_learns_and_can_be_replaced(case, tmp_path):
    nlp = train(with_listener(case), epochs=0)
    before = weights(nlp.get_pipe("tok2vec"))
    train(nlp, examples_for(nlp, TRAIN[:48]), epochs=1, initialize=False)
    assert weights(nlp.get_pipe("tok2vec")) != before
    expected = list(nlp.pipe(["", *TEXTS]))
    nlp.replace_listeners("tok2vec", case.factory, ["model.tok2vec"])
    nlp.to_disk(tmp_path)
    sourced = spacy.blank("en")
    sourced.add_pipe(case.factory, source=spacy.load(tmp_path))
    assert_same(sourced.pipe(["", *TEXTS]), expected)


@every_factory
def test_a_frozen_encoder_stands_still(case):
    nlp = train(with_listener(case), epochs=0)
    encoder, own = weights(nlp.get_pipe("tok2vec")), weights(nlp.get_pipe(case.factory))
    train(
        nlp,
        examples_for(nlp, TRAIN[:24]),
        1,
        initialize=False,
        exclude=["tok2vec"],
        annotates=["tok2vec"],
    )
    assert weights(nlp.get_pipe("tok2vec")) == encoder
    assert weights(nlp.get_pipe(case.factory)) != own


def test_the_last_listener_passes_on_the_gradient_of_others():
    nlp = with_listener(NER)
    nlp.add_pipe("uq_textcat", config=TEXTCAT.config(tok2vec=LISTENER))
    train(nlp, epochs=0)
    examples = examples_for(nlp, TRAIN[:8])
    for example in examples:
        example.reference.cats = {}
    before = weights(nlp.get_pipe("tok2vec"))
    nlp.update(examples, sgd=False)
    nlp.get_pipe("tok2vec").finish_update(SGD(0.1, L2=0.0))
    assert weights(nlp.get_pipe("tok2vec")) != before


@every_factory
def test_any_tok2vec_layer_learns(case):
    nlp = train(blank(case, tok2vec=CNN), epochs=0)
    layer = nlp.get_pipe(case.factory).model.get_ref("tok2vec")
    before = layer.to_bytes()
    nlp.update(examples_for(nlp, [{"text": "", "label": "other", "spans": []}, *TRAIN[:4]]))
    assert layer.to_bytes() != before


@every_factory
def test_the_default_config_trains(case):
    nlp = spacy.blank("en")
    nlp.add_pipe(case.factory)
    examples = examples_for(nlp, TRAIN[:12])
    optimizer = nlp.initialize(lambda: examples)
    losses = [nlp.update(examples, sgd=optimizer)[case.factory] for _ in range(12)]
    assert losses[-1] < 0.9 * losses[0]


@every_factory
def test_labels_can_be_given(case):
    added, passed = blank(case), blank(case)
    assert [added.get_pipe(case.factory).add_label(label) for label in "BAB"] == [1, 1, 0]
    added.initialize()
    passed.config["initialize"]["components"] = {case.factory: {"labels": ["B", "A"]}}
    passed.initialize()
    for nlp in (added, passed):
        assert nlp.get_pipe(case.factory).label_data == ("B", "A")
        assert nlp("some text")._.uncertainty > 0
    with pytest.raises(ValueError, match="found no labels"):
        blank(case).initialize()


@every_factory
def test_a_new_label_is_refused_in_training_and_named_in_evaluation(case):
    nlp = twin(trained(case))
    annotation = {"cats": {"NEW": 1}, "entities": ["U-NEW"], "tags": ["NEW"]}
    examples = [Example.from_dict(nlp.make_doc("word"), annotation)]
    with pytest.raises(ValueError, match="without the label 'NEW'.*Train a new"):
        nlp.get_pipe(case.factory).add_label("NEW")
    with pytest.raises(ValueError, match="without the label 'NEW'"):
        nlp.update(examples)
    with pytest.warns(UserWarning, match=r"never saw the labels \['NEW'\]"):
        nlp.evaluate(examples)


@pytest.mark.parametrize(
    ("cats", "message"),
    [
        ({"A": 1, "B": 1}, r"example 1 \('text'\) has \['A', 'B'\]. Use uq_textcat_multilabel"),
        ({"A": 1}, "has only 'A'. Add its opposite"),
        ({"A": 0.3, "B": 0}, "gives 'A' the value 0.3"),
    ],
)
def test_wrong_kind_of_labels(cats, message):
    nlp = blank(TEXTCAT)
    with pytest.raises(ValueError, match=message):
        nlp.initialize(lambda: [Example.from_dict(nlp.make_doc("text"), {"cats": cats})])


@pytest.mark.parametrize("case", [TEXTCAT, TAGGER], ids=str)
@pytest.mark.parametrize("make_optimizer", [Adam, RAdam])
def test_averages_are_used_and_put_back(case, make_optimizer):
    nlp = twin(trained(case))
    optimizer = make_optimizer(0.02, use_averages=True)
    for start in range(0, 80, 8):
        nlp.update(examples_for(nlp, TRAIN[start : start + 8]), sgd=optimizer)
    latest = nlp(TEXTS[0])._.uncertainty
    with nlp.use_params(optimizer.averages):
        assert nlp(TEXTS[0])._.uncertainty != latest
        assert_same(nlp.pipe(TEXTS), twin(nlp).pipe(TEXTS))
    assert nlp(TEXTS[0])._.uncertainty == latest


@every_factory
def test_a_nan_loss_stops_training(case):
    nlp = twin(trained(case))
    for parameter in network_of(nlp.get_pipe(case.factory).model).module.parameters():
        parameter.data.fill_(torch.nan)
    with pytest.raises(ValueError, match="loss became nan"):
        nlp.update(examples_for(nlp, TRAIN[:4]))


@pytest.mark.parametrize("case", [*FACTORIES, Case("uq_textcat", "aleatoric")], ids=str)
def test_mixed_precision_learns_as_full_precision_does(case):
    def losses(mixed_precision):
        nlp = blank(case, mixed_precision=mixed_precision)
        examples = examples_for(nlp, TRAIN[:8])
        optimizer = train(nlp, examples, epochs=0).create_optimizer()
        return [nlp.update(examples, sgd=optimizer)[case.factory] for _ in range(4)]

    mixed, full = losses(True), losses(False)
    assert mixed != full
    assert mixed == pytest.approx(full, rel=0.1)
