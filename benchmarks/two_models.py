"""Cascades and distillation: what they cost, what they give, and whether they keep their word."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.cascades.blending import (
    DRAFT_ALONE,
    STRONG_ALONE,
    WEIGHTS,
    CascadePredictions,
    choose_weight,
    quality_curve,
)
from spacy_uq.cascades.collectors import WeighingCollector
from spacy_uq.cascades.fitting import cascade_in, compare, fit, join
from spacy_uq.cascades.routing import SEND_ALL, Comparison, RoutingRequest, Units, fit_routing
from spacy_uq.core.calibration.request import Request
from spacy_uq.core.evidence import Evidence
from spacy_uq.core.predictions import Detail
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Row
from spacy_uq.files.write.output import Output
from spacy_uq.files.write.records import write_records
from spacy_uq.pipeline.storage.loading import open_pipeline
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.model_choice import choose_recipe

from .headline import NER
from .large_models import BERT_NER, SST2, kept_pipeline
from .runs import Workspace, kept
from .scoring import unannotated
from .splits import Run, evidence_of, halves, judged_run, mean_of, outcomes, without_features
from .tables import figure, table
from .timing import forget_words, least_cpu_seconds

CORPORA = ("conll2003", "clinc150", "yelp_polarity")
_DEV_DOCS, _TIMED_DOCS, _SPLITS = 108, 40, 100
_YELP_TAUGHT, _YELP_FRESH = 2000, 1000
_PRECISION = Request({"precision": 0.97})
_MPNET = "sentence-transformers/all-mpnet-base-v2"
_SENTIMENTS = {"NEGATIVE": "negative", "POSITIVE": "positive"}


def _folder(workspace: Workspace) -> Path:
    return workspace.models / "two_models"


def _sample(docs: Sequence[Doc], count: int) -> list[Doc]:
    return random.Random(0).sample(docs, count)


def _examples(nlp: Language, docs: Sequence[Doc]) -> list[Example]:
    """Entities are found in the corpus's own tokens and sentences."""
    return [Example(unannotated(nlp, doc, raw=bool(doc.cats)), doc) for doc in docs]


def _set_threshold(nlp: Language, threshold: float) -> None:
    pipe = cascade_in(nlp)
    pipe.fitted = replace(pipe.fitted, routing=replace(pipe.fitted.routing, threshold=threshold))


def _by_weight(nlp: Language, docs: Sequence[Doc]) -> dict[float, Evidence]:
    weights = (DRAFT_ALONE, *WEIGHTS)
    collector = WeighingCollector(nlp, cascade_in(nlp), Detail(signals=True), weights=weights)
    collector.add_all(_examples(nlp, docs))
    return {weight: without_features(each) for weight, each in collector.by_weight().items()}


def _units(evidence: Evidence) -> Units:
    assert isinstance(evidence.predictions, CascadePredictions)
    return evidence.predictions.units


def _quality(evidence: Evidence) -> float:
    return 2 * evidence.right.sum() / (len(evidence) + len(evidence.truths))


def _chain_runs(by_weight: dict[float, Evidence], request: Request) -> list[Run]:
    """The weight is chosen anew on each calibration half, as `calibrate` chooses it."""
    runs = []
    for part in halves(len(by_weight[STRONG_ALONE].docs), _SPLITS):
        weight = choose_weight({each: by_weight[each].of_docs(part) for each in WEIGHTS})
        evidence = by_weight[weight]
        runs.append(judged_run(evidence.of_docs(part), evidence.of_docs(~part), request))
    return runs


def _alone_runs(nlp: Language, docs: Sequence[Doc]) -> list[Run]:
    evidence = without_features(evidence_of(nlp, _examples(nlp, docs), _PRECISION))
    parts = halves(len(evidence.docs), _SPLITS)
    return [judged_run(evidence.of_docs(p), evidence.of_docs(~p), _PRECISION) for p in parts]


def _precision(runs: list[Run]) -> list[str]:
    answered = [run["precision"]["answered"] if "precision" in run else 0 for run in runs]
    auroc = mean_of(runs, "auroc")
    return [auroc, outcomes(runs, "precision"), figure(float(np.mean(answered)), 1, 100)]


def _agreement(comparison: Comparison, level: float) -> list[str]:
    """Fitted on random halves, and judged on the others."""
    found = []
    for part in halves(len(comparison.docs), _SPLITS):
        threshold = fit_routing(
            comparison.of_docs(part), RoutingRequest.of(level, None, 0.1)
        ).threshold
        fresh = comparison.of_docs(~part)
        measured, _, high = fresh.agreement_at(threshold)
        found.append([measured, high, fresh.units.share_under(threshold)])
    measured, high, sent = np.array(found).T
    counts = f"{len(found)} / {(measured < level).sum()} / {(high < level).sum()}"
    return [str(level), counts, figure(measured.mean(), 1, 100), figure(sent.mean(), 1, 100)]


