import math

import numpy as np
import pytest
import spacy
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.training import Example

from spacy_uq.models.task import network_of
from spacy_uq.pipeline.components.targets import read_targets
from spacy_uq.pipeline.hooks.augment import add_reference_tokens
from spacy_uq.pipeline.hooks.threshold import sweep
from spacy_uq.stats.biluo import tag_names

from ...support import (
    HELD_OUT,
    NER,
    TAGGER,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    clone,
    examples_for,
    train,
    trained,
)

sequence_models = pytest.mark.parametrize("case", [NER, TAGGER], ids=str)
ARTICLE = " ".join(TEXTS)


def gold_tags(example):
    gold = read_targets(example, {get_string_id("X"): 0}, entities=True)
    return [None if tag < 0 else tag_names(["X"])[tag] for tag in gold.targets], gold.misaligned


def example_of(words, reference_words, tags, spaces=None, **annotation):
    vocab = spacy.blank("en").vocab
    return Example(
        Doc(vocab, words=words, spaces=spaces),
        Doc(vocab, words=reference_words, ents=tags, **annotation),
    )


def test_gold_follows_other_tokens():
    example = example_of(
        ["New", "York", "-", "based", "Al"],
        ["New", "York-based", "Al"],
        ["B-X", "I-X", "B-X"],
        spaces=[True, False, False, True, True],
    )
    assert gold_tags(example) == (["B-X", "I-X", "I-X", "L-X", "U-X"], 0)
    assert gold_tags(example)[0] == example.get_aligned_ner()


def test_gold_follows_a_text_that_differs_in_case_and_spacing():
    example = example_of(["in", " ", "new", "york"], ["In", "New", "York"], ["O", "B-X", "I-X"])
    assert gold_tags(example) == (["O", None, "B-X", "L-X"], 0)


def test_an_entity_that_ends_inside_a_token_is_masked_and_counted():
    example = example_of(
        ["to", "New", "Yorkish", "Al"],
        ["to", "New", "York", "ish", "Al"],
        ["O", "B-X", "I-X", "O", "B-X"],
    )
    assert gold_tags(example) == (["O", None, None, "U-X"], 1)
    with pytest.warns(UserWarning, match="masks 2 tokens.* 1 annotations start or end inside"):
        blank(NER).initialize(lambda: [example])


@pytest.mark.filterwarnings(r"ignore:.*W030")
def test_misaligned_offsets_are_masked_and_counted():
    nlp = blank(NER)
    example = Example.from_dict(
        nlp.make_doc("Al likes Yorkish food"), {"entities": [(0, 2, "X"), (9, 13, "X")]}
    )
    assert gold_tags(example)[0] == ["U-X", "O", None, "O"]
    with pytest.warns(UserWarning, match="masks 1 tokens"):
        nlp.initialize(lambda: [example])


def test_training_sees_the_references_sentences_and_tokens():
    example = example_of(
        ["a", "b", "c"], ["a", "bc"], ["O", "O"], [True, False, True], sent_starts=[True, True]
    )
    assert read_targets(example, {}, entities=True).breaks.tolist() == [True, True, False]
    both = list(add_reference_tokens(spacy.blank("en"), example))
    assert [[token.text for token in eg.predicted] for eg in both] == [["a", "b", "c"], ["a", "bc"]]


def test_a_rulers_entities_are_kept_without_a_confidence():
    nlp = clone(trained(NER))
    ours = next(ent for ent in nlp(ARTICLE).ents if len(ent) > 1)
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "RULE", "pattern": ours[0].text, "id": "rule"}])
    doc = nlp(ARTICLE)
    ruled = next(ent for ent in doc.ents if ent.start == ours.start)
    assert (ruled.label_, ruled.id_, len(ruled)) == ("RULE", "rule", 1)
    assert ruled._.confidence is ruled[0]._.confidence is None
    assert {ent._.confidence is None for ent in doc.ents if ent.label_ != "RULE"} == {False}


def test_blocked_tokens_stay_blocked():
    nlp = trained(NER)
    first, doc = nlp(ARTICLE).ents[0], nlp.make_doc(ARTICLE)
    doc.set_ents([], blocked=[doc[first.start : first.end]], default="unmodified")
    assert {(t.ent_iob_, t.ent_type_) for t in nlp(doc)[first.start : first.end]} == {("B", "")}


