"""Training a fast student on a teacher's answers."""

import math
import random
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path

from spacy.language import Language
from spacy.util import is_package

from ...core.copies import copy_groups, normalised
from ...core.predictions import Task
from ...core.promises.refusal import MIN_DOCS, CalibrationError
from ...files.labelled.customers import customers_to_hold_out
from ...files.labelled.dataset import Dataset, LabelledFile
from ...files.reader import Reading
from ...files.rows import DataError, Row, counted, log, quoted
from ...pipeline.sources.protocol import Source
from ...stats.guarantees import needed_for_promise
from ...stats.rates import NO_CUSTOMER
from ...training.checks import FEWEST_TEXTS
from ...training.config import ModelOptions, load_config_for
from ...training.labelled_files import TrainingData
from ...training.model_choice import choose_recipe, recipe_for
from ...training.parts import set_aside_dev
from ...training.recipes.network import NetworkRecipe
from ..fitting import candidates
from ..routing import RoutingRequest
from ..strong_stage import StrongStage
from .teaching import TaughtDataset

# The share of the texts that is held out, and the most texts, without and with a promise.
_TO_COMPARE, _TO_PROMISE = (0.1, 1000), (0.2, 3000)
_MOST_HELD_OUT = 0.5


def teacher_of(nlp: Language, component: str | None, label_map: Mapping[str, str]) -> StrongStage:
    """Find the one component of `nlp` that can teach, and wrap it so that it can be asked."""
    if len(found := candidates(nlp, component)) != 1:
        raise ValueError(
            "The teacher must be one classifier or entity recogniser, and this has "
            f"{[source.filed_under for source in found.values()]}. Name one with --component."
        )
    ((name, source),) = found.items()
    stage = StrongStage(nlp, name, None)
    stage.known = stage.labels if source.labels else None
    if stage.known and (unknown := sorted(label_map.keys() - set(stage.known))):
        raise ValueError(f"--label-map has {unknown}, which are not among the teacher's labels.")
    return stage


def check_student(task: Task, options: ModelOptions) -> None:
    """Refuse a config or vectors that cannot be used, before the teacher is asked anything."""
    if options.config is not None:
        config = load_config_for(task, options.config, options)
        if not isinstance(recipe_for(config, task, options), NetworkRecipe):
            raise ValueError(
                f"A student must be a network, and {options.config} is not one. Leave out "
                "--config, or name the config of a network."
            )
    if (vectors := options.vectors) and not (is_package(vectors) or Path(vectors).exists()):
        raise FileNotFoundError(
            f"The vectors {vectors} are neither a folder nor an installed pipeline. To install one "
            f"of spaCy's, run `python -m spacy download {vectors}`."
        )


def gold_rows(path: str | Path, teacher: Source, names: set[str], reading: Reading) -> Dataset:
    """Read a labelled file, whose labels must be among the teacher's `names`."""
    multilabel = teacher.task == "textcat_multilabel"
    data = LabelledFile(path, reading, known=names, multilabel=multilabel).dataset(teacher.task)
    if names and (unknown := sorted(set(data.labels) - names)):
        raise DataError(
            f"{data.name}: the teacher never gives {quoted(unknown, 200)}, so its answers would "
            "contradict these rows. If only the names differ, pass --label-map."
        )
    return data


def _shuffled(copies: dict[int, list[Row]], seed: int) -> list[int]:
    """Put the groups of copies in a random order, in which each customer's stay together."""
    rng = random.Random(seed)
    order = rng.sample(list(copies), len(copies))
    customers = customers_to_hold_out([copies[number][0] for number in order]).tolist()
    place = {customer: rng.uniform(0, len(order)) for customer in customers}
    places = [i if each == NO_CUSTOMER else place[each] for i, each in enumerate(customers)]
    return [number for _, number in sorted(zip(places, order, strict=True))]


def divide_texts(
    rows: list[Row], gold: list[Row], teacher: Source, request: RoutingRequest, seed: int
) -> tuple[list[Row], list[Row]]:
    """Divide the texts into those that train the student, and those that compare the two models.

    The second part is new to both models. Near-copies stay together, and so do the texts of every
    customer but the one at the cut. Copies of the `gold` rows are in neither part.
    """
    rows = [row for row in rows if row.text.strip()]
    numbers = copy_groups(row.text for row in rows + gold).tolist()
    copies: dict[int, list[Row]] = {}
    for number, row in zip(numbers, rows, strict=False):
        copies.setdefault(number, []).append(row)
    for number in numbers[len(rows) :]:
        copies.pop(number, None)
    order = _shuffled(copies, seed)
    groups = [copies[number] for number in order]
    seen = set(compress(numbers, teacher.trained_on([row.text for row in rows])))
    new = [i for i, number in enumerate(order) if number not in seen]
    (share, most), needed = _TO_COMPARE, FEWEST_TEXTS
    if request.agreement is not None:
        share, most = _TO_PROMISE
        needed = (
            MIN_DOCS
            if teacher.task == "ner"
            else needed_for_promise(request.agreement, request.risk)
        )
    # With only just enough texts for its promise, a cascade would send every text to the teacher.
    wanted = max(min(math.ceil(share * len(groups)), most), 3 * needed)
    held = set(new[: min(wanted, int(_MOST_HELD_OUT * len(groups)))])
    if len(held) < max(needed, FEWEST_TEXTS):
        raise CalibrationError(
            f"Comparing student and teacher takes {max(needed, FEWEST_TEXTS)} different texts "
            f"that the teacher was not trained on, and as many again to train on. There are "
            f"{len(groups):,} in all, and {len(new):,} are new to the teacher. Give more texts."
        )
    rest = (row for i, group in enumerate(groups) if i not in held for row in group)
    training = list({normalised(row.text): row for row in rest}.values())
    return training, [row for i in sorted(held) for row in groups[i]]


def train_student(
    lessons: TaughtDataset,
    gold: list[Row],
    gold_dev: list[Row],
    options: ModelOptions,
    teacher_lang: str | None,
) -> Language:
    """Train a network on the teacher's answers and on the `gold` rows, which people labelled.

    `gold_dev` picks the checkpoint. If it is empty, some of the teacher's answers do.
    """
    if len(lessons.rows) < FEWEST_TEXTS // 2 or not lessons.labels:
        raise DataError(
            f"{lessons.name}: the teacher's answers are too few to learn from. Give more texts."
        )
    if options.lang is None and teacher_lang != "en":  # English is a default, and says little.
        options = replace(options, lang=teacher_lang)
    training: Dataset
    if gold_dev:
        training, dev = lessons, lessons.subset(gold_dev)
    else:
        training, dev = set_aside_dev(lessons, options.seed)
    data = TrainingData.only_to_train_on(lessons.subset([*training.rows, *gold]))
    recipe = choose_recipe(data, options, among=[NetworkRecipe])
    if data.task != "ner":  # A classifier must be told that its examples hold probabilities.
        recipe.config["initialize"]["components"] = {recipe.component: {"soft": True}}
    texts = counted(len(data.train_only.rows), "text")
    log.info(f"Training on {texts}, {len(gold):,} of them labelled.")
    return recipe.fit(data, dev).nlp