def _words_a_second(nlp: Language, words: int, run: Callable[[Language], object]) -> dict:
    """In CPU time."""
    fast, strong = (inner.nlp for inner in cascade_in(nlp).inner_pipelines)

    def afresh(each: Language) -> None:
        forget_words(fast)
        run(each)

    pipelines = {"fast": fast, "strong": strong, "cascade": nlp}
    for each in pipelines.values():
        each("The first call sets things up.")
    rivals = {name: partial(afresh, each) for name, each in pipelines.items()}
    return {name: words / seconds for name, seconds in least_cpu_seconds(rivals, 1).items()}


def _on_strings(path: Path, docs: Sequence[Doc]) -> dict[str, float]:
    texts, words = [doc.text for doc in docs], sum(map(len, docs))
    return _words_a_second(spacy.load(path), words, lambda each: list(each.pipe(texts)))


def _entity_chain(workspace: Workspace, strong: Language) -> Language:
    return join(spacy.load(workspace.best(NER)), strong, {}, None)


def entities(workspace: Workspace) -> dict[str, Any]:
    nlp = _entity_chain(workspace, kept_pipeline(BERT_NER, workspace.models))
    dev = _sample(workspace.docs("conll2003", "dev"), _DEV_DOCS)
    test = workspace.docs("conll2003", "test")
    fit(nlp, [example.x for example in _examples(nlp, dev)], RoutingRequest.of(None, 1, 0.1))
    on_dev = _by_weight(nlp, dev)
    curve = quality_curve(on_dev[DRAFT_ALONE], on_dev[STRONG_ALONE], SEND_ALL)
    # Five times the strong model's speed leaves room for under a fifth of its work.
    budget = max((point for point in curve if point[0] < 0.18), key=lambda point: point[1])[0]
    everything = _by_weight(nlp, test)
    # A budget needs no labels, so it is fitted on the texts to be read. Later news is harder.
    units, weight = _units(everything[STRONG_ALONE]), choose_weight({x: on_dev[x] for x in WEIGHTS})
    threshold, of_dev = (
        units.threshold_for(budget),
        _units(on_dev[STRONG_ALONE]).threshold_for(budget),
    )
    comparison = compare(
        nlp, [example.x for example in _examples(nlp, test)]
    ).without_training_texts
    _set_threshold(nlp, of_dev)
    at_budget = choose_weight({x: found for x, found in _by_weight(nlp, dev).items() if x})
    _set_threshold(nlp, threshold)
    some, drafts = _by_weight(nlp, test), everything[DRAFT_ALONE]
    return {
        "threshold": threshold,
        "sent": units.share_under(threshold),
        "quality": [_quality(x) for x in (drafts, everything[STRONG_ALONE], some[STRONG_ALONE])],
        "calibrated_on_dev": [at_budget, _quality(some[at_budget])],
        "with_devs_threshold": quality_curve(drafts, everything[STRONG_ALONE], of_dev)[-1],
        "every_sentence": [
            [x, _quality(everything[x]), judged_run(on_dev[x], everything[x], Request())["auroc"]]
            for x in (DRAFT_ALONE, weight, STRONG_ALONE)
        ],
        "agreement": _agreement(comparison, 0.97),
        "precision": {
            "the fast model alone": _precision(_alone_runs(cascade_in(nlp).fast.nlp, test)),
            "the cascade": _precision(_chain_runs(some, _PRECISION)),
            "every sentence sent": _precision(_chain_runs(everything, _PRECISION)),
        },
    }


def entity_speed(workspace: Workspace, threshold: float) -> dict[str, float]:
    nlp = _entity_chain(workspace, open_pipeline(f"hf:{BERT_NER}"))
    docs = _sample(workspace.docs("conll2003", "test"), _TIMED_DOCS)
    fit(nlp, [doc[:3].text for doc in docs[:10]], RoutingRequest.of(None, 1, 0.1))
    _set_threshold(nlp, threshold)

    def run(each: Language) -> None:
        list(map(each.make_doc, (doc.text for doc in docs)))  # timed, though the corpus has tokens
        list(each.pipe(unannotated(each, doc, raw=False) for doc in docs))

    return _words_a_second(nlp, sum(map(len, docs)), run)


def intent_teacher(workspace: Workspace) -> Path:
    """The few-shot classifier with its most accurate encoder, on all of the training set."""
    if not (path := _folder(workspace) / "clinc150-teacher").exists():
        docs = workspace.docs("clinc150", "train")
        rows = [Row("", doc.text, [top_label(doc)]) for doc in docs]
        data = Dataset("clinc150", "textcat", rows, sorted(set(map(top_label, docs))))
        training = TrainingData.only_to_train_on(data)
        options = ModelOptions(config="textcat_few_shot", encoder=_MPNET)
        with Output(path, force=True, source="-", folder=True).folder() as folder:
            choose_recipe(training, options).fit(training).nlp.to_disk(folder)
    return path


def _distilled(path: Path, teacher: Any, docs: Sequence[Doc], **options: Any) -> Path:
    if not path.exists():
        texts = Output(path.with_suffix(".jsonl"), force=True, source="-")
        write_records(({"text": doc.text} for doc in docs), texts)
        commands.distill(teacher, texts.path, path, **options)
    return path


