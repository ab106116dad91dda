"""The labelled rows whose labels are probably wrong.

A row's score, from 0 to 1, is the model's confidence in the answer that contradicts its label.
"""

from collections.abc import Iterator, Sequence
from functools import singledispatch

import numpy as np
from spacy.language import Language

from ..core.calibration.fitted import answers_for
from ..core.evidence import Evidence, LabelSetEvidence, SpanEvidence, TagEvidence, TextEvidence
from ..core.predictions import Answers, Detail
from ..files.labelled.matching import Match
from ..files.rows import Row, log
from ..files.write.review_file import Item
from ..pipeline.judging.collect import Collector, batches
from ..training.folds import fold_models, most_folds, refits_quickly

_USUAL_FOLDS = 5


def wrong_labels(nlp: Language, match: Match, folds: int | None, gpu: int) -> list[Item]:
    """The rows that the model disagrees with, starting with the most doubtful label.

    A model tends to agree with the labels that it was trained on. With `folds`, each row is
    therefore judged by a new model that was trained on the other folds. A model that was trained
    on most of the rows, and that refits in seconds, gets folds by default.
    """
    data, source = match.data, match.source
    seen = int(source.trained_on([row.text for row in data.rows]).sum())
    mostly_seen = seen > len(data.rows) / 2
    if folds is None and mostly_seen and refits_quickly(nlp, source) and most_folds(data) >= 2:
        log.info(
            "The model was trained on these rows, so each is scored out of fold: by a new model "
            "that was trained without it (see --folds)."
        )
        folds = min(_USUAL_FOLDS, most_folds(data))
    found: list[Item] = []
    if folds is not None:
        for trained, fold in fold_models(nlp, source, data, folds, gpu):
            found += _disagreements(trained.nlp, Match(trained.source, fold, {}))
    else:
        match.check_labels()
        if seen:
            log.warning(
                f"The model was trained on {seen:,} of these {len(data.rows):,} rows, and will "
                "tend to agree with their labels, right or wrong. Pass --folds 5 to train five "
                "new models, and judge each row by one that has not seen it."
            )
        found += _disagreements(nlp, match)
    return sorted(found, key=lambda item: -item.score)


def _disagreements(nlp: Language, match: Match) -> Iterator[Item]:
    calibration = match.source.calibration.current()
    detail = Detail(tokens=True) | (Detail() if calibration is None else calibration.detail)
    collector = Collector(nlp, match.source, detail, match.label_map)
    in_data = set(match.data.labels)  # One batch may lack some of the file's labels.
    for batch in batches(match.examples(nlp)):
        for evidence in collector.judge(batch):
            rows = [match.data.rows[i] for i in evidence.docs.position.tolist()]
            answers = answers_for(evidence.predictions, calibration)
            yield from disputed(evidence, answers, rows, in_data)


@singledispatch
def disputed(
    evidence: Evidence, answers: Answers, rows: Sequence[Row], in_data: set[str]
) -> Iterator[Item]:
    """Yield an item for each Doc whose annotation the answers contradict.

    `rows` has a row for each Doc, and `in_data` the labels that the whole file uses. Each type of
    evidence registers its own version below. This one serves answers with only a confidence.
    """
    for i in np.flatnonzero(evidence.judged & ~evidence.right).tolist():
        suggestion = evidence.names[evidence.predictions.label[i]]
        yield Item(rows[i], float(answers.confidence[i]), suggestion)


@disputed.register
def _texts(evidence: TextEvidence, answers: Answers, rows: Sequence, _: set) -> Iterator[Item]:
    assert answers.probs is not None
    names = np.array(evidence.names)
    for i in np.flatnonzero(evidence.judged & ~evidence.right).tolist():
        best = names[evidence.predictions.label[i]]
        ours, given = (answers.probs[i, some].sum() for some in (names == best, evidence.truth[i]))
        yield Item(rows[i], float(ours / (ours + given)), str(best))


@disputed.register
def _label_sets(
    evidence: LabelSetEvidence, answers: Answers, rows: Sequence, _: set
) -> Iterator[Item]:
    assert answers.probs is not None and answers.chosen is not None
    names = np.array(evidence.names)
    chosen = evidence.by_name(answers.chosen) & evidence.known
    against = np.abs(evidence.truth - evidence.by_name(answers.probs)) * (chosen != evidence.truth)
    for i, row in enumerate(rows):
        unknown = not set(evidence.names).issuperset(row.labels or ())  # It may be misspelt.
        if unknown or (chosen[i] != evidence.truth[i]).any():
            suggestion = names[chosen[i] & evidence.distinct_names].tolist()
            yield Item(row, 1.0 if unknown else float(against[i].max()), suggestion)


def _missed(evidence: SpanEvidence, answers: Answers) -> Iterator[tuple[int, float]]:
    """The Doc and score of each marked entity where the model finds nothing at all."""
    truths, spans, tokens = evidence.truths, evidence.predictions, evidence.predictions.tokens
    for i in np.flatnonzero(~truths.found & np.isin(truths.name, evidence.names)).tolist():
        doc, start, end = truths.doc[i], truths.start[i], truths.end[i]
        if ((spans.doc == doc) & (spans.start < end) & (spans.end > start)).any():
            continue
        sure_of_nothing = 1.0
        if tokens is not None:
            under = (tokens.doc == doc) & (tokens.start < end) & (tokens.end > start)
            if not under.any():  # Another component has set an entity there.
                continue
            confidence = tokens.confidence if answers.tokens is None else answers.tokens.confidence
            sure_of_nothing = float(confidence[under].min())
        # Models miss real entities far more often than they invent them.
        yield int(doc), sure_of_nothing / 2


@disputed.register
def _entities(
    evidence: SpanEvidence, answers: Answers, rows: Sequence, in_data: set
) -> Iterator[Item]:
    spans = evidence.predictions
    names = np.array(evidence.names, object)[spans.label]
    marked = np.array([name in in_data for name in names], bool)
    wrong, scores = evidence.judged & ~evidence.right & marked, np.full(len(rows), -1.0)
    np.maximum.at(scores, spans.doc[wrong], answers.confidence[wrong])
    for doc, score in _missed(evidence, answers):
        scores[doc] = max(scores[doc], score)
    for doc in np.flatnonzero(scores >= 0).tolist():
        own = (spans.doc == doc) & marked
        found = zip(spans.start[own].tolist(), spans.end[own].tolist(), names[own], strict=True)
        yield Item.of_entities(rows[doc], float(scores[doc]), found)


@disputed.register
def _tags(evidence: TagEvidence, answers: Answers, rows: Sequence, _: set) -> Iterator[Item]:
    tokens, wrong = evidence.predictions, np.flatnonzero(evidence.judged & ~evidence.right)
    wrong = wrong[np.argsort(-answers.confidence[wrong], kind="stable")]
    for doc in np.unique(tokens.doc[wrong]).tolist():
        own, text = wrong[tokens.doc[wrong] == doc].tolist(), rows[doc].text
        changes = [
            f"{text[tokens.start[i] : tokens.end[i]]}/{evidence.names[tokens.label[i]]}"
            for i in own
        ]
        yield Item(rows[doc], float(answers.confidence[own[0]]), changes)
