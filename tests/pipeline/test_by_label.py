"""Precision and recall with a level for each label."""

import random

import numpy as np
import pytest
from scipy import stats
from spacy.tokens import DocBin

from spacy_uq import CalibrationError, calibrate, commands
from spacy_uq.core.saving import from_plain, to_plain
from spacy_uq.pipeline.components import training_texts

from ..support import (
    HELD_OUT,
    INTENTS,
    MULTILABEL,
    NER,
    ROWS,
    TAGGER,
    TEXTCAT,
    clone,
    examples_for,
    trained,
)

# In their own order, the rows that the models never saw would look like a change over time.
MIXED = random.Random(0).sample(ROWS, len(ROWS))
TEXTS = [row["text"] for row in MIXED]


def forgetful(case):
    """The held-out rows are too few for a promise by label, so its training rows must count too."""
    nlp = clone(trained(case))
    training_texts.forget_all(nlp.get_pipe(case.factory).model)
    return nlp


def calibrated_to(case, **levels):
    nlp = forgetful(case)
    (summary,) = calibrate(nlp, examples_for(nlp, MIXED), **levels).values()
    return clone(nlp), summary


def figures_of(nlp, rows, path):
    DocBin(docs=[example.reference for example in examples_for(nlp, rows)]).to_disk(path)
    return next(iter(commands.evaluate(nlp, path).values()))


def test_each_label_has_its_own_threshold_and_the_others_have_no_promise(tmp_path):
    levels = {"refund": 0.9, "delivery": 0.7}
    nlp, summary = calibrated_to(TEXTCAT, precision=levels)
    assert (
        "refund 90%, delivery 70%" in repr(summary) and summary["threshold"].keys() == levels.keys()
    )
    right = {label: [] for label in levels}
    for doc, row in zip(nlp.pipe(TEXTS), MIXED, strict=True):
        label = doc._.uq["uq_textcat"]["label"]
        threshold = summary["threshold"].get(label)
        assert doc._.abstain == (None if threshold is None else doc._.confidence < threshold)
        if doc._.abstain is False:
            right[label].append(label == row["label"])
    figures = figures_of(nlp, MIXED, tmp_path / "rows.spacy")
    for label, some in right.items():
        own = figures["per_label"][label]
        assert own["answered_precision"] == pytest.approx(np.mean(some))
        exact = stats.binomtest(sum(some), len(some)).proportion_ci()
        assert (own["answered_low"], own["answered_high"]) == pytest.approx(exact)
        assert figures["promises"]["precision"]["per_label"][label]["verdict"] == "kept"
    assert figures["per_label"]["billing"]["answered_precision"] is None


def test_a_refused_label_is_named_with_what_it_would_take():
    with pytest.raises(CalibrationError, match=r"For 'refund': .*can support .* more lab") as error:
        calibrated_to(TEXTCAT, precision={"delivery": 0.6, "refund": 0.99})
    assert "delivery" not in str(error.value)
    with pytest.raises(CalibrationError, match=r"has a level for \['refnud'\]"):
        calibrated_to(TEXTCAT, precision={"refnud": 0.6})
    with pytest.raises(ValueError, match="has no label"):
        calibrated_to(TEXTCAT, precision={})


def test_the_keys_are_the_datas_labels():
    nlp = forgetful(TEXTCAT)
    examples, names = examples_for(nlp, MIXED), {"billing": "money", "refund": "money"}
    for example, row in zip(examples, MIXED, strict=True):
        example.reference.cats = {names.get(row["label"], row["label"]): 1}
    calibrate(nlp, examples, label_map=names, precision={"money": 0.7})
    promised = {d._.uq["uq_textcat"]["label"] for d in nlp.pipe(TEXTS) if d._.abstain is not None}
    assert promised == names.keys()


def test_a_label_set_is_answered_if_it_has_a_promised_label():
    nlp, _ = calibrated_to(MULTILABEL, precision={"question": 0.8, "refund": 0.6})
    for record in (doc._.uq["uq_textcat_multilabel"] for doc in nlp.pipe(TEXTS)):
        assert (record["abstain"] is None) == {"question", "refund"}.isdisjoint(record["labels"])


def test_entities_and_tags():
    nlp, _ = calibrated_to(NER, precision={"MONEY": 0.6}, recall={"PERSON": 0.85, "MONEY": 0.9})
    docs = list(nlp.pipe(TEXTS))
    flags = {(ent.label_ == "MONEY", ent._.abstain is None) for doc in docs for ent in doc.ents}
    assert flags == {(True, False), (False, True)}
    found, near = [], set()
    for doc, row in zip(docs, MIXED, strict=True):
        spans = {(c["start_char"], c["end_char"], c["label"]) for c in doc._.candidates}
        near |= {x for *_, x in spans - {(e.start_char, e.end_char, e.label_) for e in doc.ents}}
        people = (span for span in row["spans"] if span["label"] == "PERSON")
        found += [(span["start"], span["end"], "PERSON") in spans for span in people]
    assert np.mean(found) > 0.85 and near <= {"PERSON", "MONEY"}

    nlp, _ = calibrated_to(TAGGER, precision={"WORD": 0.95})
    docs = list(nlp.pipe(row["text"] for row in HELD_OUT))
    flags = [[(t.tag_, t._.uq["uanet_tagger"]["abstain"]) for t in doc] for doc in docs]
    assert all((tag == "WORD") == (flag is not None) for some in flags for tag, flag in some)
    for doc, some in zip(docs, flags, strict=True):
        seen = {flag for _, flag in some}
        assert doc._.abstain == next(flag for flag in (True, None, False) if flag in seen)


def calibrated_under_other_names(coverage):
    """The data calls the model's "refund" and "billing" both "money"."""
    nlp, label_map = clone(trained(TEXTCAT)), {"refund": "money", "billing": "money"}
    examples = examples_for(nlp, HELD_OUT)
    for example in examples:
        cats = example.reference.cats
        cats["money"] = cats.pop("refund") + cats.pop("billing")
    calibrate(nlp, examples, coverage=coverage, label_map=label_map)
    return nlp


def test_coverage_takes_the_names_of_the_data():
    with pytest.raises(CalibrationError, match="Name each label as the data does"):
        calibrated_under_other_names(dict.fromkeys(INTENTS, 0.5))
    money = {"refund", "billing"}
    nlp = calibrated_under_other_names(dict.fromkeys(set(INTENTS) - money, 0.5) | {"money": 0.8})
    docs = nlp.pipe(row["text"] for row in HELD_OUT if row["label"] in money)
    held = [not money.isdisjoint(doc._.uq["uq_textcat"]["label_set"]) for doc in docs]
    assert 0.8 <= np.mean(held) <= 0.9


def test_coverage_that_was_saved_under_the_models_labels_keeps_its_thresholds():
    others = dict.fromkeys(set(INTENTS) - {"refund", "billing"}, 0.5)
    nlp = calibrated_under_other_names(others | {"money": 0.8})
    saved = to_plain(nlp.get_pipe("uq_textcat").calibration.current())
    coverage = saved["promises"]["coverage"]
    del coverage["uses_data_names"]
    coverage["level"] = coverage["at_worst"] = others | {"refund": 0.95, "billing": 0.8}
    opened = from_plain(saved).promises["coverage"]
    assert opened.level == opened.floor == others | {"money": 0.8}
    assert np.array_equal(opened.thresholds, coverage["thresholds"])
