"""The promise to redact, from a pipeline to a text."""

import functools
import re
import unicodedata

import numpy as np
import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

import spacy_uq
from spacy_uq import CalibrationError
from spacy_uq.redaction.patterns.switch import without_patterns

from ..support import (
    CASCADES,
    CUSTOM_SPANS,
    HELD_OUT,
    HF_NER,
    NER,
    SPANCAT,
    STOCK_NER,
    TEXTCAT,
    clone,
    examples_for,
    train,
    trained,
)

LETTERS = np.array(list("bcdfghklmnprstvz")), np.array(list("aeiou"))
FRAMES = [
    "Please tell {} that the parcel is late.",
    "{} never got the refund, so I am writing again.",
    "My colleague {} paid $49 on time.",
    "The parcel was ordered by {} last week.",
]


def made_up(count, seed):
    """Rows that mark only names, which are new words, and under a label that no model has."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        words = ("".join(rng.choice(LETTERS[i % 2]) for i in range(6)) for _ in "ab")
        name, frame = " ".join(list(words)[: rng.integers(1, 3)]).title(), rng.choice(FRAMES)
        span = {"start": frame.index("{"), "end": frame.index("{") + len(name), "label": "WHO"}
        rows.append({"text": frame.format(name), "spans": [span]})
    return rows


def examples_of(nlp, rows):
    for row in rows:
        true = nlp.make_doc(row["text"])
        true.ents = [true.char_span(s["start"], s["end"], s["label"]) for s in row["spans"]]
        yield Example(nlp.make_doc(row["text"]), true)


@functools.cache
def redactor(case=NER):
    nlp = clone(trained(case))
    spacy_uq.calibrate(nlp, examples_of(nlp, made_up(200, 0)), redact=0.95)
    return nlp


def by_hand(nlp, rows):
    """The shares of mentions hidden whole, and of other words hidden, from the characters.

    These small models draw some names too long, and an entity is hidden whole. So the other words
    of an entity that holds a name are not counted.
    """
    whole, others = [], []
    for row, doc in zip(rows, nlp.pipe(row["text"] for row in rows), strict=True):
        text, marked = spacy_uq.redact(doc, "blocks"), np.zeros(len(doc.text), bool)
        for span in row["spans"]:
            marked[span["start"] : span["end"]] = True
            whole.append(not any(c.isalnum() for c in text[span["start"] : span["end"]]))
        for entity in doc.ents:
            marked[entity.start_char : entity.end_char] = marked[
                entity.start_char : entity.end_char
            ].any()
        words = (token for token in doc if any(c.isalnum() for c in token.text))
        others += [text[t.idx] == "█" for t in words if not marked[t.idx : t.idx + len(t)].any()]
    return np.mean(whole), np.mean(others)


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_it_learns_the_users_policy_under_the_users_label(case):
    hidden, innocent = by_hand(nlp := redactor(case), made_up(300, 1))
    assert hidden >= 0.95 and innocent < 0.05
    doc = nlp("Please tell Torvik Halden that the parcel is late.")
    assert re.fullmatch(r"Please tell \[WHO] (that )?the parcel is late.", spacy_uq.redact(doc))
    assert not any(ent._.uq[case.filed_under]["calibrated"] for ent in doc.ents)


def test_the_summary_states_the_cost():
    nlp = clone(trained(NER))
    (summary,) = spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), redact=0.8).values()
    assert 0 < summary["innocent_hidden"] < 0.1 and 0.7 < summary["docs_without_leak"] < 1
    assert f"hid {summary['innocent_hidden']:.1%} of the other words" in repr(summary)
    rng, examples = np.random.default_rng(0), examples_for(nlp, HELD_OUT)
    for true in (example.reference for example in examples):  # a policy that nothing can learn
        at = int(rng.choice([token.i for token in true if token.is_alpha]))
        true.ents = [Span(true, at, at + 1, "ANY")]
    with pytest.warns(UserWarning, match="Most of the text goes"):
        spacy_uq.calibrate(nlp, examples, redact=0.9)


def test_a_dict_hides_only_its_labels_and_names_one_that_is_refused():
    nlp, rows = clone(trained(NER)), made_up(200, 0)
    for i, row in enumerate(rows):
        for found, label in (
            (re.search("49", row["text"]), "SUM"),
            (i < 9 and re.search("late", row["text"]), "RARE"),
        ):
            row["spans"] += (
                [{"start": found.start(), "end": found.end(), "label": label}] if found else []
            )
    spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact={"WHO": 0.95})
    assert spacy_uq.redact(nlp("My colleague Torvik paid $49.")) == "My colleague [WHO] paid $49."
    with pytest.raises(CalibrationError, match="For 'RARE': .* more labelled texts") as refusal:
        spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact={"WHO": 0.95, "RARE": 0.9})
    assert "'WHO'" not in str(refusal.value)
    with pytest.raises(CalibrationError, match=r"\['PERSON'\], but.*as the data does"):
        spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact={"PERSON": 0.9})
    spacy_uq.calibrate(nlp, examples_of(nlp, rows[9:]), redact=0.95)
    doc = nlp("My colleague Torvik paid $49 on time.")
    assert spacy_uq.redact(doc) == "My colleague [WHO] paid $[SUM] on time."


def test_a_name_is_hidden_whole_and_everywhere_with_one_stand_in():
    text = (
        "Please tell Torvik that the parcel is late. My colleague Halden-al-Rumo paid. "
        "It is the torvik order, for TORVIK."
    )
    doc = redactor()(text)
    assert spacy_uq.redact(doc, "numbered").endswith(
        "tell [WHO_1] that the parcel is late. My colleague [WHO_2] paid. It is the [WHO_1] order, "
        "for [WHO_1]."
    )
    assert len(spacy_uq.redact(doc, "blocks")) == len(text)
    with pytest.raises(ValueError, match="style must be one of"):
        spacy_uq.redact(doc, "stars")


def test_a_hidden_name_is_also_hidden_inside_a_file_name_or_markup():
    text = 'Please tell Torvik that the parcel is late. See scan_torvik_2.pdf, {"by":"Torvik"}.'
    assert "torvik" not in spacy_uq.redact(redactor()(text)).lower()


def test_patterns_are_hidden_unless_they_are_turned_off():
    nlp, text = redactor(), "The parcel is late, so I am writing to help@example.com again."
    assert "[EMAIL] again" in spacy_uq.redact(nlp(text))
    with without_patterns(nlp):
        assert "[EMAIL]" not in spacy_uq.redact(nlp(text))


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_decomposed_accents_give_the_same_result(case):
    texts = [frame.format(name) for frame in FRAMES for name in ("Zoë Núñez", "Åsa", "한글 İpek")]
    texts += [f"Café news. {text}" for text in texts] + [text.upper() for text in texts]
    decomposed = (unicodedata.normalize("NFD", text) for text in texts)
    for composed, other in zip(*map(redactor(case).pipe, (texts, decomposed)), strict=True):
        assert unicodedata.normalize("NFC", spacy_uq.redact(other)) == spacy_uq.redact(composed)


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_the_promise_holds_with_no_capitals_or_all_capitals(recase):
    rows = [row | {"text": recase(row["text"])} for row in made_up(300, 7)]
    hidden, innocent = by_hand(redactor(STOCK_NER), rows)
    assert hidden >= 0.95 and innocent < 0.3


def test_a_recurring_name_is_one_piece_of_evidence():
    rows = made_up(10, 0)
    rows = [row | {"text": f"{row['text']} Case {i}."} for i in range(20) for row in rows]
    nlp = clone(trained(NER))
    with pytest.raises(CalibrationError, match="45 true mentions of different words.* 10"):
        spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact=0.95)


def test_full_names_are_hidden_whole_though_the_data_has_only_first_names():
    nlp = clone(trained(NER))
    rows = [row for row in made_up(300, 8) if row["spans"][0]["end"] - row["spans"][0]["start"] < 7]
    spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact=0.9)
    for name in ("Torvik Halden", "Torvik R. Halden", "Torvik de la Rumo", "Torvik Will Halden"):
        assert spacy_uq.redact(nlp(FRAMES[0].format(name))) == FRAMES[0].format("[WHO]")


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
@pytest.mark.parametrize("factory", ["entity_ruler", "span_ruler"])
@pytest.mark.parametrize("first", [True, False])
def test_what_a_ruler_finds_is_always_hidden(case, factory, first):
    """Even where it overlaps an entity of the model's, and so never reaches `doc.ents`."""
    nlp = clone(redactor(case))
    ruler = nlp.add_pipe(factory, first=first or None)
    ruler.add_patterns([{"label": "SECRET", "pattern": text} for text in ("49 on", "colleague")])
    doc = nlp("My colleague Torvik paid $49 on time.")
    assert spacy_uq.redact(doc) == "My [SECRET] [WHO] paid $[SECRET] time."
    assert [span["confidence"] is None for span in doc._.redactions] == [True, False, True]


