"""spaCy's own commands, and the methods that it expects of a trainable component."""

import numpy as np
import pytest
import spacy
import torch
from spacy.cli.debug_data import debug_data
from spacy.cli.debug_model import debug_model
from spacy.cli.find_threshold import find_threshold
from spacy.tokens import DocBin
from spacy.training import Example
from spacy.util import load_config, load_model_from_config
from thinc.api import Adam
from torch.nn import functional as F

from ..support import (
    CASCADES,
    HELD_OUT,
    HF_TEXTCAT,
    MULTILABEL,
    NER,
    ROOT,
    STOCK_NER,
    TAGGER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    assert_same,
    blank,
    calibrated,
    every_factory,
    example_for,
    examples_for,
    train,
    trained,
    twin,
    weights,
)
from .test_training import unannotated, with_listener

FEW_SHOT = {"@architectures": "spacy-uq.FewShotClassifier.v1", "name": None}
SHIPPED = {TEXTCAT: "textcat", MULTILABEL: "textcat_multilabel", NER: "ner", TAGGER: "tagger"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    nlp, path = spacy.blank("en"), tmp_path_factory.mktemp("corpus") / "docs.spacy"
    DocBin(docs=[example_for(nlp, row).reference for row in TRAIN[:40]]).to_disk(path)
    return path


def paths(corpus):
    return {"paths.train": str(corpus), "paths.dev": str(corpus)}


@pytest.mark.parametrize(
    ("name", "overrides"),
    [(name, {}) for name in SHIPPED.values()] + [("textcat_few_shot", {"paths.transformer": None})],
)
def test_debug_model(name, overrides, corpus, capsys):
    config = load_config(ROOT / f"configs/{name}.cfg", paths(corpus) | overrides, interpolate=True)
    nlp = load_model_from_config(config)
    shown = dict.fromkeys(["print_after_training", "print_prediction", "parameters"], True)
    debug_model(config, config["training"], nlp, nlp.pipeline[0][1], print_settings=shown)
    assert "model looks good" in capsys.readouterr().out


def test_debug_data(corpus, capsys):
    with pytest.raises(SystemExit):  # its status for too few examples
        debug_data(ROOT / "configs/ner.cfg", config_overrides=paths(corpus), silent=False)
    printed = capsys.readouterr().out
    assert "Pipeline can be initialized with data" in printed and "40 training docs" in printed
    assert "Named Entity Recognition" not in printed  # as the manual says


@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_the_model_takes_plain_docs_only_to_predict(case):
    nlp = trained(case)
    pipe, docs = nlp.get_pipe(case.factory), [nlp.make_doc(text) for text in ["", *TEXTS[:3]]]
    output, (scores,) = pipe.model.predict(docs), pipe.predict(docs)
    if case.classifies:
        np.testing.assert_allclose(output.measures.probs, scores.measures.probs, atol=1e-6)
    else:
        np.testing.assert_allclose(output.draft.probs, scores.draft.probs, atol=1e-6)
    with pytest.raises(ValueError, match="Call the component's update"):
        pipe.model.begin_update(docs)


@pytest.mark.parametrize(
    ("case", "key"), [(MULTILABEL, "cats_micro_f"), (NER, "ents_ece")], ids=str
)
def test_find_threshold(case, key, corpus, tmp_path):
    trained(case).to_disk(tmp_path)
    best, score, scores = find_threshold(
        tmp_path, corpus, case.factory, "threshold", key, n_trials=3
    )
    assert len(set(scores.values())) > 1
    nlp = spacy.load(tmp_path, config={f"components.{case.factory}.threshold": float(best)})
    assert nlp.evaluate(spacy.training.Corpus(corpus)(nlp))[key] == score


@every_factory
def test_get_loss_is_torchs_cross_entropy(case):
    nlp = trained(case)
    pipe, annotated = nlp.get_pipe(case.factory), examples_for(nlp, HELD_OUT[:6])
    examples = [*annotated, unannotated(nlp, ""), unannotated(nlp, TEXTS[0])]
    loss, gradient = pipe.get_loss(examples, pipe.predict([eg.predicted for eg in examples]))
    (scores,) = pipe.predict([eg.predicted for eg in annotated])
    if case.classifies:
        probs = torch.tensor(scores.measures.probs)
        truth = torch.tensor([[eg.y.cats[label] for label in pipe.labels] for eg in annotated])
    else:
        probs = torch.tensor(scores.probs)
        truth = torch.tensor(np.concatenate([gold.targets for gold in pipe.gold(annotated)]))
    if case == MULTILABEL:
        logits = probs.logit().requires_grad_()
        expected = F.binary_cross_entropy_with_logits(logits, truth) * truth.shape[1]
    else:
        expected = F.cross_entropy(logits := probs.log().requires_grad_(), truth)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-3)
    np.testing.assert_allclose(gradient[: len(probs)], logits.grad, atol=1e-5)
    assert len(gradient) > len(probs) and not gradient[len(probs) :].any()


