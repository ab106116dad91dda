"""Label sets, candidates, novelty and partly covered labels, read from Docs."""

import numpy as np
import pytest
from scipy import stats
from spacy.tokens import Span

from spacy_uq import CalibrationError, calibrate
from spacy_uq.stats.metrics import calibration_error

from ..support import (
    ENTITY_TYPES,
    HELD_OUT,
    INTENTS,
    MULTILABEL,
    NER,
    STOCK_NER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    calibrated,
    clone,
    examples_for,
    trained,
)

recognisers = pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
HELD_OUT_TEXTS = [row["text"] for row in HELD_OUT]


def records(nlp, name, texts=HELD_OUT_TEXTS):
    return [doc._.uq[name] for doc in nlp.pipe(texts)]


def test_label_sets_cover_and_follow_the_cats():
    docs = list(calibrated(TEXTCAT).pipe(HELD_OUT_TEXTS))
    sets = [doc._.uq["uq_textcat"]["label_set"] for doc in docs]
    assert (
        0.88 <= np.mean([row["label"] in s for row, s in zip(HELD_OUT, sets, strict=True)]) <= 0.94
    )
    for doc, labels in zip(docs, sets, strict=True):
        assert labels == sorted(doc.cats, key=doc.cats.get, reverse=True)[: len(labels)]
        record = doc._.uq["uq_textcat"]
        assert doc._.confidence == max(doc.cats.values())
        assert doc._.uncertainty == pytest.approx(stats.entropy(list(doc.cats.values())), abs=1e-5)
        assert doc._.uncertainty == pytest.approx(
            record["aleatoric"] + record["epistemic"], abs=1e-5
        )


def test_coverage_per_class():
    nlp = clone(trained(TEXTCAT))
    calibrate(
        nlp, examples_for(nlp, HELD_OUT), coverage=dict.fromkeys(INTENTS, 0.5) | {"refund": 0.85}
    )
    held = {intent: [] for intent in INTENTS}
    for row, record in zip(HELD_OUT, records(nlp, "uq_textcat"), strict=True):
        held[row["label"]].append(row["label"] in record["label_set"])
    assert np.mean(held.pop("refund")) >= 0.8
    assert all(0.4 <= np.mean(values) <= 0.75 for values in held.values())


def test_multilabel_sets_and_decisions():
    nlp, name = calibrated(MULTILABEL), MULTILABEL.factory
    truths = [
        {label for label, value in eg.reference.cats.items() if value}
        for eg in examples_for(nlp, HELD_OUT)
    ]

    def recall(pipeline, key):
        return np.mean(
            [
                len(t & set(r[key])) / len(t)
                for t, r in zip(truths, records(pipeline, name), strict=True)
            ]
        )

    assert 0.88 <= recall(nlp, "label_set") <= 0.97
    assert recall(nlp, "labels") > recall(trained(MULTILABEL), "labels")


def test_novelty():
    nlp = clone(trained(TEXTCAT))
    calibrate(nlp, examples_for(nlp, HELD_OUT), reference=(row["text"] for row in TRAIN))
    known, held_out, strange = (
        [record["novelty"] for record in records(nlp, "uq_textcat", texts)]
        for texts in (
            [row["text"] for row in TRAIN],
            HELD_OUT_TEXTS,
            ["zebra quark", "xylophone nebula mitosis"],
        )
    )
    assert stats.kstest(held_out, "uniform").statistic < 0.07
    assert np.mean(known) < 0.3 < 0.5 < min(strange)


