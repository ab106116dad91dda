"""Several networks in one component, and what else a config from `spacy init config` needs."""

import numpy as np
import pytest
import spacy
import torch
from scipy.stats import entropy
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import Adam

from spacy_uq.models import task
from spacy_uq.models.border import LazyModuleShim, shim_of
from spacy_uq.models.layout import lay_out
from spacy_uq.pipeline.sources.tokens import Tokens

from ...support import (
    CNN,
    HELD_OUT,
    NER,
    SEQUENCE_MODEL,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    clone,
    examples_for,
    train,
    trained,
)

ARTICLE = " ".join(TEXTS)
TOKEN_EMBED = SEQUENCE_MODEL["tok2vec"] | {"@architectures": "spacy-uq.TokenEmbed.v2"}


def with_members(members, **model):
    settings = {"@architectures": "spacy-uq.UANet.v2", "members": members, "tok2vec": TOKEN_EMBED}
    return blank(NER, **(settings | model))


@pytest.fixture(scope="module")
def together():
    return train(with_members([1, 2]), epochs=3, rate=0.003)


def network(nlp):
    return task.network_of(nlp.pipeline[-1][1].model).module


def test_a_members_number_multiplies_its_widths(together):
    small, large = network(together).members
    for member, (words, states, refined) in ((small, (32, 24, 16)), (large, (64, 48, 32))):
        lstm = member.encoder.rightward
        assert (lstm.input_size, lstm.hidden_size) == (words, states)
        assert member.refiner.words.out_features == refined


def test_the_answer_is_the_members_mean_and_their_disagreement_is_epistemic(together):
    nlp = clone(together, n_samples=0, threshold=0.2)
    pipe, doc = nlp.get_pipe("uanet_ner"), nlp.make_doc(ARTICLE)
    (scores,), tokens = pipe.predict([doc]), Tokens([doc])
    vectors = torch.from_numpy(pipe.model.get_ref("tok2vec").predict([doc])[0])
    inputs = {"windows": lay_out(tokens.breaks, 64).as_windows(), "n_samples": 0, "threshold": -1}
    with torch.no_grad():
        alone = [
            member.eval().predict(tokens=x, word=torch.from_numpy(tokens.word), **inputs)
            for member, x in zip(network(nlp).members, vectors.split([32, 64], 1), strict=True)
        ]
    drafts = np.stack([each.draft[:, 0] for each in alone])
    refined = np.mean([each.refined.numpy() for each in alone], axis=0)
    total = entropy(drafts.mean(axis=0), axis=1)
    disagreement = total - entropy(drafts, axis=2).mean(axis=0)
    is_unsure = total > 0.2
    assert 0 < is_unsure.mean() < 0.5 and disagreement.max() > 0.05
    expected = np.where(is_unsure[:, None], refined, drafts.mean(axis=0))
    np.testing.assert_allclose(scores.probs, expected, atol=1e-4)
    np.testing.assert_allclose(scores.draft.epistemic, disagreement, atol=1e-4)


@pytest.mark.parametrize("n_samples", [0, 3])
def test_the_compiled_members_answer_as_the_torch_modules_do(together, n_samples, monkeypatch):
    nlp = clone(together, n_samples=n_samples, threshold=0.01)
    compiled = list(nlp.pipe([ARTICLE, *TEXTS]))
    monkeypatch.setattr(LazyModuleShim, "compiled", lambda *_: None)
    assert_same(compiled, clone(nlp).pipe([ARTICLE, *TEXTS]))


def test_members_share_an_embedding_that_is_not_ours():
    nlp = train(with_members([1, 1], tok2vec=CNN), rate=0.01)
    assert nlp.evaluate(examples_for(nlp, HELD_OUT))["ents_f"] > 0.3
    assert_same(clone(nlp).pipe(TEXTS), nlp.pipe(TEXTS))


def test_members_that_shared_our_embedding_as_listeners_keep_sharing_their_copy(tmp_path):
    nlp = with_members([1, 1], tok2vec={"@architectures": "spacy.Tok2VecListener.v1", "width": 32})
    nlp.add_pipe("tok2vec", config={"model": TOKEN_EMBED}, first=True)
    before = list(train(nlp, epochs=1).pipe(TEXTS))
    nlp.replace_listeners("tok2vec", "uanet_ner", ["model.tok2vec"])
    nlp.remove_pipe("tok2vec")
    nlp.to_disk(tmp_path)
    assert_same(spacy.load(tmp_path).pipe(TEXTS), before)


@pytest.mark.parametrize("members", [[], [1, 0]])
def test_impossible_members_are_refused(members):
    with pytest.raises(ValueError, match="whole numbers of 1 or more"):
        with_members(members)