@every_factory
def test_rehearsing_brings_back_what_was_forgotten(case):
    def answers():
        scores = pipe.predict(example.predicted for example in raw)[0]
        return scores.measures.probs if case.classifies else scores.probs

    nlp = twin(trained(case))
    pipe, optimizer = nlp.get_pipe(case.factory), nlp.resume_training(sgd=Adam(0.01))
    raw = [unannotated(nlp, text) for text in ["", *TEXTS[:12]]]
    before, only = answers(), pipe.labels[0]
    lopsided = {"cats": {x: x == only for x in pipe.labels}, "entities": [f"U-{only}"]}
    for _ in range(12):
        examples = [Example.from_dict(nlp.make_doc("the"), lopsided | {"tags": [only]})]
        nlp.update(examples, sgd=optimizer)
    forgotten = np.abs(answers() - before).mean()
    for _ in range(20):
        assert nlp.rehearse(raw, sgd=optimizer)[case.factory] > 0
    assert np.abs(answers() - before).mean() < 0.7 * forgotten


def test_every_component_of_a_pipeline_rehearses():
    nlp = spacy.blank("en")
    pipes = [nlp.add_pipe(case.factory, source=twin(trained(case))) for case in (TEXTCAT, NER)]
    before = list(map(weights, pipes))
    nlp.rehearse([unannotated(nlp, text) for text in TEXTS[:4]], sgd=nlp.resume_training())
    assert all(weights(pipe) != old for pipe, old in zip(pipes, before, strict=True))


def test_a_component_that_cannot_rehearse_says_why():
    few_shot = spacy.blank("en")
    few_shot.add_pipe("uq_textcat", config={"model": FEW_SHOT})
    listening = with_listener(NER)
    for nlp in (few_shot, listening):
        train(nlp, examples_for(nlp, TRAIN[:12]), epochs=0).resume_training()
    reasons = {few_shot: "keeps all", listening: "replace_listeners"}
    for nlp, reason in (reasons | {twin(trained(NER)): "resume_training"}).items():
        before = weights(pipe := nlp.pipeline[-1][1])
        with pytest.warns(UserWarning, match=f"does not rehearse.*{reason}"):
            nlp.rehearse([unannotated(nlp, TEXTS[0])])
        assert weights(pipe) == before


@pytest.mark.parametrize("case", [TEXTCAT, NER, HF_TEXTCAT], ids=str)
def test_the_model_can_be_excluded(case, tmp_path):
    saved = calibrated(case).get_pipe(case.factory)
    data = saved.to_bytes(exclude=["model", "vocab"])
    assert len(data) < len(saved.to_bytes(exclude=["vocab"])) - 20_000
    assert blank(case).get_pipe(case.factory).from_bytes(data).labels == saved.labels
    saved.to_disk(tmp_path, exclude=["model"])
    nlp = twin(trained(case))
    with pytest.raises(ValueError, match=r'no such file.*exclude=\["model"\]'):
        nlp.get_pipe(case.factory).from_disk(tmp_path)
    nlp.get_pipe(case.factory).from_disk(tmp_path, exclude=["model"])
    assert_same(nlp.pipe(TEXTS[:4]), calibrated(case).pipe(TEXTS[:4]))


@pytest.mark.parametrize("case", [TEXTCAT, STOCK_NER, CASCADES[0]], ids=str)
def test_the_calibration_can_be_excluded(case):
    saved, without = calibrated(case).get_pipe(case.factory), {"exclude": ["calibration"]}
    nlp = twin(trained(case))
    pipe = nlp.get_pipe(case.factory)
    assert pipe.from_bytes(saved.to_bytes(**without)).calibration.current() is None
    assert pipe.from_bytes(saved.to_bytes(), **without).calibration.current() is None
    assert pipe.from_bytes(saved.to_bytes()).calibration.current() is not None