def test_strange_text_and_an_empty_label_set_abstain():
    nlp, texts = clone(trained(TEXTCAT)), [*HELD_OUT_TEXTS, " "]
    examples = examples_for(nlp, HELD_OUT)
    calibrate(nlp, examples, precision=0.3, coverage=0.5, reference=[r["text"] for r in TRAIN])
    found = records(clone(nlp), "uq_textcat", texts)
    assert {(r["abstain"], bool(r["label_set"])) for r in found} == {(True, False), (False, True)}
    calibrate(nlp, examples, precision=0.3, coverage=0.95, max_novelty=0.8)
    found = records(clone(nlp), "uq_textcat", texts)
    strange = [record["novelty"] > 0.8 for record in found]
    assert [record["abstain"] for record in found] == strange
    assert np.mean(strange[:-1]) == pytest.approx(0.2, abs=0.04)
    assert strange[-1] and nlp("")._.abstain is None

    with pytest.warns(UserWarning, match="no longer promises"):
        calibrate(nlp, examples, max_novelty=0.8)
    found = records(nlp, "uq_textcat", texts)  # with no precision, nothing is vouched for
    assert [r["abstain"] for r in found] == [flag or None for flag in strange]
    with pytest.raises(CalibrationError, match="max_novelty=0.999 needs at least 999"):
        calibrate(nlp, examples, max_novelty=0.999)
    with pytest.raises(ValueError, match="max_novelty must lie between"):
        calibrate(nlp, examples, max_novelty=95)
    with pytest.raises(ValueError, match="setting of classifiers"):
        calibrate(clone(trained(NER)), examples, max_novelty=0.9)
    with pytest.warns(UserWarning, match="no longer abstains on strange text"):
        calibrate(nlp, examples)


def test_a_classifiers_labels_can_be_renamed_merged_or_absent():
    nlp, label_map = clone(trained(TEXTCAT)), {"billing": "money", "refund": "money"}
    rows = [row for row in HELD_OUT if row["label"] != "other"]
    examples = examples_for(nlp, rows)
    for example, row in zip(examples, rows, strict=True):
        example.reference.cats = {label_map.get(row["label"], row["label"]): 1.0}
    summary = calibrate(nlp, examples, label_map=label_map, precision=0.4)["uq_textcat"]
    guesses = [
        record["label"] for record in records(nlp, "uq_textcat", [row["text"] for row in rows])
    ]
    right = [
        label_map.get(g, g) in eg.reference.cats for g, eg in zip(guesses, examples, strict=True)
    ]
    assert (summary["accuracy"], summary["uncalibrated_labels"]) == (np.mean(right), [])
    assert "other" in guesses
    assert all(r["calibrated"] and r["abstain"] is not None for r in records(nlp, "uq_textcat"))


@recognisers
def test_candidates_reach_the_recall(case):
    docs = list(calibrated(case).pipe(HELD_OUT_TEXTS))
    found = []
    for doc, row in zip(docs, HELD_OUT, strict=True):
        spans = {
            (c["start_char"], c["end_char"], c["label"]): c["confidence"] for c in doc._.candidates
        }
        assert len(spans) == len(doc._.candidates)
        assert all(0 < confidence < 1 for confidence in spans.values())
        assert all(spans[e.start_char, e.end_char, e.label_] == e._.confidence for e in doc.ents)
        found += [(s["start"], s["end"], s["label"]) in spans for s in row["spans"]]
    assert (
        trained(case).evaluate(examples_for(trained(case), HELD_OUT))["ents_r"]
        < 0.7
        < np.mean(found)
        < 0.85
    )
    assert calibrated(case)("")._.candidates == []


@recognisers
def test_a_rulers_entity_is_a_candidate(case):
    nlp = clone(calibrated(case))
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "RULE", "pattern": "my"}])
    calibrate(nlp, examples_for(nlp, HELD_OUT), recall=0.5)
    doc = nlp("Where is my parcel")
    assert {
        "start_char": 9,
        "end_char": 11,
        "label": "RULE",
        "confidence": None,
    } in doc._.candidates
    assert doc.ents[0]._.abstain is None
    assert clone(nlp)(doc.text)._.candidates is not None  # stock ner has gained the ruler's label


