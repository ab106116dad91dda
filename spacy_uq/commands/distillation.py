"""`spacy-uq distill`."""

import math
import random
from collections.abc import Mapping
from contextlib import closing
from itertools import compress
from pathlib import Path

from spacy.language import Language
from typing_extensions import Unpack

from ..cascades.fitting import candidates, cascade_in, fit, join
from ..cascades.kept_replies import KeptReplies
from ..cascades.routing import RoutingSummary, Wish
from ..cascades.stages import StrongStage
from ..cascades.teaching import TaughtDataset, taught
from ..core.copies import copy_groups, normalised
from ..core.promises.refusal import MIN_DOCS, CalibrationError
from ..files.labelled.dataset import Dataset, LabelledFile
from ..files.reader import Reading
from ..files.rows import DataError, Row, counted, log, quoted
from ..files.write.model_output import ModelOutput
from ..files.write.output import Output
from ..pipeline.sources.protocol import Source
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..stats.guarantees import needed_for_promise
from ..training import loop as training_loop
from ..training.config import choose_config, component_in, fit_length
from ..training.language import suitable_language
from ..training.model_choice import ModelOptions
from ..training.parts import FEWEST_TEXTS
from .cascading import read_texts, save_with_report, with_a_bar

# Each held-out part's share of the texts, and the most that it gets.
_TO_COMPARE, _TO_PROMISE, _DEV = (0.1, 1000), (0.2, 3000), (0.08, 1000)
_MOST_HELD_OUT = 0.5


def _teacher_of(nlp: Language, component: str | None, label_map: Mapping[str, str]) -> StrongStage:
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


def _gold_rows(path: str | Path, teacher: Source, names: set[str], reading: Reading) -> Dataset:
    multilabel = teacher.task == "textcat_multilabel"
    data = LabelledFile(path, reading, known=names, multilabel=multilabel).dataset(teacher.task)
    if names and (unknown := sorted(set(data.labels) - names)):
        raise DataError(
            f"{data.name}: the teacher never gives {quoted(unknown, 200)}, so its answers would "
            "contradict these rows. If only the names differ, pass --label-map."
        )
    return data


def _divided(
    rows: list[Row], gold: list[Row], teacher: Source, wish: Wish, seed: int
) -> tuple[list[Row], list[Row]]:
    """The texts to train on, and those that are new to both models. Near-copies stay together."""
    rows = [row for row in rows if row.text.strip()]
    numbers = copy_groups(row.text for row in rows + gold).tolist()
    copies: dict[int, list[Row]] = {}
    for number, row in zip(numbers, rows, strict=False):
        copies.setdefault(number, []).append(row)
    for number in numbers[len(rows) :]:
        copies.pop(number, None)
    order = random.Random(seed).sample(list(copies), len(copies))
    groups = [copies[number] for number in order]
    seen = set(compress(numbers, teacher.trained_on([row.text for row in rows])))
    new = [i for i, number in enumerate(order) if number not in seen]
    (share, most), needed = _TO_COMPARE, FEWEST_TEXTS
    if wish.agreement is not None:
        share, most = _TO_PROMISE
        needed = (
            MIN_DOCS if teacher.task == "ner" else needed_for_promise(wish.agreement, wish.risk)
        )
    # A promise that only just has enough texts must send everything on.
    wanted = max(min(math.ceil(share * len(groups)), most), 3 * needed)
    held = set(new[: min(wanted, int(_MOST_HELD_OUT * len(groups)))])
    if len(held) < max(needed, FEWEST_TEXTS):
        raise CalibrationError(
            f"Comparing student and teacher takes {max(needed, FEWEST_TEXTS)} different texts "
            f"that the teacher was not trained on, and as many again to train on. There are "
            f"{len(groups):,} in all, and {len(new):,} are new to the teacher."
        )
    rest = (row for i, group in enumerate(groups) if i not in held for row in group)
    training = list({normalised(row.text): row for row in rest}.values())
    return training, [row for i in sorted(held) for row in groups[i]]


