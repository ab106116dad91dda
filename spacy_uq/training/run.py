"""One training: from labelled rows to a calibrated pipeline, and how it does on unseen texts."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from spacy.language import Language

from ..core.calibration.fitted import Calibration
from ..core.calibration.request import Request
from ..core.calibration.summary import Summary
from ..core.promises import REDACT, LabelPrecision, Recall
from ..core.promises.by_label import require_known
from ..core.promises.precision import share_answered
from ..core.promises.protocol import Level
from ..core.promises.refusal import MIN_DOCS, CalibrationError
from ..files.labelled.dataset import Dataset
from ..files.reviewed.draws import draw_of
from ..files.rows import DataError, GivenTokens, Row, counted, log
from ..models.few_shot import similar_rows
from ..pipeline.calibration.calibrate import install
from ..pipeline.components.label_history import LabelHistory, record
from ..pipeline.components.training_texts import remember
from ..stats.conformal import needed_for_coverage
from .checks import FEWEST_TEXTS, require_enough, require_something_of_each_label
from .config import ModelOptions
from .holdouts.protocol import Holdout, LeftOutPredictions, Scored, Trained
from .labelled_files import TrainingData
from .model_choice import better_model, choose_recipe, pretrained_rival, why_no_trial
from .parts import share_for_promises
from .places import places_to_save
from .recipes.protocol import Recipe
from .split import by_sentence, distinct_texts

_USUAL_PROMISES: Mapping[str, Level] = {"precision": 0.95, "coverage": 0.95}
_USUAL_NOVELTY = 0.95
_SPLIT_ARTICLES = (
    "There are too few Docs to hold whole ones out, so their sentences were divided between "
    "training and testing. The figures are therefore for sentences of Docs that the model has "
    "partly seen. New Docs may do worse."
)
_NO_NEW_DOCS = (
    "Refused: a promise of {names} takes {least} Docs that the model has seen no part of. If you "
    "have about {enough} Docs or more, pass the promise's option, and enough Docs will be held "
    "out for it. If the sentences are unrelated, remove the lines that open each Doc, such as "
    "-DOCSTART-."
)
_ALL_FOR_THE_PROMISE = (
    "The promise took most of these Docs, so few trained the model and none were left to score "
    "it. Run `evaluate` on other Docs. More Docs would make the model much better."
)
_NOTHING_SAMPLED = (
    "The model is not calibrated or scored, and promises nothing. For that, it needs at least "
    f"{FEWEST_TEXTS} different labelled texts that were drawn at random."
)
_RANDOM_ROWS_LACKING = (
    "The model needs more random rows for a promise. It has {random} that were drawn at random. "
    "Its other {picked:,} were not, so no promise can rest on them. Label more with `spacy-uq "
    "label` or `review`, which both mix random rows in. `review --random 1` gives only random rows."
)
_SKIPS_HIDE_ENTITIES = (
    "{first}: this random row was skipped, so nobody knows how many entities a model misses in it. "
    "A promise of recall or of redaction needs every random row to be labelled."
)
_TWO_SHARES = (
    "The share answered is {:.1%} on the texts that were kept for testing, and {:.1%} on those "
    "that calibrated the model. `monitor` compares new texts with the second figure."
)
_EXTRAS_UNUSED = (
    "This model learns only from true labels. It made no use of unlabelled "
    "texts, weak labels or the labels' descriptions."
)
_NETWORK_NEEDS_LABELS = (
    "A network cannot learn from --labels or --weak alone. Give it labelled rows, or leave out "
    "the options that ask for a network: --mode, --steps, --vectors, --config and, for entities "
    "or tags, --encoder none."
)


@dataclass(frozen=True)
class TrainingResult:
    nlp: Language
    component: str
    calibration: Calibration | None
    scored: Scored  # It has no texts if none were left to score the model on.
    how_scored: str  # Follows "N texts of FILE" in the report.
    why_chosen: str  # Empty if the user chose the model.
    notes: list[str]  # The warnings that were logged, for the report to repeat.
    left_out: LeftOutPredictions | None  # Only a fit in closed form has these.


def train_and_calibrate(
    data: TrainingData,
    options: ModelOptions,
    asked: Request,
    *,
    recipe: Recipe | None = None,
    scores: bool = True,
) -> TrainingResult:
    """Train a pipeline, calibrate it as far as the data allows, and score it on unseen texts.

    The usual promises are added to those that are `asked` for. A promise that the data cannot
    support is left out, with a warning.

    recipe: one that was chosen for these `options` before, by a caller that trains many times.
    scores: False saves the time of scoring the model, which only a report needs.
    """
    request = _with_usual_promises(asked, data)
    notes: list[str] = []
    for warning in data.warnings:
        _warn(warning, notes)
    articles, history = data.sampled, _history(data)
    # Only a promise that the user asked for may take Docs away from training.
    calibration_share = share_for_promises(articles, asked.levels)
    data = _usable_rows(data, notes)
    if data.needs_no_true_label:
        require_something_of_each_label(data)
    else:
        require_enough(data.whole)

    rival, why = None, ""
    if recipe is None:
        recipe = choose_recipe(data, options)
        rival = pretrained_rival(data, recipe)
    if rival is not None and (reason := why_no_trial(data, rival)):
        why = f"Chose the pretrained encoder {rival.encoder_name}. {reason}"
        recipe, rival = rival, None
        log.info(why)
    if data.needs_no_true_label and not recipe.uses_extras:
        _require_labels_for_a_network(data)
    few_docs = FEWEST_TEXTS <= distinct_texts(articles) < 5 * FEWEST_TEXTS
    if few_docs and not (calibration_share or recipe.keeps_docs_whole):
        data = _in_sentences(data)
    holdout = recipe.holdout(data, calibration_share)
    trained = recipe.fit(holdout.training, holdout.dev)
    if rival is not None:
        scratch, (trained, why) = trained, better_model(trained, rival, holdout)
        recipe = recipe if trained is scratch else rival
        if LabelPrecision.name in asked.levels:
            why += " Those figures are before the label precision holds any label back."
        log.info(why)
    for remark in trained.remarks:
        log.info(remark)
    if not recipe.uses_extras and (data.unlabelled or data.needs_no_true_label):
        _warn(_EXTRAS_UNUSED, notes)

    calibration = scored = None
    levels_asked = dict(request.levels)
    if holdout.calibration_rows.rows:
        if len(data.sampled.rows) > len(articles.rows):
            request = _request_for_split_articles(request, articles, notes)
            _remember_articles(trained, articles, data.sampled, holdout.training.whole)
        calibration = _calibrate(trained, holdout, request, notes)
        scored = holdout.score(trained, request.risk_of_a_test) if scores else None
        if calibration is not None:
            _log_promises(calibration, scored, notes)
        if scored is None and scores:
            _warn(_ALL_FOR_THE_PROMISE, notes)
    trained.source.calibration.asked |= levels_asked
    record(model := trained.source.model, history)
    if similar_rows.has_rows(model):
        similar_rows.name_places(model, places_to_save([*data.whole.rows, *data.weak]))
    if history.n_picked and (calibration is None or calibration.lacks_rows):
        random = counted(history.n_random, "labelled row")
        _warn(_RANDOM_ROWS_LACKING.format(random=random, picked=history.n_picked), notes)
    if scored is None:
        # The report still needs evidence of the right type, so score a few rows and drop them.
        some = holdout.comparison_rows
        rows = some.rows[:FEWEST_TEXTS] or [_made_up_row(data.whole.labels[0])]
        scored = Scored.by_running(trained, some.subset(rows)).emptied()
    about = holdout.how_scored, why, notes, trained.left_out
    return TrainingResult(trained.nlp, trained.source.name, calibration, scored, *about)


def _made_up_row(label: str) -> Row:
    """A row that is annotated for every task."""
    tokens = GivenTokens([label], [False], [True], [label])
    return Row(label, label, labels=[label], entities=[], tokens=tokens)


def _history(data: TrainingData) -> LabelHistory:
    draws = {draw for row in data.whole.rows if (draw := draw_of(row))}
    return LabelHistory(len(data.sampled.rows), len(data.train_only.rows), draws)


def _require_labels_for_a_network(data: TrainingData) -> None:
    if distinct_texts(data.whole) < FEWEST_TEXTS:
        raise ValueError(_NETWORK_NEEDS_LABELS)
    require_enough(data.whole)


def _warn(message: str, notes: list[str]) -> None:
    log.warning(message)
    notes.append(message)


def _with_usual_promises(asked: Request, data: TrainingData) -> Request:
    """Check the request against the data before any time is spent, and fill in its defaults."""
    asked.check_tasks([data.task])
    if data.skipped and asked.levels.keys() & {Recall.name, REDACT}:
        raise DataError(_SKIPS_HIDE_ENTITIES.format(first=data.skipped[0].place))
    for name, level in asked.levels.items():
        require_known(name, level if isinstance(level, Mapping) else {}, data.whole.labels)
    levels, max_novelty = {**_USUAL_PROMISES, **asked.levels}, asked.max_novelty or _USUAL_NOVELTY
    adds = data.task == "textcat_multilabel" and LabelPrecision.name not in levels
    request = replace(asked, levels=levels, max_novelty=max_novelty, adds_label_precision=adds)
    return replace(request, is_watched=data.is_watched).for_task(data.task)


def _in_sentences(data: TrainingData) -> TrainingData:
    return replace(data, sampled=by_sentence(data.sampled), train_only=by_sentence(data.train_only))


def _usable_rows(data: TrainingData, notes: list[str]) -> TrainingData:
    """Cut a few long Docs into sentences. If too few rows are sampled, let them all train."""
    if distinct_texts(data.sampled) < FEWEST_TEXTS:
        data = _in_sentences(data)
    can_train = data.train_only.rows or data.needs_no_true_label
    if can_train and distinct_texts(data.sampled) < FEWEST_TEXTS:
        _warn(_NOTHING_SAMPLED, notes)
        return replace(data, sampled=data.sampled.subset([]), train_only=data.whole)
    return data


def _request_for_split_articles(request: Request, articles: Dataset, notes: list[str]) -> Request:
    """Make no promise from held-out sentences of Docs that the model has partly seen."""
    _warn(_SPLIT_ARTICLES, notes)
    if len(articles.rows) == 1:  # A file that is one Doc is really a list of sentences.
        return request
    names = " or ".join(request.levels)
    _warn(_NO_NEW_DOCS.format(names=names, least=MIN_DOCS, enough=MIN_DOCS + 12), notes)
    return replace(request, levels={})


def _remember_articles(
    trained: Trained, articles: Dataset, sentences: Dataset, training: Dataset
) -> None:
    """Mark each Doc that was partly trained on, so that `calibrate` and `evaluate` notice it."""
    places, uncut = {row.place for row in training.rows}, {row.text for row in sentences.rows}
    texts = (row.text for row in articles.rows if row.place in places and row.text not in uncut)
    remember(trained.source.model, texts)


def _calibrate(
    trained: Trained, holdout: Holdout, request: Request, notes: list[str]
) -> Calibration | None:
    """Calibrate the model, or warn that there is too little data."""
    level = request.max_novelty or 1
    needed = needed_for_coverage(level) if level < 1 else 0
    if distinct_texts(holdout.calibration_rows) < needed:
        _warn(
            f"max_novelty={level} is left out, since it needs {needed} texts to calibrate on. The "
            "model will not abstain on a text for being unusual.",
            notes,
        )
        request = replace(request, max_novelty=None)
    try:
        calibration = holdout.calibrate(trained, replace(request, saves_evidence=True))
    except CalibrationError as error:
        names = " or ".join(request.levels)
        refusal = f"The model is not calibrated, and promises no {names}: too little data. {error}"
        _warn(refusal, notes)
        return None
    install(trained.source, calibration)
    return calibration


def _log_promises(calibration: Calibration, scored: Scored | None, notes: list[str]) -> None:
    """Log which promises are made and which are refused, with the report's share answered."""
    summary, expected = Summary(calibration.summary), calibration.summary.get("answered")
    if scored and (share := share_answered(scored.evidence, scored.as_saved)) is not None:
        summary["answered"] = share
    refusals = list(summary.refusals())
    notes.extend(refusals)
    for line in summary.lines():
        log.log(logging.WARNING if line in refusals else logging.INFO, line)
    if expected is not None and round(summary["answered"], 3) != round(expected, 3):
        log.info(_TWO_SHARES.format(summary["answered"], expected))
