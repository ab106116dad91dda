"""`uq_huggingface`, beside what `transformers` itself says."""

import shutil

import numpy as np
import pytest
import spacy
import torch
from spacy.tokens import Doc

from spacy_uq.pipeline.storage.loading import open_pipeline

from ...tiny_models import save_tiny

IOB = ("O", "B-PER", "I-PER", "B-LOC", "I-LOC")
HALVES = ("Zoe-Ann-Ann", "Ann", "New", "Ann")
WORDS = ("Ann", "Lee", "went", "to", "New", "York", "and", "##km", "Zoe")


def pipeline_of(folder):
    nlp = spacy.blank("en")
    nlp.add_pipe("uq_huggingface", config={"model": str(folder)})
    return nlp


def theirs(task, folder, text, **options):
    from transformers import pipeline

    return pipeline(task, model=str(folder))(text, **options)


@pytest.fixture(scope="module")
def by_word(tmp_path_factory):
    """A recogniser that tags each piece by itself: its layers pass the embedding through."""
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    folder = save_tiny(tmp_path_factory.mktemp("hf"), "BertForTokenClassification", IOB, WORDS)
    model = AutoModelForTokenClassification.from_pretrained(folder)
    vocabulary = AutoTokenizer.from_pretrained(folder).get_vocab()
    tags = {"Ann": 1, "Zoe": 1, "Lee": 2, "New": 3, "York": 4, "Q": 3, "##km": 1, "5": 3}
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_(float("LayerNorm.weight" in name))
        model.classifier.weight[:, :5] = 2 * torch.eye(5)
        for piece, number in vocabulary.items():
            model.bert.embeddings.word_embeddings.weight[number, tags.get(piece, 0)] = 1
    model.save_pretrained(folder)
    return folder


def found(doc):
    return [(doc.text[ent.start_char : ent.end_char], ent.label_) for ent in doc.ents]


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Ann Lee went to New York", [("Ann Lee", "PER"), ("New York", "LOC")]),
        ("😀  Zoë\n Lee and\u200b Ann Ann", [("Zoë\n Lee", "PER"), ("Ann", "PER"), ("Ann", "PER")]),
        ("to Quito and York", [("Quito", "LOC"), ("York", "LOC")]),  # spelt out, and a stray I
        ("Zoe-Ann-Ann to Ann-New and-Ann", [(x, "LOC" if x == "New" else "PER") for x in HALVES]),
        ("went 5km", [("5km", "LOC")]),  # two of spaCy's tokens
    ],
)
def test_entities_are_whole_words_at_true_offsets(by_word, text, entities):
    assert found(pipeline_of(by_word)(text)) == entities


def test_no_entity_is_lost_or_cut_between_windows(by_word):
    text = " ".join(f"{'and ' * (i % 7)}Ann Lee to New York" for i in range(40))
    assert found(pipeline_of(by_word)(text)) == [("Ann Lee", "PER"), ("New York", "LOC")] * 40


def test_a_doc_keeps_its_tokens_sentences_and_entities(by_word):
    nlp = pipeline_of(by_word)
    words, starts = ["Ann", "Lee", "to", "New York", "Zoe"], [True, True, False, False, False]
    doc = Doc(nlp.vocab, words, sent_starts=starts)
    doc.set_ents([doc.char_span(20, 23, "PET")], default="unmodified")
    assert found(nlp(doc)) == [("Ann", "PER"), ("Lee", "PER"), ("New York", "LOC"), ("Zoe", "PET")]
    assert ([t.text for t in doc], [t.is_sent_start for t in doc]) == (words, starts)
    assert [ent._.confidence is None for ent in doc.ents] == [False, False, False, True]


def test_a_command_finds_entities_in_other_scripts(by_word):
    nlp = open_pipeline(f"hf:{by_word}")
    assert found(nlp("我和Ann去l'Ann")) == [("Ann", "PER")] * 2


@pytest.mark.parametrize(
    ("labels", "problem"),
    [(("a", "b", "c"), None), (("a", "b"), "multi_label_classification"), (("a",), None)],
)
def test_cats_are_those_of_transformers(labels, problem, tmp_path):
    save_tiny(tmp_path, "BertForSequenceClassification", labels, problem_type=problem)
    doc = pipeline_of(tmp_path)("Ann went home")
    expected = theirs("text-classification", tmp_path, doc.text, top_k=None)
    assert doc.cats == pytest.approx({x["label"]: x["score"] for x in expected}, abs=1e-5)
    assert ("labels" in doc._.uq["uq_huggingface"]) == (len(labels) < 3)


def test_tags_are_those_of_transformers(tmp_path):
    save_tiny(tmp_path, "BertForTokenClassification", ("NOUN", "VERB", "X"), WORDS)
    doc = pipeline_of(tmp_path)("Ann  sailed to York")
    expected = {x["start"]: x for x in theirs("token-classification", tmp_path, doc.text)}
    words = [token for token in doc if not token.is_space]
    assert [t.tag_ for t in words] == [expected[t.idx]["entity"] for t in words]
    scores = [expected[t.idx]["score"] for t in words]
    np.testing.assert_allclose([t._.confidence for t in words], scores, atol=1e-5)
    assert (doc[1].tag_, doc[1]._.confidence) == ("", None)


def test_a_saved_pipeline_needs_neither_folder_nor_hub(by_word, tmp_path, monkeypatch):
    pipeline_of(shutil.copytree(by_word, tmp_path / "hf")).to_disk(tmp_path / "saved")
    shutil.rmtree(tmp_path / "hf")
    monkeypatch.setattr("spacy_uq.models.pretrained.checkpoint.Checkpoint.load", None)
    assert found(spacy.load(tmp_path / "saved")("Ann")) == [("Ann", "PER")]
    with pytest.raises(ValueError, match="saved with the weights of .*cannot be set to other"):
        spacy.load(tmp_path / "saved", config={"components.uq_huggingface.model": "other"})


@pytest.mark.parametrize(
    ("architecture", "settings", "message"),
    [
        ("BertModel", {}, "no classification head"),
        ("BertForSequenceClassification", {"problem_type": "regression"}, "predicts a number"),
        ("BertForSequenceClassification", {"labels": ("a", "a")}, "has a name twice"),
    ],
)
def test_a_model_that_cannot_serve_says_why(architecture, settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        open_pipeline(f"hf:{save_tiny(tmp_path, architecture, **settings)}")