def test_so_is_what_a_ruler_finds_in_the_pipeline_that_a_redactor_was_sourced_into():
    nlp = spacy.blank("en")
    nlp.add_pipe("uanet_ner", source=clone(redactor(NER)))
    nlp.add_pipe("span_ruler", first=True).add_patterns([{"label": "SECRET", "pattern": "paid"}])
    assert "[SECRET] $49" in spacy_uq.redact(nlp("My colleague Torvik paid $49 on time."))


def test_so_is_an_entity_that_a_later_component_sets():
    doc = redactor()("Please tell Torvik that the parcel is late.")
    doc.set_ents([Span(doc, 2, 4, "MINE")], default="unmodified")
    assert spacy_uq.redact(doc) == "Please tell [MINE] the parcel is late."


def test_it_fails_closed():
    text = "Please tell Torvik that the parcel is late."

    def refuses(doc):
        assert doc._.redactions is None
        with pytest.raises(ValueError, match="no promise to redact holds"):
            spacy_uq.redact(doc)

    for nlp in (trained(NER), trained(TEXTCAT)):
        refuses(nlp(text))
    refuses(redactor()(text)[1:].as_doc(copy_user_data=True))
    retrained = train(
        clone(redactor()), examples_for(redactor(), HELD_OUT[:8]), 1, initialize=False
    )
    with pytest.warns(UserWarning, match="withdrawn"):
        refuses(retrained(redactor()(text).copy()))
    refuses(retrained(""))
    assert spacy_uq.redact(redactor()("")) == ""

    nlp = clone(trained(NER))
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "WHO", "pattern": "Torvik"}])
    spacy_uq.calibrate(nlp, examples_of(nlp, made_up(60, 0)), redact=0.9)
    ruler, lost = nlp.get_pipe("entity_ruler"), "lack 1 of the patterns"
    with nlp.select_pipes(disable="entity_ruler"), pytest.warns(UserWarning, match=lost):
        refuses(nlp(text))
    ruler.clear()
    ruler.add_patterns([{"label": "WHO", "pattern": "Halden"}])
    with pytest.warns(UserWarning, match=lost):
        refuses(nlp(text))
    ruler.add_patterns([{"label": "WHO", "pattern": "Torvik"}])
    assert "Torvik" not in spacy_uq.redact(clone(nlp)(text))
    nlp.vocab.set_vector("parcel", np.ones(4, "f"))
    with pytest.warns(UserWarning, match="static vectors have changed"):
        refuses(nlp(text))


