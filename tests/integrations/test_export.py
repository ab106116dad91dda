"""`spacy-uq export`, against the pipeline that it was made from."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from spacy_uq import calibrate, commands
from spacy_uq.integrations.onnx_export import scores
from spacy_uq.integrations.onnx_export.predict import Classifier
from spacy_uq.models.few_shot.inputs import Extras
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.frozen import encoder_of
from spacy_uq.models.pretrained.pooling import Pooling
from spacy_uq.pipeline.annotation.export import results

from ..pipeline.components.test_huggingface import pipeline_of
from ..pipeline.test_few_shot import few_shot, fitted
from ..release.fixtures import SAVED
from ..support import (
    HELD_OUT,
    HF_TEXTCAT,
    INTENTS,
    TRAIN,
    calibrated,
    example_for,
    examples_for,
    leaves,
)
from ..tiny_models import save_tiny, tiny_model, tiny_tokenizer

TEXTS = [row["text"] for row in HELD_OUT[60:]]
TEXTS += ["", " ", "\n", "x", "[SEP] 日本語 Zoë 😀", "zq " * 9, " ".join(TEXTS[:9])]


def with_promises(nlp, **promises):
    calibrate(nlp, examples_for(nlp, HELD_OUT[:60]), **promises)
    return nlp


def exported_rows(nlp, folder):
    """Export the pipeline, and return the export's answers once they match the pipeline's."""
    commands.export(nlp, folder)
    rows = list(map(Classifier(folder), TEXTS))
    for row, expected in zip(rows, results(nlp, TEXTS), strict=True):
        wanted = dict(leaves({key: expected[key] for key in row}))
        assert len(row) == 5 and dict(leaves(row)) == pytest.approx(wanted, abs=1e-3)
    return rows


def abstentions(rows):
    return {row["abstain"] for row in rows if row["confidence"] is not None}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Wide enough for its products to be in 8 bits."""
    settings = {"hidden_size": 256, "initializer_range": 0.02}
    return save_tiny(tmp_path_factory.mktemp("encoder"), "BertModel", **settings)


@pytest.fixture(scope="module")
def default(encoder):
    nlp = fitted(few_shot(name=encoder), TRAIN[:2])
    unlabelled = [nlp.make_doc(row["text"]) for row in TRAIN[120:180]]
    extras = Extras(unlabelled, range(1000, 1060), n_random=0)
    found = nlp.pipeline[0][1].fit_closed_form(examples_for(nlp, TRAIN[:120]), extras=extras)
    assert found.settings.context_share and found.settings.spelling_share
    return with_promises(nlp, precision=0.3, coverage=0.5, max_novelty=0.9)


def test_a_classifier_with_context_and_spelling_keeps_every_promise(default, tmp_path):
    rows = exported_rows(default, tmp_path)
    assert abstentions(rows) == {True, False}
    assert {len(row["label_set"] or ()) for row in rows} >= {0, 1}

    # The script must run with none of our dependencies, on a file as Windows saves it.
    hidden = "import runpy, sys; sys.modules.update(spacy=None, torch=None, spacy_uq=None)"
    run = f"{hidden}; runpy.run_path({str(tmp_path / 'predict.py')!r}, run_name='__main__')"
    lines = f"{TEXTS[0]}\r\n\r\n{TEXTS[-3]}\r\n".encode("utf-8-sig") + b"caf\xe9\n"
    done = subprocess.run([sys.executable, "-c", run], input=lines, capture_output=True)
    assert list(map(json.loads, done.stdout.splitlines())) == [rows[0], rows[-7], rows[-3]]
    assert done.returncode == 1 and b"Line 4 of standard input is not UTF-8" in done.stderr


def test_with_no_encoder_and_a_level_for_one_label(tmp_path):
    nlp = fitted(few_shot(), TRAIN)
    calibrate(nlp, examples_for(nlp, HELD_OUT), precision={INTENTS[0]: 0.5}, max_novelty=0.8)
    assert abstentions(exported_rows(nlp, tmp_path)) >= {None, False}
    tiny_tokenizer().backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(ValueError, match="tokenizer.json of the same export"):
        Classifier(tmp_path)


