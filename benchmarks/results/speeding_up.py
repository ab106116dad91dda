"""A student and a cascade that `distill` makes from a Hugging Face teacher, with no labels."""

import functools
import random
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from spacy.language import Language
from spacy.tokens import Doc

from scripts.corpora import top_label
from spacy_uq import commands
from spacy_uq.cascades.fitting import cascade_in, compare
from spacy_uq.cascades.routing import Comparison, RoutingRequest, fit_routing
from spacy_uq.core.promises.protocol import verdict_on
from spacy_uq.stats.rates import Estimate

from ..runs import Workspace
from ..tables import table
from ..timing import forget_words, least_cpu_seconds
from .judging import Outcome, counts, percent, random_parts
from .keeping import folder_of, jsonl_file, kept_result
from .teacher import SST2, kept_pipeline

CORPORA = ("yelp_polarity",)
AGREEMENT, SPLITS = 0.95, 200
_MOST_WORDS, _TAUGHT, _FRESH, _TIMED, _STEPS = 100, 1000, 500, 200, 300
_LABEL_MAP = {"NEGATIVE": "negative", "POSITIVE": "positive"}


def _reviews(workspace: Workspace, count: int, *splits: str) -> list[Doc]:
    """Sample the shorter reviews, since the teacher takes minutes to read even those."""
    docs = [doc for split in splits for doc in workspace.docs("yelp_polarity", split)]
    short = [doc for doc in docs if len(doc.text.split()) <= _MOST_WORDS]
    return random.Random(0).sample(short, count)


def _cascade(workspace: Workspace) -> Path:
    if not (path := folder_of(workspace) / "cascade").exists():
        docs = _reviews(workspace, _TAUGHT, "train", "dev")
        texts = jsonl_file(workspace, "reviews", ({"text": doc.text} for doc in docs))
        teacher = kept_pipeline(SST2, workspace.models)
        commands.distill(
            teacher, texts, path, agreement=AGREEMENT, label_map=_LABEL_MAP, steps=_STEPS
        )
    return path


def _pipelines(nlp: Language) -> dict[str, Language]:
    pipe = cascade_in(nlp)
    return {"Teacher": pipe.strong.nlp, "Student": pipe.fast.nlp, "Cascade": nlp}


def _agreement(comparison: Comparison, half: Any) -> Outcome:
    routing = fit_routing(comparison.of_docs(half), RoutingRequest.of(AGREEMENT, None, 0.1))
    figures: Any = comparison.of_docs(~half).agreement_at(routing.threshold)
    return {"verdict": verdict_on(AGREEMENT, Estimate(*figures))}


@kept_result
def quality(workspace: Workspace) -> dict[str, Any]:
    nlp, docs = spacy.load(_cascade(workspace)), _reviews(workspace, _FRESH, "test")
    pipe, texts = cascade_in(nlp), [doc.text for doc in docs]
    pipe.strong.nlp = kept_pipeline(SST2, workspace.models)
    labels = {
        title: np.array([top_label(doc).lower() for doc in each.pipe(texts)])
        for title, each in _pipelines(nlp).items()
    }
    comparison = compare(nlp, texts).without_training_texts
    halves = random_parts(len(comparison.docs), len(comparison.docs) // 2, SPLITS)
    return {
        "accuracy": {x: np.mean(labels[x] == list(map(top_label, docs))) for x in labels},
        "agreement": {x: np.mean(labels[x] == labels["Teacher"]) for x in labels},
        "sent": comparison.units.share_under(pipe.fitted.routing.threshold),
        "outcomes": [_agreement(comparison, half) for half in halves],
    }


@kept_result
def words_a_second(workspace: Workspace) -> dict[str, float]:
    pipelines = _pipelines(spacy.load(_cascade(workspace)))
    docs = _reviews(workspace, _FRESH, "test")[:_TIMED]

    def read(nlp: Language) -> None:
        forget_words(pipelines["Student"])
        list(nlp.pipe(doc.text for doc in docs))

    for nlp in pipelines.values():
        nlp("The first call sets things up.")
    rivals = {title: functools.partial(read, nlp) for title, nlp in pipelines.items()}
    seconds = least_cpu_seconds(rivals, rounds=1)
    return {title: sum(map(len, docs)) / seconds[title] for title in seconds}


def train(workspace: Workspace) -> None:
    quality(workspace)


def report(workspace: Workspace) -> str:
    found, speeds = quality(workspace), words_a_second(workspace)
    rows = [
        [
            x,
            percent(found["accuracy"][x]),
            percent(found["agreement"][x]),
            f"{round(speed, -2):,.0f}",
        ]
        for x, speed in speeds.items()
    ]
    return f"""
`distill --agreement {AGREEMENT}` gets {_TAUGHT:,} unlabelled Yelp reviews of up to {_MOST_WORDS}
words, and DistilBERT fine-tuned on SST-2 as its teacher. The table is from one run, on {_FRESH}
other such reviews.

{table(["Model", "Accuracy", "Agreement with the teacher", "Words/s"], rows)}
From so few texts, the student alone is well behind its teacher. The cascade closes most of that gap
by sending {percent(found["sent"])} of the reviews to the teacher. Set again on half of the reviews
and judged on the rest, its promise of agreement scores {counts(found["outcomes"])}.
"""
