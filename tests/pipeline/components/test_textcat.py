import warnings

import numpy as np
import pytest
import spacy
from scipy import stats
from spacy.training import Example
from spacy.vectors import Vectors

from spacy_uq.models.task import network_of
from spacy_uq.pipeline.components import textcat

from ...support import (
    CLASSIFIERS,
    MULTILABEL,
    NER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    blank,
    clone,
    examples_for,
    train,
    trained,
)


@pytest.mark.parametrize("case", CLASSIFIERS, ids=str)
def test_the_record_describes_the_cats(case):
    for doc in trained(case).pipe(TEXTS):
        record, probs = doc._.uq[case.factory], np.array(list(doc.cats.values()))
        assert record["label"] == max(doc.cats, key=doc.cats.get)
        assert record["label_set"] is record["novelty"] is None
        if case.factory == "uq_textcat":
            assert probs.sum() == pytest.approx(1, abs=1e-5)
            assert doc._.uncertainty == pytest.approx(stats.entropy(probs), abs=1e-5)
            assert doc._.confidence == probs.max()
        else:
            entropies = stats.bernoulli.entropy(probs)
            assert record["labels"] == [label for label, p in doc.cats.items() if p >= 0.5]
            assert list(record["label_entropy"].values()) == pytest.approx(entropies, abs=1e-5)
            assert doc._.uncertainty == pytest.approx(entropies.sum(), abs=1e-5)
            assert doc._.confidence == pytest.approx(
                stats.bernoulli.pmf(probs >= 0.5, probs).prod(), abs=1e-5
            )


def test_cut_texts_are_counted():
    nlp = blank(TEXTCAT, max_length=10)
    examples = examples_for(nlp, TRAIN[:30])
    cut = sum(len(example) > 10 for example in examples)
    with pytest.warns(UserWarning, match=f"cuts {cut} of 30 training texts"):
        train(nlp, examples, epochs=1)
    with pytest.warns(UserWarning, match=f"cuts {cut} of 30 texts"):
        assert nlp.evaluate(examples)["cats_truncated"] == cut
    assert nlp.get_pipe("uq_textcat").n_truncated == cut
    assert nlp("word " * 10 + "refund").cats == nlp("word " * 10).cats


def test_resumed_training_carries_on_the_schedule():
    nlp = train(blank(TEXTCAT, beta_warmup_epochs=5.0), epochs=2)
    resumed, epochs = clone(nlp), []
    pipe = resumed.get_pipe("uq_textcat")
    network = network_of(pipe.model).module
    network.register_forward_pre_hook(
        lambda _, __, inputs: epochs.append(inputs["epoch"]), with_kwargs=True
    )
    losses = resumed.update(examples_for(nlp, TRAIN[:8]), sgd=resumed.resume_training())
    assert epochs == [2]
    assert pipe.cfg["steps"] == 2 * 14 + 1
    assert losses["uq_textcat_kl"] > 0


@pytest.mark.parametrize(("beta", "collapses"), [(30.0, True), (0.1, False)])
def test_a_collapsed_kl_is_warned_of(beta, collapses, monkeypatch):
    monkeypatch.setattr(textcat, "_KL_REPORT_STEPS", 28)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        nlp = train(blank(TEXTCAT, beta=beta, free_bits=0.0, prior_weight=0.0), epochs=4)
    assert any("KL term has collapsed" in str(warning.message) for warning in caught) == collapses
    assert (nlp.get_pipe("uq_textcat").cfg["kl"] < 0.01) == collapses


def test_a_language_without_spaces():
    nlp = spacy.blank("zh")
    nlp.add_pipe("uq_textcat", config=TEXTCAT.config())
    texts = {
        "退款": ["我要退款", "请把钱退给我", "退款还没到"],
        "物流": ["快递到哪了", "快递太慢", "包裹快递丢了"],
    }
    rows = [(text, label) for label, some in texts.items() for text in some]
    train(
        nlp,
        [Example.from_dict(nlp.make_doc(t), {"cats": {label: 1}}) for t, label in rows],
        epochs=40,
    )
    assert [nlp(text)._.uq["uq_textcat"]["label"] for text in ("怎么退款", "快递呢")] == [
        "退款",
        "物流",
    ]


@pytest.mark.parametrize("case", [MULTILABEL, NER], ids=str)
@pytest.mark.parametrize("mode", ["default", "floret"])
def test_static_vectors_are_used_and_required(case, mode):
    nlp, data = blank(case), np.random.default_rng(0).normal(size=(50, 7)).astype("f")
    options = {"keys": ["refund", "Zzyzx"]} if mode == "default" else {"minn": 3, "maxn": 4}
    nlp.vocab.vectors = Vectors(strings=nlp.vocab.strings, data=data, mode=mode, **options)
    train(nlp, examples_for(nlp, TRAIN[:24]), epochs=1)
    before = nlp("ZZYZX")._.uncertainty
    nlp.vocab.vectors = Vectors(strings=nlp.vocab.strings, data=-data, mode=mode, **options)
    assert nlp("ZZYZX")._.uncertainty != before
    nlp.vocab.vectors = Vectors()
    with pytest.raises(ValueError, match="trained with static vectors of width 7"):
        nlp("refund")