@pytest.mark.parametrize(
    "promises",
    [
        {"label_precision": 0.62, "precision": 0.1, "max_novelty": 0.9, "coverage": 0.9},
        {"precision": {"question": 0.5}},
        {"max_novelty": 0.5},
    ],
    ids=lambda promises: "-".join(promises),
)
def test_multilabel(promises, tmp_path):
    nlp = fitted(few_shot("uq_textcat_multilabel"), TRAIN[:150])
    calibrate(nlp, examples_for(nlp, HELD_OUT), **promises)
    rows = exported_rows(nlp, tmp_path)
    assert len(abstentions(rows)) > 1 and {len(row["labels"] or ()) for row in rows} >= {1, 2}


def sentencepiece_encoder(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁the", *"abcdefghijklmnopqrstuvwxyz"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 3))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>")
    tiny_model("XLMRobertaModel", tokenizer).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "pooling", [Pooling("cls", "the: "), Pooling("weightedmean", "the: ", False), Pooling("max")]
)
def test_a_declared_pooling_and_prompt_on_an_encoder_that_was_not_converted(pooling, tmp_path):
    """This is how a classifier that was trained on a GPU holds its encoder."""
    nlp, plain = few_shot(name="unused"), Checkpoint.read(sentencepiece_encoder(tmp_path))
    encoder_of(nlp.pipeline[0][1].model).hold(replace(plain, pooling=pooling))
    exported_rows(with_promises(fitted(nlp, TRAIN[:30]), coverage=0.8), tmp_path / "served")


def test_a_fine_tuned_classifier(tmp_path):
    assert False in abstentions(exported_rows(calibrated(HF_TEXTCAT), tmp_path))


@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_a_fine_tuned_classifier_with_several_labels_or_one_that_the_data_lacked(problem, tmp_path):
    labels = INTENTS if problem else [*INTENTS, "unseen"]
    architecture = "DistilBertForSequenceClassification"
    nlp = pipeline_of(
        save_tiny(
            tmp_path,
            architecture,
            labels,
            problem_type=problem,
            hidden_dim=8,
            initializer_range=1.0,
        )
    )
    calibrate(nlp, [example_for(nlp, row) for row in HELD_OUT[:60]], coverage=0.8)
    exported_rows(nlp, tmp_path / "served")


@pytest.mark.filterwarnings("ignore:.*W095")  # saved by an earlier spaCy
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("uanet_ner", "not a text classifier"),
        ("uq_textcat", "--config textcat_few_shot"),
        ("uq_cascade-textcat", "export one of the two"),
        ("few_shot", "Train it again"),
    ],
)
def test_what_cannot_be_exported_says_what_to_use(name, advice, tmp_path):
    with pytest.raises(ValueError, match=f"cannot be exported: .*{advice}"):
        commands.export(SAVED / "format_2" / name, tmp_path / "served")
    assert not (tmp_path / "served").exists()


def test_another_architecture_or_no_calibration_is_refused(tmp_path):
    electra = pipeline_of(save_tiny(tmp_path, "ElectraForSequenceClassification"))
    with pytest.raises(ValueError, match="its encoder is electra.* bert, distilbert"):
        commands.export(electra, tmp_path / "served")
    with pytest.raises(ValueError, match="spacy-uq calibrate"):
        commands.export(fitted(few_shot(), TRAIN[:20]), tmp_path / "served")


def test_a_graph_that_differs_from_the_pipeline_replaces_nothing(default, tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_text("in use")
    with pytest.raises(FileExistsError, match="--force"):
        commands.export(default, tmp_path)
    monkeypatch.setattr(scores, "_context", lambda vector, among: vector[:128] * 0)
    with pytest.raises(ValueError, match="the export's .* and the pipeline's"):
        commands.export(default, tmp_path, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["in use"]


def test_a_saved_classifier_starts_without_the_slow_imports(default, tmp_path):
    default.to_disk(tmp_path)
    code = (
        "import spacy, sys; print(spacy.load(sys.argv[1])(sys.argv[2])._.confidence, *sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path, TEXTS[0]], text=True)
    confidence, *modules = printed.split()
    assert {"transformers", "scipy", "sklearn", "numba", "onnx"}.isdisjoint(modules)
    np.testing.assert_allclose(float(confidence), default(TEXTS[0])._.confidence, atol=1e-4)
