"""`uq_confidence`. The first test fails if the parts of spaCy that `stock_ner.py` uses change."""

import numpy as np
import pytest
import spacy
from scipy.special import softmax
from spacy.tokens import Span

from ...support import (
    CNN,
    HELD_OUT,
    LISTENER,
    STOCK,
    STOCK_NER,
    STOCK_NER_MODEL,
    TEXTS,
    TRAIN,
    assert_same,
    clone,
    examples_for,
    train,
    trained,
)

ARTICLE = " ".join(TEXTS).replace(" to ", " \n ")


def replay(ner, doc):
    """Step spaCy's own state machine: each token's move, and its share among the valid ones."""
    model, (state,) = ner.model.predict([doc]), ner.moves.init_batch([doc])
    names = [ner.moves.get_class_name(i) for i in range(ner.moves.n_moves)]
    while not state.is_final():
        valid = [ner.moves.is_valid(state, name) for name in names]
        probs = softmax(np.where(valid, model.predict([state])[0], -np.inf))
        yield names[probs.argmax()], probs.max()
        ner.moves.apply_transition(state, names[probs.argmax()])


def stock_pipeline(epochs, **model):
    nlp = spacy.blank("en")
    if "tok2vec" in model:
        nlp.add_pipe("tok2vec", config={"model": CNN})
    nlp.add_pipe("ner", config={"model": STOCK_NER_MODEL | model})
    train(nlp, examples_for(nlp, TRAIN[:96]), epochs=epochs)
    nlp.add_pipe("uq_confidence", config={"spans_key": "scored"})
    return nlp


@pytest.mark.parametrize(
    "model", [{}, {"tok2vec": LISTENER}, {"use_upper": False}], ids=["own", "listener", "no_upper"]
)
def test_scores_are_those_of_spacys_own_steps(model):
    nlp = stock_pipeline(5, **model)
    assert_scores_are_spacys(nlp)
    nlp.add_pipe("sentencizer", first=True, config={"punct_chars": [".", "on", "$", "last"]})
    assert_scores_are_spacys(nlp)


def assert_scores_are_spacys(nlp):
    doc = list(nlp.pipe([TEXTS[0], "", ARTICLE]))[-1]
    moves, probs = zip(
        *replay(nlp.get_pipe("ner"), nlp(ARTICLE, disable=["ner", "uq_confidence"])), strict=True
    )
    assert tuple(token._.uq["ner"]["label"] for token in doc) == moves
    assert any(len(ent) > 1 for ent in doc.ents)
    expected = [np.prod(probs[ent.start : ent.end]) for ent in doc.ents]
    assert [ent._.confidence for ent in doc.ents] == pytest.approx(expected, abs=1e-4)
    assert [ent[-1]._.confidence for ent in doc.ents] == pytest.approx(expected, abs=1e-4)
    assert doc.spans["scored"].attrs["scores"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("case", STOCK, ids=str)
def test_predictions_are_left_alone(case):
    nlp = trained(case)
    for scored, stock in zip(
        nlp.pipe(TEXTS), nlp.pipe(TEXTS, disable=["uq_confidence"]), strict=True
    ):
        assert scored.to_json() == stock.to_json()
        assert list(scored._.uq) == [case.scores]
    assert (
        nlp.evaluate(examples_for(nlp, HELD_OUT))["cats_ece" if case.classifies else "ents_ece"] > 0
    )
    assert nlp(TEXTS[0], disable=[case.scores])._.uq == {}


@pytest.mark.parametrize("place", [{"first": True}, {"after": "ner"}])
def test_a_rulers_entities_get_none(place):
    nlp = clone(trained(STOCK_NER))
    plain = nlp(ARTICLE)
    longer = next(ent for ent in plain.ents if len(ent) > 1)
    ruler = nlp.add_pipe("entity_ruler", config={"overwrite_ents": True}, **place)
    ruler.add_patterns(
        [{"label": "RULE", "pattern": "my"}, {"label": longer.label_, "pattern": longer[-1].text}]
    )
    own = {(ent.start, ent.end, ent.label_): ent._.confidence for ent in plain.ents}
    got = {(ent.start, ent.end, ent.label_): ent._.confidence for ent in nlp(ARTICLE).ents}
    assert got == pytest.approx({span: own.get(span) for span in got})
    assert got[longer.end - 1, longer.end, longer.label_] is None
    assert len(got.keys() & own.keys()) > 5


def test_scoring_again_forgets_a_replaced_entity():
    nlp = trained(STOCK_NER)
    doc = nlp(ARTICLE)
    doc.ents = [Span(doc, doc.ents[0].start, doc.ents[0].end, "OTHER"), *doc.ents[1:]]
    exported = nlp.get_pipe("uq_confidence")(doc).to_json(["confidence"])
    assert len(exported["underscore_span"]["confidence"]) == len(doc.ents) - 1


def test_two_stock_components_each_get_their_own():
    nlp = spacy.blank("en")
    for case in STOCK[:2]:
        nlp.add_pipe(case.scores, source=clone(trained(case)))
    with pytest.raises(ValueError, match=r"Set component to one of \['ner', 'textcat'\]"):
        nlp.add_pipe("uq_confidence", config={"component": "tagger"})
    for name in ("textcat", "ner"):
        nlp.add_pipe("uq_confidence", f"uq_{name}_scores", config={"component": name})
    doc = nlp(ARTICLE)
    assert doc._.confidence == max(doc.cats.values())
    assert doc.ents[0]._.confidence == trained(STOCK_NER)(ARTICLE).ents[0]._.confidence
    assert_same(clone(nlp).pipe(TEXTS), nlp.pipe(TEXTS))


def test_what_it_cannot_score_is_refused():
    nlp = clone(trained(STOCK_NER))
    nlp.add_pipe("uq_confidence", "too_early", first=True)
    with pytest.raises(ValueError, match="too_early must come after"):
        nlp("text")
    with pytest.raises(ValueError, match="extra_state_tokens"):
        stock_pipeline(0, extra_state_tokens=True)("text")


def test_a_retokeniser_in_between_is_warned_of():
    nlp = clone(trained(STOCK_NER))
    nlp.add_pipe("merge_entities", after="ner")
    with pytest.warns(UserWarning, match="merge_entities changes the tokens.*after='ner'"):
        nlp(ARTICLE)