def test_a_hyphen_inside_a_word_is_not_read_as_a_dash(together):
    def hyphen_vectors(nlp):
        docs = [nlp.make_doc(text) for text in ("Leeds-based", "Leeds - based", "Leeds -", "- a")]
        vectors = nlp.get_pipe("uanet_ner").model.get_ref("tok2vec").predict(docs)
        return [v[[t.text for t in doc].index("-")] for v, doc in zip(vectors, docs, strict=True)]

    inner, *dashes = hyphen_vectors(together)
    assert not np.allclose(inner, dashes[0])
    np.testing.assert_array_equal(dashes[1:], dashes[:-1])
    np.testing.assert_array_equal(*hyphen_vectors(trained(NER))[:2])  # TokenEmbed.v1 is as it was.


def test_the_tokenizers_tokens_and_the_corpuss_own_are_both_learnt():
    """One corpus token is an entity, and the three tokens that spaCy makes of it are one too."""
    nlp = with_members([1])
    words = ["a", "Leeds-based", "firm", "Hull-bound", "ship"]
    reference = Doc(nlp.vocab, words, ents=["O", "B-X", "O", "B-Y", "O"])
    train(nlp, [Example(nlp.make_doc(reference.text), reference)], epochs=80, rate=0.003)
    for given in (reference.text, Doc(nlp.vocab, words)):
        found = [(ent.text, ent.label_) for ent in nlp(given).ents]
        assert found == [("Leeds-based", "X"), ("Hull-bound", "Y")]


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_weights_are_averaged_though_the_optimizer_does_not_ask_for_it(case):
    def after_training(use_averages):
        nlp, optimizer = train(blank(case), epochs=0), Adam(0.01, use_averages=use_averages)
        for start in range(0, 120, 12):
            nlp.update(examples_for(nlp, TRAIN[start : start + 12]), sgd=optimizer)
            nlp(TEXTS[0])  # Predicting between two steps must not change what is learnt.
        return nlp, optimizer

    asked, optimizer = after_training(True)
    latest = asked(ARTICLE)._.uncertainty
    with asked.use_params(optimizer.averages):
        averaged = [asked(ARTICLE)]
    assert abs(averaged[0]._.uncertainty - latest) > 1e-3
    unasked, _ = after_training(False)
    assert_same([unasked(ARTICLE)], averaged)
    assert_same([clone(unasked)(ARTICLE)], averaged)


def test_a_model_with_other_layers_is_left_to_the_optimizer():
    nlp = train(blank(NER, tok2vec=CNN), examples_for(blank(NER), TRAIN[:24]), epochs=1)
    assert not task.network_of(nlp.get_pipe("uanet_ner").model).always_average


def test_a_refiner_learns_on_a_finished_draft_and_leaves_it_as_it_is(tmp_path):
    draft = train(blank(NER, refiner=None), epochs=2)
    draft.to_disk(tmp_path)
    nlp = blank(NER, refiner_tok2vec=SEQUENCE_MODEL["tok2vec"])
    pipe, examples = nlp.get_pipe("uanet_ner"), examples_for(nlp, TRAIN[:96])
    pipe.initialize(lambda: examples, nlp=nlp, draft=tmp_path)
    nlp = clone(nlp)  # A run that is resumed keeps the draft fixed too.
    pipe = nlp.get_pipe("uanet_ner")
    parts = network(nlp).refiner, shim_of(pipe.model.get_ref("refiner_tok2vec").layers[0]).module
    before = [next(part.parameters()).detach().clone() for part in parts]
    train(nlp, examples_for(nlp, TRAIN[:96]), epochs=1, initialize=False)
    for part, old in zip(parts, before, strict=True):
        assert not torch.allclose(next(part.parameters()), old)
    assert_same(clone(nlp, threshold=99).pipe(TEXTS), draft.pipe(TEXTS))
    assert pipe.trained_on([TRAIN[-1]["text"]]).all()

    other = blank(NER, encoder={"@architectures": "spacy-uq.BiLSTM.v1", "hidden_width": 8})
    with pytest.raises(ValueError, match="the same tok2vec and encoder"):
        other.get_pipe("uanet_ner").initialize(lambda: examples, nlp=other, draft=tmp_path)
    other = blank(NER, tok2vec=TOKEN_EMBED)
    with pytest.raises(ValueError, match="TokenEmbed.v1, but this config has .*TokenEmbed.v2"):
        other.get_pipe("uanet_ner").initialize(lambda: examples, nlp=other, draft=tmp_path)
    other = blank(NER)
    other.vocab.set_vector("parcel", np.ones(4, np.float32))
    with pytest.raises(ValueError, match="other static vectors"):
        other.get_pipe("uanet_ner").initialize(lambda: examples, nlp=other, draft=tmp_path)