def intent_chain(workspace: Workspace) -> Path:
    """The dev texts are new to the teacher, so the promise is made on those."""
    docs = [*workspace.docs("clinc150", "train"), *workspace.docs("clinc150", "dev")]
    path = _folder(workspace) / "clinc150"
    return _distilled(path, intent_teacher(workspace), docs, agreement=0.98)


def _reviews(workspace: Workspace) -> tuple[list[Doc], list[Doc]]:
    docs = list(workspace.docs("yelp_polarity", "test"))
    random.Random(0).shuffle(docs)
    return docs[:_YELP_TAUGHT], docs[_YELP_TAUGHT : _YELP_TAUGHT + _YELP_FRESH]


def review_chain(workspace: Workspace) -> Path:
    if (path := _folder(workspace) / "yelp").exists():
        return path
    teacher = kept_pipeline(SST2, workspace.models)
    options = {"agreement": 0.95, "label_map": _SENTIMENTS, "steps": 200}
    return _distilled(path, teacher, _reviews(workspace)[0], **options)


def _classified(nlp: Language, docs: Sequence[Doc], level: float) -> dict:
    threshold = cascade_in(nlp).fitted.routing.threshold
    comparison, some = (
        compare(nlp, [doc.text for doc in docs]).without_training_texts,
        _by_weight(nlp, docs),
    )
    _set_threshold(nlp, SEND_ALL)
    strong = _by_weight(nlp, docs)[STRONG_ALONE]
    return {
        "sent": comparison.units.share_under(threshold),
        "as_saved": comparison.agreement_at(threshold),
        "quality": [_quality(x) for x in (some[DRAFT_ALONE], strong, some[STRONG_ALONE])],
        "agreement": _agreement(comparison, level),
        "precision": {
            "the fast model alone": _precision(_alone_runs(cascade_in(nlp).fast.nlp, docs)),
            "the cascade": _precision(_chain_runs(some, _PRECISION)),
        },
    }


def intents(workspace: Workspace) -> dict[str, Any]:
    nlp = spacy.load(intent_chain(workspace))
    return _classified(nlp, workspace.docs("clinc150", "test"), 0.98)


def reviews(workspace: Workspace) -> dict[str, Any]:
    nlp = spacy.load(review_chain(workspace))
    cascade_in(nlp).strong.nlp = kept_pipeline(SST2, workspace.models)
    return _classified(nlp, _reviews(workspace)[1], 0.95)


def intent_speed(workspace: Workspace) -> dict[str, float]:
    return _on_strings(intent_chain(workspace), _sample(workspace.docs("clinc150", "test"), 1500))


def review_speed(workspace: Workspace) -> dict[str, float]:
    return _on_strings(review_chain(workspace), _reviews(workspace)[1][:80])


def train(workspace: Workspace) -> None:
    workspace.train(NER)
    intent_chain(workspace)
    review_chain(workspace)


def measured(workspace: Workspace, measure: Any, *arguments: Any) -> Any:
    folder = workspace.timings if "speed" in measure.__name__ else _folder(workspace)
    return kept(folder / f"{measure.__name__}.json", lambda: measure(workspace, *arguments))


def report(workspace: Workspace) -> str:
    works = {"CoNLL-2003": entities, "CLINC150": intents, "Yelp": reviews}
    found = {name: measured(workspace, work) for name, work in works.items()}
    conll = found["CoNLL-2003"]
    speeds = [
        measured(workspace, entity_speed, conll["threshold"]),
        measured(workspace, intent_speed),
        measured(workspace, review_speed),
    ]
    rows = [
        [name, figure(own["sent"], 1, 100), *(figure(x, 1, 100) for x in own["quality"])]
        + [f"{x:,.0f}" for x in speed.values()]
        + [f"{speed['cascade'] / speed['strong']:.1f}"]
        for (name, own), speed in zip(found.items(), speeds, strict=True)
    ]
    three = ["fast", "strong", "cascade"]
    header = ["Test set", "Sent on, %", *(f"Quality, {x}" for x in three)]
    made = "Made / short / broken"
    return "\n".join(
        [
            table([*header, *(f"Words a second, {x}" for x in three), "Speed-up"], rows),
            table(
                ["Test set", "`agreement`", made, "Measured, %", "Sent on, %"],
                [[name, *own["agreement"]] for name, own in found.items()],
            ),
            table(
                ["Test set", "`precision=0.97` on", "Error AUROC", made, "Answered, %"],
                [[x, on, *row] for x, own in found.items() for on, row in own["precision"].items()],
            ),
            table(
                ["CoNLL-2003, all sent: strong weight", "F1", "Error AUROC, calibrated on dev"],
                [[x, figure(f1, 1, 100), figure(y, 3)] for x, f1, y in conll["every_sentence"]],
            ),
            "Calibrated on dev, the strong weight is {} and F1 {:.2%}.".format(
                *conll["calibrated_on_dev"]
            ),
            "With dev's threshold, {:.1%} is sent on for an F1 of {:.1%}.\n".format(
                *conll["with_devs_threshold"]
            ),
        ]
    )