def _student(
    data: TaughtDataset, gold: list[Row], gold_dev: list[Row], options: ModelOptions, lang: str
) -> Language:
    count = 0 if gold_dev else max(min(round(_DEV[0] * len(data.rows)), _DEV[1]), 2)
    if len(data.rows) < FEWEST_TEXTS // 2 or not data.labels:
        raise DataError(f"{data.name}: the teacher's answers are too few to learn from.")
    dev = data.subset(gold_dev or data.rows[:count])
    training = TaughtDataset(
        data.name, data.task, data.rows[count:] + gold, data.labels, data.probs
    )
    lang = suitable_language(data, options.lang or lang, named=bool(options.lang) or lang != "en")
    asked = {"mode": None, "encoder": None, "lang": lang, "vectors": options.vectors}
    config = choose_config(data.task, None, seed=options.seed, **asked)  # type: ignore[arg-type]
    if data.task != "ner":
        config["initialize"]["components"] = {component_in(config, data.task): {"soft": True}}
    fit_length(config, training, options.steps)
    log.info(f"Training on {counted(len(training.rows), 'text')}, {len(gold):,} of them labelled.")
    return training_loop.fit(config, training, dev, options.gpu, "Training the student")


def distill(
    teacher: ModelLike,
    data: str | Path,
    output: str | Path,
    *,
    labelled: str | Path | None = None,
    dev: str | Path | None = None,
    agreement: float | None = None,
    risk: float = 0.1,
    answers: str | Path | None = None,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    lang: str | None = None,
    vectors: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> RoutingSummary:
    """Train a fast model on a teacher's answers for unlabelled texts, and save it to `output`.

    labelled: a file whose rows are trained on with their own labels.
    dev: a labelled file that chooses the checkpoint, in place of some of the teacher's answers.
    agreement: save student and teacher as a cascade that promises this.
    answers: the file that keeps the teacher's answers. By default it is OUTPUT.answers.
    label_map: what the student is to call the teacher's labels.

    Returns how the two agree, on texts that neither was trained on.
    """
    wish, renamed = Wish.of(agreement, 0 if agreement is None else None, risk), label_map or {}
    inputs, models = [labelled, dev, data], [teacher, vectors]
    target = ModelOutput(output, report=True, force=force, source=inputs, models=models)
    kept = Path(answers or f"{target.path}.answers")
    if target.covers(kept):
        raise ValueError(f"answers (--answers) must name a file outside {output} and its report.")
    Output(kept, force=True, source=inputs, models=models)  # only checked: it is added to in place
    if steps is not None and steps < 1:
        raise ValueError(f"steps must be at least 1: got {steps}.")
    rows = read_texts(data, {**reading, "label_column": None})
    stage = _teacher_of(open_pipeline(teacher, gpu, component), component, renamed)
    names = {renamed.get(label, label) for label in stage.known or ()}
    gold, gold_dev = (
        [] if path is None else _gold_rows(path, stage.source, names, reading).rows
        for path in (labelled, dev)
    )
    training, held_out = _divided(rows, gold + gold_dev, stage.source, wish, seed)
    options = ModelOptions(lang=lang, vectors=vectors, steps=steps, seed=seed, gpu=gpu)
    with closing(KeptReplies(stage, kept)) as asked:
        log.info(f"The teacher's answers are kept in {kept}.")
        lessons = taught(asked, training, str(data), renamed)
        if asked.n_reused:
            log.info(f"Reused {counted(asked.n_reused, 'answer')} from {kept}.")
        student = _student(lessons, gold, gold_dev, options, stage.nlp.lang or "en")
        (learnt,) = student.pipe_labels.values()
        known = {theirs: ours for theirs, ours in renamed.items() if ours in learnt}
        nlp = join(student, stage.nlp, known, stage.component)
        pipe = cascade_in(nlp)
        asked.known, plain, pipe.strong = pipe.strong.known, pipe.strong, asked
        fit(nlp, with_a_bar(held_out, "Comparing the two"), wish)
        plain.probe, pipe.strong = asked.probe, plain
    save_with_report(student if agreement is None else nlp, pipe.summary, target)
    return pipe.summary
