"""Tiny saved pipelines and Docs. Once a format is released, its folder never changes.

`python -m tests.release.fixtures` adds the folder of a new format.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import spacy
import srsly
from spacy.tokens import DocBin

import spacy_uq
from spacy_uq import commands
from spacy_uq.core.saving import FORMAT_VERSION
from spacy_uq.models.pretrained.checkpoint import Checkpoint
from spacy_uq.models.pretrained.frozen import FrozenEncoder

from ..support import (
    CASCADES,
    HELD_OUT,
    HF_NER,
    HF_TEXTCAT,
    MULTILABEL,
    NER,
    ROWS,
    SPANCAT,
    STOCK,
    STOCK_TAGGER,
    TAGGER,
    TEXTCAT,
    TRAIN,
    Case,
    blank,
    examples_for,
    promises,
    snapshot,
    train,
    trained,
)
from ..tiny_models import WINDOW, save_tiny, tiny_model, tiny_tokenizer

SAVED = Path(__file__).resolve().parent / "saved"
TEXTS = [
    "I was charged $40 twice on Monday, please refund order 88213.",
    "Wo ist mein Päckchen? 日本 It should be in Leeds by 3 March.",
    "",
]


def block(name, /, **settings):
    return {"@architectures": f"spacy-uq.{name}.v1", **settings}


def pipelines():
    """Between them, each component and each architecture that needs no download."""
    subwords = block("SubwordEmbed", width=8, rows=500)
    words = block("VocabularyEmbed", width=8, max_words=300, min_count=1)
    characters = block("CharacterCNN", embedding_width=4, channels=8)
    tokens = block("TokenEmbed", width=16, rows=300, subword_width=8, characters=characters)
    cnn = block("TextCNN", sizes=[3], channels=16, with_mean=True)
    attention = {"width": 8, "heads": 2, "depth": 1}
    yield "uq_textcat", TEXTCAT, {"tok2vec": subwords, "encoder": cnn}
    yield "uq_textcat_multilabel", MULTILABEL, {"tok2vec": subwords, "encoder": cnn}
    yield "uanet_ner", NER, {"tok2vec": tokens, "encoder": block("BiLSTM", hidden_width=16)}
    yield "redaction", NER, {"tok2vec": tokens, "encoder": block("BiLSTM", hidden_width=16)}
    yield "uanet_tagger", TAGGER, {"tok2vec": tokens, "encoder": block("BiLSTM", hidden_width=8)}
    yield from (
        (str(case), case, {}) for case in (*STOCK, STOCK_TAGGER, SPANCAT, HF_TEXTCAT, HF_NER)
    )
    yield from ((str(case), case, {}) for case in CASCADES)
    for mode, encoder in (
        ("aleatoric", block("TextLSTM", hidden_width=8)),
        ("mc", block("TextTransformer", heads=2, inner_width=8)),
        ("plain", block("TextMean")),
    ):
        yield mode, Case("uq_textcat", mode), {"tok2vec": words, "encoder": encoder}
    variational = {
        "tok2vec": words | {"characters": block("IntNet", blocks=1)},
        "refiner_tok2vec": words,
        "encoder": block("VariationalBiLSTM", hidden_width=8),
    }
    yield "variational", TAGGER, variational
    crf = {"encoder": block("RelativeTransformer", **attention), "crf": True, "refiner": None}
    yield "crf", TAGGER, {"tok2vec": words, **crf}
    members = {"@architectures": "spacy-uq.UANet.v2", "members": [1, 2]}
    members |= {"tok2vec": tokens | {"@architectures": "spacy-uq.TokenEmbed.v2"}}
    members |= {
        "encoder": block("BiLSTM", hidden_width=8),
        "refiner": block("Refiner", **attention),
    }
    yield "members", NER, members
    vectors = words | {"@architectures": "spacy-uq.VocabularyEmbed.v2"}
    yield "vectors", TAGGER, {"tok2vec": vectors, "encoder": block("BiLSTM", hidden_width=8)}
    yield "few_shot", TEXTCAT, block("FewShotClassifier", name="tiny", max_anchors=16)
    yield "few_shot_ner", NER, block("FewShotTagger", name="tiny")
    yield (
        "pretrained",
        NER,
        {"tok2vec": block("PretrainedEmbed", name="tiny", words=words, width=8)},
    )


def untrained(case, model):
    """With an encoder of random weights, in place of any that would be downloaded."""
    if "@architectures" in model:
        nlp = spacy.blank("en")
        nlp.add_pipe(case.factory, config={"model": model})
    else:
        nlp = blank(case, **model)
    for node in nlp.pipeline[0][1].model.walk() if case.spacy_trains_it else ():
        for shim in node.shims:
            if isinstance(shim, FrozenEncoder):
                tokenizer = tiny_tokenizer()
                encoder = tiny_model("BertModel", tokenizer)
                shim.hold(Checkpoint(encoder, tokenizer.backend_tokenizer, "encoder", WINDOW))
    return nlp


def under_a_plain_name(case):
    """A pipeline keeps the name of its Hugging Face model, here a temporary folder."""
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe(case.factory, config={"model": "tiny"})
    pipe.use(trained(case).get_pipe(case.factory).load().classifier)
    return nlp


def write_by_command(folder):
    """Add what only `train` saves: evidence, rows' places, unlabelled texts and weak labels."""
    labelled = [{"text": row["text"], "label": row["label"]} for row in ROWS]
    several = [
        {"text": row["text"], "labels": [row["label"], *["question"] * ("?" in row["text"])]}
        for row in ROWS[:70]
    ]
    words = sorted({word for row in ROWS for word in row["text"].split() if word.isalpha()})
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # A pipeline keeps the names of its files and of its encoder.
        save_tiny("tiny", "BertModel", words=words)
        files = {"few": labelled[:40], "weak": labelled[40:60], "inbox": labelled[60:160]}
        for name, rows in (files | {"several": several}).items():
            srsly.write_jsonl(f"{name}.jsonl", rows)
        others = {"weak": "weak.jsonl", "unlabelled": "inbox.jsonl", "encoder": "tiny"}
        commands.train("few.jsonl", folder / "unlabelled", **others)
        commands.train(
            "several.jsonl", folder / "label_precision", encoder="none", label_precision=0.3
        )
        os.chdir(folder)
    for report in folder.glob("*.report.html"):
        report.unlink()


