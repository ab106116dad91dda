"""Every component on a mock GPU. These show where data is, and nothing of a real GPU's kernels."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import spacy
import torch
from thinc.api import Adam, RAdam, get_current_ops, set_current_ops, to_numpy

import spacy_uq
from spacy_uq.integrations.ray import Predictor
from spacy_uq.models.border import LazyModuleShim
from spacy_uq.models.task import network_of
from spacy_uq.pipeline.storage import loading

from ..mock_gpus import gpu, is_on_device
from ..support import (
    CASCADES,
    CNN,
    HELD_OUT,
    HF_NER,
    HF_TEXTCAT,
    KINDS,
    NER,
    SEQUENCE_MODEL,
    STOCK_NER,
    TEXTCAT,
    TEXTS,
    TRAIN,
    Case,
    assert_same,
    blank,
    calibrated,
    examples_for,
    train,
    trained,
    twin,
)
from ..tiny_models import save_tiny

SOME = ["", *TEXTS[:4]]
OTHER_HEADS = [Case("uq_textcat", mode) for mode in ("aleatoric", "mc")]
every_gpu = pytest.mark.parametrize("kind", ["cuda", "mps"])


def in_a_thread(machine, work):
    def run():
        with machine.hardware():
            assert get_current_ops().name == "numpy"
            return work()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


def test_the_mocks_refuse_what_gpus_do():
    with gpu("cuda"):
        ops, tensor = get_current_ops(), torch.ones(2, device="cuda:0")
        with pytest.raises(RuntimeError, match="two devices"):
            tensor + torch.ones(2)
        with pytest.raises(TypeError, match="cannot become a numpy array"):
            (tensor * 2)[:1].numpy()
        with pytest.raises(TypeError, match="given a numpy array"):
            ops.alloc1f(2) + np.ones(2)
        with pytest.raises(TypeError, match="call .get"):
            np.asarray(ops.alloc1f(2))
        assert tensor.cpu().numpy().sum() + to_numpy(ops.alloc1f(2)).sum() == 2
    with gpu("mps"), pytest.raises(TypeError, match="no float64"):
        torch.ones(2).to("mps").double()


@pytest.mark.filterwarnings("error:.*calibrated with", "ignore:.*stays on the CPU")
@pytest.mark.parametrize(
    ("kind", "case"),
    [("cuda", case) for case in (*KINDS, *CASCADES, *OTHER_HEADS)]
    + [("mps", case) for case in (TEXTCAT, NER, HF_NER, CASCADES[1])],
    ids=str,
)
def test_a_calibrated_pipeline_answers_as_on_the_cpu_in_any_thread(kind, case):
    expected = list(calibrated(case).pipe(SOME))
    with gpu(kind) as machine:
        nlp = twin(calibrated(case))
        assert_same(nlp.pipe(SOME), expected)
        assert_same(in_a_thread(machine, lambda: list(nlp.pipe(SOME))), expected)


@pytest.mark.parametrize(
    ("kind", "make_optimizer", "case"),
    [("cuda", Adam, TEXTCAT), ("cuda", RAdam, NER), ("mps", Adam, NER), ("mps", RAdam, TEXTCAT)],
)
def test_training_saves_the_averages_that_a_cpu_would(kind, make_optimizer, case):
    def averaged():
        nlp, optimizer = twin(original), make_optimizer(0.02, use_averages=True)
        spacy.util.fix_random_seed(0)
        for start in (0, 4, 8):
            nlp.update(examples_for(nlp, TRAIN[start : start + 4]), sgd=optimizer)
        with nlp.use_params(optimizer.averages):
            return nlp.to_bytes()

    original = trained(case)
    with gpu(kind):
        saved = averaged()
    assert_same(*(blank(case).from_bytes(data).pipe(SOME) for data in (saved, averaged())))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_tiny(tmp_path_factory.mktemp("encoder"), "BertModel", num_hidden_layers=3))


def architecture(name, **settings):
    return {"@architectures": f"spacy-uq.{name}.v1", **settings}


def built(name, encoder):
    """A pipeline for each architecture that the default models lack."""
    if name in ("few-shot", "spelling"):
        nlp = spacy.blank("en")
        model = architecture("FewShotClassifier") | {
            "name": encoder if name == "few-shot" else None
        }
        nlp.add_pipe("uq_textcat", config={"model": model})
        return nlp
    words = SEQUENCE_MODEL["tok2vec"]
    pretrained = architecture("PretrainedEmbed", words=words, width=8) | {"name": encoder}
    paper = architecture(
        "VocabularyEmbed", width=8, max_words=50, min_count=1, characters=architecture("IntNet")
    )
    case, model = {
        "pretrained": (NER, {"tok2vec": pretrained}),
        "paper": (
            NER,
            {"tok2vec": paper, "encoder": architecture("VariationalBiLSTM", hidden_width=8)},
        ),
        "crf": (NER, {"crf": True, "refiner": None}),
        "lstm": (TEXTCAT, {"encoder": architecture("TextLSTM"), "max_length": 12}),
        "transformer": (TEXTCAT, {"encoder": architecture("TextTransformer")}),
        "thinc": (TEXTCAT, {"tok2vec": CNN}),
    }[name]
    return blank(case, **model)


@every_gpu
@pytest.mark.filterwarnings("ignore:.*max_length")
@pytest.mark.parametrize(
    "name", ["few-shot", "spelling", "pretrained", "paper", "crf", "lstm", "transformer", "thinc"]
)
def test_other_architectures_train_and_then_load_on_a_cpu(kind, name, encoder):
    with gpu(kind) as machine:
        nlp = built(name, encoder)
        in_a_thread(machine, lambda: train(nlp, examples_for(nlp, TRAIN[:12]), epochs=0))
        in_a_thread(machine, lambda: nlp.update(examples_for(nlp, TRAIN[12:16])))
        shims = [shim for node in nlp.pipeline[0][1].model.walk() for shim in node.shims]
        assert name == "spelling" or any(is_on_device(next(x.module.parameters())) for x in shims)
        docs, saved = list(nlp.pipe(SOME)), nlp.to_bytes()
    assert_same(built(name, encoder).from_bytes(saved).pipe(SOME), docs)


def test_an_encoder_that_was_converted_for_a_cpu_stays_there_and_says_so(encoder):
    nlp = built("pretrained", encoder)
    train(nlp, examples_for(nlp, TRAIN[:12]), epochs=0)
    expected, saved = list(nlp.pipe(SOME)), nlp.to_bytes()
    with gpu("cuda"), pytest.warns(UserWarning, match="stays on the CPU"):
        assert_same(built("pretrained", encoder).from_bytes(saved).pipe(SOME), expected)


@pytest.mark.parametrize("case", [NER, STOCK_NER], ids=str)
def test_calibrating_gives_what_a_cpu_gives(case):
    def answers():
        nlp = twin(original)
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT[:40]))
        return list(nlp.pipe(SOME))

    original = trained(case)
    with gpu("cuda"):
        docs = answers()
    assert_same(docs, answers())


@every_gpu
@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_a_cascade_may_draft_on_compiled_code_and_ask_a_gpu(kind, case, monkeypatch):
    def answers(strong):
        return list(spacy_uq.cascade(fast, strong, TEXTS, budget=0.5).pipe(TEXTS[:8]))

    def predict(shim, inputs, real=LazyModuleShim.predict):
        ran_in_torch.add(shim.home.type)
        return real(shim, inputs)

    fast, ran_in_torch = twin(trained(case)), set()
    monkeypatch.setattr(LazyModuleShim, "predict", predict)
    with gpu(kind):
        docs = answers(twin(trained(case)))
    assert ran_in_torch == {kind}
    assert {doc._.uq["uq_cascade"]["stage"] for doc in docs} == {"fast", "strong"}
    assert_same(docs, answers(trained(case)))


@every_gpu
@pytest.mark.parametrize("case", [TEXTCAT, NER], ids=str)
def test_learning_from_probabilities_as_a_student_or_a_rehearsal_does(kind, case):
    def loss():
        nlp = twin(original)
        optimizer, examples = nlp.resume_training(), examples_for(nlp, HELD_OUT[:4])
        spacy.util.fix_random_seed(0)
        return nlp.rehearse(examples, sgd=optimizer)[case.factory]

    original = trained(case)
    with gpu(kind):
        there = loss()
    assert there == pytest.approx(loss(), rel=1e-3) and there > 0


def test_a_predictor_takes_its_gpu_to_the_thread_that_ray_calls_it_in(monkeypatch):
    def predict():
        return len(predictor({"id": [1], "text": TEXTS[:1]})), get_current_ops()

    original = trained(STOCK_NER)
    with gpu("cuda") as machine:
        ops = get_current_ops()
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(loading, "has_cupy_gpu", True)
        monkeypatch.setattr(spacy, "require_gpu", lambda _: set_current_ops(ops))
        predictor = Predictor(twin(original), gpu=0)
        assert in_a_thread(machine, predict) == (1, ops)


def test_a_hugging_face_model_keeps_to_the_device_of_its_pipeline():
    def is_there(nlp):
        model = nlp.pipeline[0][1].load().classifier.checkpoint.model
        return is_on_device(next(model.parameters()))

    of_the_cpu = pickle.dumps(trained(HF_TEXTCAT))
    with gpu("cuda") as machine:
        nlp = blank(HF_TEXTCAT)
        assert in_a_thread(machine, lambda: is_there(nlp))  # its first use fetches the model
        assert not is_there(pickle.loads(of_the_cpu))


def test_to_cpu_moves_the_network_and_later_weights():
    saved = trained(TEXTCAT).to_bytes()
    with gpu("cuda"):
        nlp = blank(TEXTCAT).from_bytes(saved)
        model = nlp.get_pipe(TEXTCAT.factory).model
        list(nlp.pipe(SOME))
        model.to_cpu()
        assert_same(nlp.pipe(SOME), trained(TEXTCAT).pipe(SOME))
        nlp.from_bytes(saved)
        assert not is_on_device(next(network_of(model).module.parameters()))


@pytest.mark.parametrize("version", ["12.4", "13.0"])
def test_a_missing_cupy_names_the_extra_for_torchs_cuda(version, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.version, "cuda", version)
    monkeypatch.setattr(loading, "has_cupy_gpu", False)
    with pytest.raises(ImportError, match=f"'cuda{version[:2]}x' extra"):
        loading.use_device(0)


def test_apples_gpu_is_number_zero(monkeypatch):
    asked = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(spacy, "require_gpu", asked.append)
    loading.use_device(0)
    assert asked == [0]
    with pytest.raises(ValueError, match="GPU 1 was asked for"):
        loading.use_device(1)
