"""The names that programs may rely on: those that the code offers and the manual documents.

To regenerate the list, run `python -m tests.release.surface > tests/release/surface.txt`.
"""

import inspect
import json
import tempfile
from pathlib import Path
from typing import Literal, get_args

import spacy
import srsly
import typer
from spacy.language import Language
from spacy.tokens import DocBin
from spacy.util import registry

import spacy_uq
from spacy_uq import commands
from spacy_uq.commands.shell.app import build_app
from spacy_uq.core.predictions import Task
from spacy_uq.core.promises.refusal import Refusal
from spacy_uq.files.reader import FORMAT_NAMES, Reading
from spacy_uq.integrations.presidio import UQNlpEngine
from spacy_uq.integrations.ray import Predictor
from spacy_uq.models.nn.classifier import Mode
from spacy_uq.pipeline.annotation import attributes
from spacy_uq.pipeline.annotation.export import results
from spacy_uq.pipeline.components.training_texts import forget_all
from spacy_uq.redaction.stand_ins import Style
from spacy_uq.tables.calibration import ScoreCalibration
from spacy_uq.training.config import shipped_configs

from .. import traffic
from ..support import (
    CASCADES,
    CUSTOM_SPANS,
    HELD_OUT,
    INTENTS,
    NER,
    ROWS,
    TAGGER,
    TEXTCAT,
    clone,
    examples_for,
    promises,
    trained,
)
from .fixtures import SAVED, TEXTS, score_calibrations
from .manual import documented

FACTORIES = (
    "uq_textcat",
    "uq_textcat_multilabel",
    "uanet_ner",
    "uanet_tagger",
    "uq_confidence",
    "uq_huggingface",
    "uq_cascade",
)


def arguments(name, function):
    yield name
    if inspect.isclass(function) and issubclass(function, Exception):
        return
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        if p.name == "self" or p.kind == p.VAR_KEYWORD:
            continue
        place = f" at {position}" if p.kind == p.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({p.name}{'' if p.default is p.empty else f'={p.default!r}'}){place}"


def _python():
    for module in (spacy_uq, commands):
        for name in module.__all__:
            yield from arguments(f"{module.__name__}.{name}", getattr(module, name))
    for kind in (UQNlpEngine, Predictor):
        yield from arguments(f"{kind.__module__}.{kind.__name__}", kind)
    for name in ("apply", "check_drift", "to_disk", "summary"):
        member = getattr(ScoreCalibration, name)
        yield from arguments(f"ScoreCalibration.{name}", getattr(member, "fget", member))
    yield from (f"reading {key}" for key in Reading.__annotations__)


def _spacy():
    spacy.blank("en")
    for name in FACTORIES:
        meta = Language.get_factory_meta(name)
        for key, value in meta.default_config.items():
            yield f"factory {name} {key}={json.dumps(value, sort_keys=True)}"
        yield from (f"factory {name} scores {key}" for key in meta.default_score_weights)
    for kind in ("architectures", "scorers", "callbacks", "augmenters", "tokenizers", "optimizers"):
        for name, function in getattr(registry, kind).get_all().items():
            if name.startswith("spacy-uq."):
                yield from (
                    line.partition(" at ")[0] for line in arguments(f"{kind} {name}", function)
                )
    for kind, _, names in attributes._EXTENSIONS:
        yield from (f"extension {kind.__name__}._.{name}" for name in names)
    yield from (f"config {name}" for name in shipped_configs())


def _records():
    for path in (SAVED / "format_1").glob("*/config.cfg"):
        nlp = spacy.load(path.parent)
        for doc in nlp.pipe(TEXTS):
            for owner in (doc, *doc.ents, *doc):
                keys = {key for record in owner._.uq.values() for key in record}
                yield from (f"record {type(owner).__name__} {key}" for key in keys)
        for result in results(nlp, TEXTS):
            yield from (f"result {key}" for key in result)
            for part in ("ents", "tags", "candidates"):
                yield from (f"result {part} {key}" for item in result.get(part, ()) for key in item)


def _keys(prefix, value):
    """Of nested dicts, leaving out the levels whose keys are labels."""
    for key, item in value.items():
        yield f"{prefix} {key}"
        for inner in item.values() if key == "per_label" else [item]:
            if isinstance(inner, dict) and inner.keys().isdisjoint([*INTENTS, "PERSON"]):
                yield from _keys(f"{prefix} {key}", inner)