def test_the_same_text_gets_the_same_spans_however_it_comes():
    nlp, texts = (
        redactor(),
        [row["text"] for row in HELD_OUT[:40] + made_up(20, 2)] + ["", " ", "?"],
    )
    alone = [nlp(text)._.redactions for text in texts]
    docs = list(clone(nlp).pipe(texts[::-1]))[::-1]
    saved = DocBin().from_bytes(DocBin(docs=docs, store_user_data=True).to_bytes())
    as_json = (Doc(nlp.vocab).from_json(doc.to_json(["redactions"])) for doc in docs)
    for other in (docs, saved.get_docs(nlp.vocab), as_json):
        for doc, spans in zip(other, alone, strict=True):
            assert doc._.redactions == [pytest.approx(span, abs=1e-4) for span in spans]
    for spans in alone:
        bounds = [span[key] for span in spans for key in ("start_char", "end_char")]
        scored = [span["confidence"] for span in spans if span["confidence"] is not None]
        assert bounds == sorted(bounds) and all(0 < confidence <= 1 for confidence in scored)


def test_static_vectors_teach_what_shape_and_the_model_cannot():
    nlp, rng, rows = clone(trained(NER)), np.random.default_rng(0), []
    for i, row in enumerate(made_up(300, 3)):
        word = row["text"][row["spans"][0]["start"] :][:6].lower()
        nlp.vocab.set_vector(word, (rng.normal(size=4) + [8 * (i % 2) - 4, 0, 0, 0]).astype("f"))
        spans = [{"start": 7, "end": 13, "label": "DRUG"}] * (i % 2)
        rows.append({"text": f"I take {word} daily", "spans": spans})
    spacy_uq.calibrate(nlp, examples_of(nlp, rows[:200]), redact=0.9)
    hidden, innocent = by_hand(nlp, rows[200:])
    assert hidden >= 0.86 and innocent < 0.01


