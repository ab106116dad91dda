"""The queue of unlabelled texts that are most worth labelling."""

from collections.abc import Mapping, Sequence

import numpy as np
from spacy.language import Language

from ..core.predictions import ClassPredictions, Detail
from ..core.words import share
from ..files.reviewed.draws import Draw
from ..files.rows import Row, Skipped, counted, log
from ..files.write.review_file import Item
from ..pipeline.annotation.export import results
from ..pipeline.components.label_history import LabelHistory
from ..pipeline.judging.collect import scores_of
from ..pipeline.sources.protocol import Source
from ..stats.selection import random_count
from .choosing import next_rows
from .inbox import Inbox
from .learners import learner_for

_USUAL_LEVEL = 0.95
_SHORTLIST = 5


def _level_aimed_at(source: Source) -> float:
    """The precision that the source was last asked for, even if that was refused."""
    asked = source.calibration.asked
    level = asked.get("label_precision") or asked.get("precision") or _USUAL_LEVEL
    return max(level.values()) if isinstance(level, Mapping) else level


def shortlists(nlp: Language, source: Source, texts: Sequence[str]) -> list[list[str]]:
    """The likeliest labels of each text, the best first. They are empty unless it classifies."""
    found: list[list[str]] = []
    docs = map(nlp.make_doc, texts if source.task.startswith("textcat") else ())
    for scores in scores_of(nlp, source, docs):
        if isinstance(predictions := scores.predictions(Detail()), ClassPredictions):
            best = np.argsort(-predictions.probs, axis=1, kind="stable")[:, :_SHORTLIST]
            found += [[predictions.labels[i] for i in row] for row in best]
    return found or [[] for _ in texts]


def _best_random_count(source: Source, history: LabelHistory | None, count: int) -> int:
    if history is None:
        # Such a model cannot tell which draws have labels, so it would get the same ones each time.
        log.info(
            "No rows are drawn at random, since `train` did not make this model and so cannot "
            "tell which draws are done. To draw some anyway, pass --random."
        )
        return 0
    level = _level_aimed_at(source)
    log.info(
        f"Aiming at a precision of {share(level)}. The model has {history.n_random:,} random and "
        f"{history.n_picked:,} picked labels (see --random)."
    )
    wanted, calibration = random_count(level, *history[:2], count), source.calibration.current()
    if calibration is None or calibration.lacks_rows:
        return max(wanted, count // 2)
    return wanted


def _with_text(rows: Sequence[Row]) -> list[int]:
    skipped = Skipped()
    for row in rows:
        if not row.text.strip():
            skipped.add("with no text", row.place)
    skipped.report()
    return [i for i, row in enumerate(rows) if row.text.strip()]


def worth_labelling(
    nlp: Language,
    source: Source,
    rows: Sequence[Row],
    count: int,
    random: float | None = None,
    pickable: Sequence[bool] | None = None,
) -> list[Item]:
    """Choose `count` rows to label: picks, mixed with the random rows that a promise needs.

    rows: the whole inbox, since the random rows are a sample of all of it.
    random: the share of random rows. By default, the one that helps most.
    pickable: for each row, whether it may be picked.
    """
    if not (kept := _with_text(rows)):
        return []
    rows, learner = [rows[i] for i in kept], learner_for(nlp, source)
    history = learner.history
    choices = next_rows(
        Inbox([row.text for row in rows]),
        learner,
        count,
        _best_random_count(source, history, count) if random is None else round(random * count),
        {Draw(*draw) for draw in history.draws} if history else (),
        None if pickable is None else np.array(pickable)[kept],
        picks_alone=random == 0 or (random is None and history is None),
        characters=learner.characters_read,
    )
    if not choices:
        log.warning("The model has a label for every one of these texts.")
        return []
    n_random = sum(choice.draw is not None for choice in choices)
    log.info(f"Picked {counted(len(choices) - n_random, 'row')}, and drew {n_random:,} at random.")
    if n_random:
        log.info(
            "Label from the top of the file, and skip no row whose `drawn` is `random`. The "
            "promises rest on those rows."
        )
    chosen = [rows[choice.position] for choice in choices]
    texts = [row.text for row in chosen]
    answers = results(nlp, texts, source.filed_under)
    return [
        Item.of_result(row, 1 - (answer["confidence"] or 0), answer, source.task)._replace(
            shortlist=shortlist, draw=str(choice.draw or "")
        )
        for choice, row, answer, shortlist in zip(
            choices, chosen, answers, shortlists(nlp, source, texts), strict=True
        )
    ]
