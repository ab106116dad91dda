"""A calibration survives saving and any override that leaves the scores alone, and no other."""

import warnings

import pytest
import spacy
from spacy.util import load_config

import spacy_uq

from ..support import HELD_OUT, NER, clone, examples_for, leaves, trained
from .fixtures import SAVED, TEXTS

pytestmark = pytest.mark.filterwarnings("ignore:.*W095")  # saved by an earlier spaCy
# Between them, every architecture.
OURS = ("uq_textcat", "aleatoric", "mc", "uanet_ner", "variational", "crf")


def other_value(value):
    if isinstance(value, bool):
        return not value
    return value + 0.2 if isinstance(value, float) else 2 * (value or 1)


def overrides(block, prefix):
    for key, value in block.items():
        if isinstance(value, dict):
            yield from overrides(value, f"{prefix}.{key}")
        elif isinstance(value, int | float) or key == "max_length":
            yield f"{prefix}.{key}", other_value(value)


def raw_scores(nlp):
    (_, pipe), docs = nlp.pipeline[0], [nlp.make_doc(" ".join(TEXTS * 6))]
    (scores,) = pipe.predict(docs)
    probs = scores.measures.probs if hasattr(scores, "measures") else scores.probs
    return dict(leaves(probs.tolist()))


@pytest.mark.parametrize("name", OURS)
def test_an_override_that_changes_scores_withdraws_a_calibration(name):
    path = SAVED / "format_1" / name
    config, nlp = load_config(path / "config.cfg"), spacy.load(path)
    component, expected, outcomes = nlp.pipe_names[0], raw_scores(nlp), set()
    block = config["components"][component]["model"]
    for key, value in overrides(block, f"components.{component}.model"):
        try:
            changed = spacy.load(
                path, vocab=nlp.vocab, exclude=["vocab", "tokenizer"], config={key: value}
            )
        except ValueError:  # the weights do not fit
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            same = raw_scores(changed) == pytest.approx(expected, abs=1e-6)
            holds = changed(TEXTS[0])._.uq[component]["calibrated"]
        assert same or not holds, key
        outcomes.add(holds)
    assert outcomes == {True, False}


def test_an_override_is_noticed_in_the_new_format_too(tmp_path):
    spacy.load(SAVED / "format_1/variational").to_disk(tmp_path)
    nlp = spacy.load(tmp_path, config={"components.uanet_tagger.model.encoder.dropout": 0.7})
    with pytest.warns(UserWarning, match="encoder.dropout was 0.25 and is 0.7"):
        assert not nlp(TEXTS[0])._.uq["uanet_tagger"]["calibrated"]


@pytest.mark.parametrize("threshold", [0.35, 0.7])
def test_a_tuned_threshold_survives_json(threshold, tmp_path):
    nlp = clone(trained(NER))
    nlp.get_pipe("uanet_ner").cfg["threshold"] = threshold
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT))
    nlp.to_disk(tmp_path)
    assert spacy.load(tmp_path)(TEXTS[0])._.uq["uanet_ner"]["calibrated"]