def test_inside_a_memory_zone_no_word_of_the_examples_is_saved(tmp_path):
    nlp, rows = clone(trained(NER)), made_up(60, 4)
    with nlp.memory_zone():
        spacy_uq.calibrate(nlp, examples_of(nlp, rows), redact=0.9)
    nlp.to_disk(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(row["text"][row["spans"][0]["start"] :][:6].encode() in saved for row in rows)
    assert spacy_uq.redact(spacy.load(tmp_path)(rows[0]["text"])).count("[WHO]") == 1


def test_evidence_has_a_limit(monkeypatch):
    monkeypatch.setattr("spacy_uq.pipeline.judging.collect.MAX_TOKENS", 100)
    with pytest.raises(ValueError, match="at most 100 tokens"):
        spacy_uq.calibrate(nlp := clone(trained(NER)), examples_for(nlp, HELD_OUT), redact=0.8)


def test_a_late_span_ruler_and_spans_that_the_user_adds_are_hidden():
    nlp = clone(redactor())
    nlp.add_pipe("attribute_ruler").add([[{"LOWER": "parcel"}]], {"LEMMA": "box"})
    ruler = nlp.add_pipe("span_ruler", config={"spans_key": "pii"})
    ruler.add_patterns([{"label": "THING", "pattern": [{"LEMMA": "box"}]}])
    doc = nlp("Please tell Torvik that the parcel is late.")
    doc._.redactions += [{"start_char": 0, "end_char": 6, "label": "MINE", "confidence": None}]
    assert spacy_uq.redact(doc) == "[MINE] tell [WHO] that the [THING] is late."


def test_the_promise_holds_for_the_saved_weights_where_scores_tie():
    """A source with no vectors gives a frame's names one score, which five folds tell apart."""
    nlp = clone(trained(CUSTOM_SPANS))
    for seed in range(100, 106):
        rows = made_up(100, seed)
        examples = list(examples_of(nlp, rows))
        for example in examples:
            example.reference.spans[nlp.pipeline[-1][1].span_group] = example.reference.ents
        spacy_uq.calibrate(nlp, examples, redact=0.9)
        assert by_hand(nlp, rows)[0] > 0.93


@pytest.mark.parametrize("case", [SPANCAT, HF_NER, CASCADES[1]], ids=str)
def test_any_source_of_entities_can_redact(case):
    nlp, rows = clone(trained(case)), made_up(100, 5)
    examples = list(examples_of(nlp, rows))
    for true in (example.reference for example in examples if case.group):
        true.spans[case.group] = true.ents
    spacy_uq.calibrate(nlp, examples, redact=0.9)
    hidden, innocent = by_hand(clone(nlp), made_up(100, 6))
    assert hidden >= 0.85 and innocent < 0.1
