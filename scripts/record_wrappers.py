"""Run the real spacy-llm and spacy-setfit behind `uq_confidence`, and record what they write.

The tests replay the record, so they need neither package. To make it again, install spacy-llm,
spacy-setfit and setfit in an environment of their own, and run `python -m scripts.record_wrappers`.
"""

import json
import logging
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pydantic.v1
import spacy
import srsly
from setfit import SetFitModel
from spacy.language import Language
from spacy.training import Example
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

# spacy-setfit was written for pydantic 1. It must be imported before spaCy loads its entry points.
sys.modules["pydantic"] = pydantic.v1
from spacy_setfit import SpacySetFit  # noqa: E402

sys.modules["pydantic"] = pydantic
from spacy_llm.registry import registry  # noqa: E402

import spacy_uq  # noqa: E402

ROOT = Path(__file__).parents[1]
LANGUAGE_MODEL, ENCODER = "google/flan-t5-small", "sentence-transformers/all-MiniLM-L6-v2"
ROWS = list(srsly.read_jsonl(ROOT / "assets/support.jsonl"))
TRAINING, HELD_OUT = ROWS[24:120], ROWS[:24]
LABELS = sorted({row["label"] for row in ROWS})


@registry.llm_models("local.FlanT5.v1")
def flan_t5() -> Callable:
    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(LANGUAGE_MODEL)

    def reply(prompt: str) -> Any:
        (pieces,) = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=8)
        return tokenizer.decode(pieces, skip_special_tokens=True)

    return lambda prompts: [list(map(reply, shards)) for shards in prompts]


@Language.factory("saved_setfit")
def saved_setfit(nlp: Language, name: str, folder: str) -> SpacySetFit:
    """Make the real component. spaCy 3.8 rejects the defaults of the package's own factory."""
    return SpacySetFit.from_pretrained(nlp, folder)


def record(factory: str, config: dict, label_map: dict[str, str] | None = None) -> dict[str, Any]:
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, "wrapper", config=config)
    nlp.add_pipe("uq_confidence", config={"component": "wrapper", "reads": "cats"})
    texts = [row["text"] for row in HELD_OUT]
    examples = [
        Example.from_dict(nlp.make_doc(row["text"]), {"cats": {row["label"]: 1}})
        for row in HELD_OUT
    ]
    (summary,) = spacy_uq.calibrate(nlp, examples, label_map=label_map).values()
    rows = [
        # The cats are kept as pairs, since SetFit's keys are numbers.
        {"text": doc.text, "label": row["label"], "cats": list(doc.cats.items())}
        for row, doc in zip(HELD_OUT, nlp.pipe(texts), strict=True)
    ]
    return {"label_map": label_map, "accuracy": summary["accuracy"], "rows": rows}


def main() -> None:
    logging.getLogger().setLevel(logging.WARNING)  # spacy-setfit turns on every library's notes.
    task = {"@llm_tasks": "spacy.TextCat.v3", "labels": LABELS, "exclusive_classes": True}
    config = {"task": task, "model": {"@llm_models": "local.FlanT5.v1"}, "validate_types": False}
    found = {"spacy-llm": record("llm", config)}
    with tempfile.TemporaryDirectory() as folder:
        model = SetFitModel.from_pretrained(ENCODER)
        model.fit([row["text"] for row in TRAINING], [row["label"] for row in TRAINING], 1)
        model.save_pretrained(folder)
        names = {str(i): str(label) for i, label in enumerate(model.model_head.classes_)}
        found["spacy-setfit"] = record("saved_setfit", {"folder": folder}, names)
    for package, model_name in (("spacy-llm", LANGUAGE_MODEL), ("spacy-setfit", ENCODER)):
        path = ROOT / f"tests/pipeline/sources/recorded/{package}.json"
        path.parent.mkdir(exist_ok=True)
        about = {"version": version(package), "model": model_name}
        path.write_text(json.dumps(about | found[package]) + "\n")


if __name__ == "__main__":
    main()