def _reports():
    """The keys of `calibrate`'s summaries and of `evaluate`'s JSON."""
    by_label = {"precision": 0.4, "coverage": dict.fromkeys(INTENTS, 0.5)}
    asked = [(case, promises(case)) for case in (TEXTCAT, NER, TAGGER)] + [(TEXTCAT, by_label)]
    for_people = {"precision": 0.3, "recall": 0.3, "redact": 0.8}
    asked.append((NER, {name: {"PERSON": level} for name, level in for_people.items()}))
    with tempfile.TemporaryDirectory() as folder:
        for case, levels in asked:
            nlp, path = clone(trained(case)), Path(folder, "rows.spacy")
            forget_all(nlp.get_pipe(case.factory).model)  # The held-out rows have too few people.
            examples = examples_for(nlp, ROWS if "redact" in levels else HELD_OUT)
            DocBin(docs=[example.reference for example in examples]).to_disk(path)
            (summary,) = spacy_uq.calibrate(nlp, examples, **levels).values()
            yield from _keys("summary", summary)
            (figures,) = commands.evaluate(nlp, path).values()
            yield from _keys("evaluate", figures)
    result = next(
        each for each in results(nlp, [row["text"] for row in ROWS]) if each["redactions"]
    )
    yield from (f"result {key}" for key in result)
    yield from (f"result redactions {key}" for key in result["redactions"][0])
    yield "record Doc redactions"
    yield from (f"summary refused {key}" for key in ("asked", *Refusal("", None, None).figures))
    nlp.add_pipe(TEXTCAT.factory, source=clone(trained(TEXTCAT)))
    yield "result components"
    yield from (f"result components {key}" for key in results(nlp, TEXTS)[0]["components"][0])


def _other_models():
    yield from (f"record Doc {key}" for key in trained(CUSTOM_SPANS)("a")._.uq["custom_spans"])
    for fitted, _ in score_calibrations().values():
        yield from (f"summary {key}" for key in fitted.summary)


def _cascades():
    """What a cascade adds to the records, results and figures of any component."""
    nlp = clone(trained(CASCADES[1]))
    pipe, examples = nlp.get_pipe("uq_cascade"), examples_for(nlp, HELD_OUT)
    attributes = ("agreement", "failures", "summary")
    yield from (f"uq_cascade.{name}" for name in attributes if hasattr(pipe, name))
    yield from _keys("uq_cascade.summary", pipe.summary)
    yield from _keys("summary", spacy_uq.calibrate(nlp, examples)["uq_cascade"])
    doc, (result,) = nlp(TEXTS[0]), results(nlp, TEXTS[:1])
    for owner in (doc, *doc.ents):
        yield from (f"record {type(owner).__name__} {key}" for key in owner._.uq["uq_cascade"])
    yield from (f"result {key}" for key in result)
    yield from (f"result ents {key}" for key in result["ents"][0])
    with tempfile.TemporaryDirectory() as folder:
        DocBin(docs=[eg.reference for eg in examples[:30]]).to_disk(path := Path(folder, "a.spacy"))
        yield from _keys("evaluate", commands.evaluate(nlp, path)["uq_cascade"])


def _in_use():
    """The keys of audits, repairs, `monitor` and `compare`, as the commands give them."""
    nlp, name, rows = traffic.classifier(), "lookup", traffic.tickets(1, 900, unknown=0.2)
    levels = {"precision": {"billing": 0.9, "refund": 0.9}, "coverage": 0.9}
    spacy_uq.calibrate(nlp, traffic.examples(nlp, traffic.tickets(0, 800)), audit=0.5, **levels)
    yield from (f"record Doc {key}" for key in nlp("a")._.uq[name])
    with tempfile.TemporaryDirectory() as folder:
        labelled, routed = Path(folder, "labelled.jsonl"), Path(folder, "routed.jsonl")
        srsly.write_jsonl(labelled, rows)
        commands.predict(nlp, labelled, routed)
        served = list(srsly.read_jsonl(routed))
        yield from (f"result {key}" for key in served[0])
        reviewed = [x | {"corrected": x.pop("input")["label"]} for x in served]
        srsly.write_jsonl(routed, reviewed)
        yield from _keys("monitor", commands.monitor(nlp, routed)[name])
        yield from _keys("compare", commands.compare(nlp, traffic.classifier(), labelled)[name])
    (summary,) = spacy_uq.calibrate(
        nlp, traffic.shown(nlp, rows), precision=0.6, reviewed=True
    ).values()
    yield from _keys("summary", summary)


def _flags():
    root = typer.main.get_command(build_app(commands.COMMANDS))
    for name, command in {"": root, **root.commands}.items():
        for p in command.params:
            for flag in (*p.opts, *p.secondary_opts):
                yield " ".join(filter(None, ("spacy-uq", name, flag)))
    for setting, choices in {
        "format": Literal[FORMAT_NAMES],
        "mode": Mode,
        "task": Task,
        "style": Style,
    }.items():
        yield from (f"{setting} {choice}" for choice in get_args(choices))


def offered():
    """List every name that the code offers, whether or not the manual documents it."""
    parts = _python, _spacy, _records, _reports, _other_models, _cascades, _in_use, _flags
    return sorted({line for part in parts for line in part()})


if __name__ == "__main__":
    print(*sorted(documented(offered())), sep="\n")