def test_tags_already_set_are_kept():
    doc = trained(TAGGER).make_doc(TEXTS[0])
    doc[1].tag_ = "THEIRS"
    doc = trained(TAGGER)(doc)
    assert (doc[1].tag_, doc[1]._.confidence) == ("THEIRS", None)
    assert doc[0].tag_ and doc[0]._.confidence


def test_an_untrained_model_still_yields_valid_entities():
    nlp = train(blank(NER), epochs=0)
    network_of(nlp.get_pipe("uanet_ner").model).module.output.bias.data[0] = -9
    nlp.get_pipe("uanet_ner").threshold = 99
    doc = nlp.create_pipe("sentencizer")(nlp.make_doc(ARTICLE.replace(" to ", " \n ")))
    doc = nlp(doc)
    assert any(len(ent) > 1 for ent in doc.ents)
    for ent in doc.ents:
        assert not any(token.is_sent_start for token in ent[1:])
        assert not (ent[0].is_space or ent[-1].is_space)
        assert ent._.confidence == min(token._.confidence for token in ent)
        assert ent._.uncertainty == max(token._.uncertainty for token in ent)


def test_spans_are_written_only_when_asked():
    assert not trained(NER)(ARTICLE).spans
    nlp = clone(trained(NER), spans_key="found")
    doc = nlp(ARTICLE)
    assert list(doc.spans["found"]) == list(doc.ents)
    assert doc.spans["found"].attrs["scores"].tolist() == [ent._.confidence for ent in doc.ents]
    assert len(nlp("").spans["found"]) == 0


@sequence_models
def test_only_tokens_above_the_threshold_are_refined(case):
    doc = clone(trained(case), threshold=0.5)(ARTICLE)
    records = [token._.uq[case.factory] for token in doc]
    assert {(r["entropy"] > 0.5, r["refined"] is not None) for r in records} == {
        (True, True),
        (False, False),
    }
    assert doc._.uncertainty == max(record["entropy"] for record in records)


@sequence_models
def test_a_high_threshold_gives_the_draft_alone(case):
    nlp = clone(
        trained(case), threshold=math.log(len(trained(case).get_pipe(case.factory).tags)) + 0.001
    )
    gated = nlp(ARTICLE)
    pipe = nlp.get_pipe(case.factory)
    network_of(pipe.model).module.refiner, pipe.threshold = None, 0
    network_of(pipe.model).version += 1
    assert_same([gated], [nlp(ARTICLE)])
    with pytest.raises(ValueError, match="threshold must be 0 or more"):
        pipe.threshold = -1


@sequence_models
def test_the_sweep_agrees_with_spacys_scorer(case):
    nlp = trained(case)
    examples = examples_for(nlp, HELD_OUT)
    for threshold, value in sweep(nlp.get_pipe(case.factory), examples, [0.05, 0.7, 9]).items():
        scores = clone(nlp, threshold=threshold).evaluate(examples)
        assert value == pytest.approx(scores.get("ents_f", scores.get("tag_acc")))


def test_memory_settles_a_mention_from_the_rest_of_its_doc():
    """Names are new in every Doc, and only the first sentence says what they are."""
    rng, nlp = np.random.default_rng(0), blank(NER, boundary_dropout=0.0)

    def make():
        name, label = "".join(rng.choice(list("bdklmr"), 5)), str(rng.choice(["mister", "company"]))
        words, starts = (
            [label, name, "came", "about", name, "then"],
            [True, False, False, True, False, False],
        )
        ents = ["O", f"B-{label}", "O"] * 2
        return Example(Doc(nlp.vocab, words, sent_starts=starts), Doc(nlp.vocab, words, ents=ents))

    train(nlp, [make() for _ in range(1200)], epochs=5)
    scores = sweep(nlp.get_pipe("uanet_ner"), [make() for _ in range(100)], [0.1, 9])
    assert scores[9] < 0.85 < 0.97 < scores[0.1]


def test_a_model_of_sentences_reads_running_text():
    nlp = trained(NER)
    apart = examples_for(nlp, TRAIN[:60])
    reference = Doc.from_docs([example.reference for example in apart])
    together = nlp.evaluate([Example(nlp.make_doc(reference.text), reference)])
    assert together["ents_f"] > nlp.evaluate(apart)["ents_f"] - 0.1