def score_calibrations():
    """By name: one of a table, and the arguments of its `apply`."""
    logits = np.random.default_rng(0).normal(0, 3, (200, 2)).round(1)
    answers, true = (np.where(x > 0, "a", "b") for x in (logits[:, 0], logits.sum(axis=1)))
    rows, sure = logits[:, :1] * [1, -1], np.abs(logits[:, 0]).round()
    log_probs = rows - np.logaddexp(*rows.T)[:, None]
    top_only = np.where(log_probs < -6, -9999.0, log_probs)
    return {
        "placeholders": (
            spacy_uq.calibrate_scores(top_only, true, ["a", "b"], precision=0.8),
            [top_only[:20].tolist()],
        ),
        "logits": (
            spacy_uq.calibrate_scores(rows, true, ["a", "b"], precision=0.8, coverage=0.9),
            [rows[:5].tolist()],
        ),
        "one_score": (
            spacy_uq.calibrate_scores(sure, true, answers, precision=0.8),
            [sure[:5].tolist(), answers[:5].tolist()],
        ),
    }


def write_score_calibrations(folder):
    for name, (fitted, arguments) in score_calibrations().items():
        fitted.to_disk(folder / f"{name}.calibration")
        expected = {"arguments": arguments, "records": fitted.apply(*arguments)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n", "utf-8")


def write(folder):
    folder.mkdir(parents=True)  # never over a released one
    for name, case, model in pipelines():
        if case in CASCADES:
            nlp = trained(case)
        elif case in (HF_TEXTCAT, HF_NER):
            nlp = under_a_plain_name(case)
        else:
            nlp = untrained(case, model)
            for word in TEXTS[0].split() if name == "vectors" else ():
                nlp.vocab.set_vector(word, np.random.normal(size=8).astype("f"))
            train(nlp, epochs=6 if case.scores else 15)
        asked = promises(case) if name in (case.factory, str(case)) else {}
        if name == "plain":  # enough known texts to fill the bank of `novelty`
            asked["reference"] = [f"{a['text']} {b['text']}" for a in TRAIN for b in TRAIN[:7]]
        if name in ("redaction", "few_shot_ner"):
            asked = {"redact": 0.8}
        if name == "aleatoric":
            asked = {"precision": {"refund": 0.2, "delivery": 0.2}, "max_novelty": 0.9}
        if name == "mc":
            asked = {"precision": 0.2, "audit": 0.5}
        if name == "crf":
            asked = {"precision": {"WORD": 0.6}}
        spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), **asked)
        spacy_uq.save(nlp, folder / name)
    write_by_command(folder)
    docs, expected = DocBin(store_user_data=True), {}
    for path in sorted(folder.iterdir()):
        scored = list(spacy.load(path).pipe(TEXTS))
        expected[path.name] = [snapshot(doc) for doc in scored]
        for doc in scored:
            docs.add(doc)
    write_score_calibrations(folder)
    docs.to_disk(folder / "docs.spacy")
    (folder / "expected.json").write_text(json.dumps(expected) + "\n", "utf-8")


if __name__ == "__main__":
    write(SAVED / f"format_{FORMAT_VERSION}")
