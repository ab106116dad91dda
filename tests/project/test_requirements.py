"""What `spacy package` lists as a pipeline's requirements."""

import spacy
from spacy.cli.package import get_meta

import spacy_uq
from spacy_uq.pipeline.hooks import tokenizer

from ..pipeline.test_few_shot import few_shot, fitted
from ..support import TEXTS, TRAIN


def test_a_cascade_needs_what_its_strong_pipelines_tokenizer_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(tokenizer.TOKENIZER_PACKAGES, "xx", ["some-segmenter"])
    fast = fitted(few_shot(), TRAIN[:30])
    config = {"nlp": {"tokenizer": {"@tokenizers": tokenizer.LANGUAGE_TOKENIZER}}}
    strong = spacy.blank("xx", config=config)
    strong.add_pipe(
        "uq_textcat", config={"model": fast.config["components"]["uq_textcat"]["model"]}
    )
    spacy_uq.save(spacy_uq.cascade(fast, fitted(strong, TRAIN[:30]), TEXTS, budget=0.5), tmp_path)
    first, second = sorted(get_meta(tmp_path, {})["requirements"])
    assert first == "some-segmenter" and second.startswith(("spacy-uq", "spacy_uq"))