@recognisers
def test_entity_labels_that_the_data_lacks_are_not_mistakes(case):
    nlp, label_map = clone(trained(case)), {"MONEY": "SUM", "DATE": "WHEN"}
    examples = examples_for(nlp, HELD_OUT)
    by_type = nlp.evaluate(examples)["ents_per_type"]
    for doc in (example.reference for example in examples):
        doc.ents = [
            Span(doc, e.start, e.end, label_map[e.label_])
            for e in doc.ents
            if e.label_ in label_map
        ]
    with pytest.raises(CalibrationError, match=r"among the examples' \['SUM', 'WHEN'\].*label_map"):
        calibrate(nlp, examples)
    (summary,) = calibrate(nlp, examples, label_map=label_map).values()
    ents = [ent for doc in nlp.pipe(HELD_OUT_TEXTS) for ent in doc.ents]
    assert summary["accuracy"] == pytest.approx(
        np.mean([by_type[e.label_]["p"] for e in ents if e.label_ in label_map])
    )
    assert {(e.label_ in label_map, e._.uq[case.filed_under]["calibrated"]) for e in ents} == {
        (True, True),
        (False, False),
    }


@recognisers
def test_entities_over_unannotated_text_are_not_judged(case):
    nlp = clone(trained(case))
    examples = examples_for(nlp, HELD_OUT)
    for doc in (example.reference for example in examples):
        doc.set_ents(doc.ents, default="missing")
    (summary,) = calibrate(nlp, examples).values()
    predicted = sum(
        len(doc.ents) for doc in nlp.pipe(row["text"] for row in HELD_OUT if row["spans"])
    )
    assert 0 < summary["unjudged"] == predicted - summary["predictions"]
    assert summary["accuracy"] == pytest.approx(nlp.evaluate(examples)["ents_p"])


def test_a_recall_out_of_reach_is_refused():
    nlp = clone(trained(NER))
    examples = examples_for(nlp, HELD_OUT)
    for i, doc in enumerate(example.reference for example in examples):
        doc.ents = [Span(doc, 0, len(doc), ENTITY_TYPES[i % len(ENTITY_TYPES)])]
    with pytest.raises(CalibrationError, match="No threshold .* recall=0.9"):
        calibrate(nlp, examples, recall=0.9)
    assert nlp(TEXTS[0])._.candidates is None


@recognisers
def test_the_tags_of_entities_are_calibrated_too(case):
    """With entities marked in only half of the rows, so that the model is surely too sure."""
    rows = [row | {"spans": []} if i % 2 else row for i, row in enumerate(HELD_OUT)]
    examples = examples_for(fitted := clone(trained(case)), rows)
    calibrate(fitted, examples)
    truth = [tag for example in examples for tag in example.get_aligned_ner()]

    def error(nlp):
        tokens = [t._.uq[case.filed_under] for doc in nlp.pipe(HELD_OUT_TEXTS) for t in doc]
        correct = [token["label"] == tag for token, tag in zip(tokens, truth, strict=True)]
        return calibration_error([token["confidence"] for token in tokens], correct)

    assert error(fitted) < 0.75 * error(trained(case))


def test_multilabel_labels_that_the_data_lacks_still_lower_the_confidence():
    nlp = clone(trained(MULTILABEL))
    examples = examples_for(nlp, HELD_OUT)
    for example in examples:
        example.reference.cats = {"question": example.reference.cats["question"]}
    calibrate(nlp, examples, precision=0.5)
    for doc in nlp.pipe(HELD_OUT_TEXTS):
        record = doc._.uq[MULTILABEL.factory]
        assert (
            record["confidence"]
            <= np.prod([max(doc.cats[i], 1 - doc.cats[i]) for i in INTENTS]) + 1e-6
        )
        promised = set(record["labels"]) <= {"question"}
        assert (record["calibrated"], record["abstain"] is not None) == (promised, promised)


def test_a_refusal_points_to_labels_that_may_only_be_named_otherwise():
    nlp = clone(trained(TEXTCAT))
    rows = [row | {"label": row["label"].replace("refund", "money")} for row in HELD_OUT]
    examples = examples_for(nlp, HELD_OUT)
    for example, row in zip(examples, rows, strict=True):
        example.reference.cats = {row["label"]: 1.0}
    with pytest.raises(CalibrationError, match=r"Refused.*\['money'\].*label_map"):
        calibrate(nlp, examples, precision=0.999)
