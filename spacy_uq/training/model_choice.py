"""Choosing a recipe for a dataset, and whether a pretrained encoder is worth its cost."""

from collections.abc import Sequence
from dataclasses import replace

from spacy.language import Language
from thinc.api import Config

from ..core.predictions import Task
from ..core.timing import Stopwatch
from ..files.labelled.dataset import Dataset
from ..files.rows import log
from ..models.pretrained.checkpoint import Checkpoint
from .config import NO_ENCODER, ModelOptions, load_config_for
from .holdouts.protocol import Holdout, Trained
from .labelled_files import TrainingData
from .language import choose_language
from .recipes import RECIPES
from .recipes.protocol import Recipe

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WORTHWHILE_GAIN = {"textcat": 0.01, "textcat_multilabel": 0.01, "ner": 0.02}


def recipe_for(config: Config, task: Task, options: ModelOptions) -> Recipe:
    """The recipe that trains this config."""
    return next(recipe(config, task, options) for recipe in RECIPES if recipe.trains(config, task))


def choose_recipe(
    data: TrainingData, options: ModelOptions, among: Sequence[type[Recipe]] = RECIPES
) -> Recipe:
    """Choose the config and the language that the options leave open, and return their recipe.

    A default config gets a pretrained encoder only if the user names one.
    """
    offers = (recipe.default_config(data, options) for recipe in among)
    config = load_config_for(data.task, options.config or next(filter(None, offers)), options)
    recipe = recipe_for(config, data.task, options)
    if options.encoder == NO_ENCODER or not (options.encoder or options.config):
        recipe.drop_encoder()
    if not (options.config and "tokenizer" in config["nlp"]):
        lang = config["nlp"]["lang"]
        named = lang if options.lang or lang != "en" else None  # "en" is every config's default.
        config["nlp"]["lang"] = choose_language(data.all_texts, named)
    return recipe


def pretrained_rival(data: TrainingData, recipe: Recipe) -> Recipe | None:
    """A recipe with the default encoder to compare with `recipe`, if the user left that open.

    The encoder is fetched now, so that a long training cannot end in a failed download.
    """
    options, lang = recipe.options, recipe.config["nlp"]["lang"]
    if options.wants_network or options.encoder:
        return None
    if not (name := next(filter(None, (each.pretrained_config(data) for each in RECIPES)), None)):
        return None
    encoder = ENGLISH_ENCODER if lang == "en" else MULTILINGUAL_ENCODER
    try:
        checkpoint = Checkpoint.load(encoder)
    except (OSError, ValueError) as error:
        log.warning(f"{error} Training from scratch, which takes more labels to do well.")
        return None
    options = replace(options, lang=lang, encoder=encoder)
    rival = recipe_for(load_config_for(data.task, name, options), data.task, options)
    rival.loaded_encoder = checkpoint
    return rival


def better_model(scratch: Trained, rival: Recipe, holdout: Holdout) -> tuple[Trained, str]:
    """Train the pretrained rival, and return the better of the two models with the reason."""
    trial, compared = rival.trial(holdout), holdout.comparison_rows
    without, with_encoder = holdout.quality(scratch), holdout.quality(trial.trained)
    gain, worthwhile = with_encoder - without, _WORTHWHILE_GAIN[rival.task]

    where = holdout.how_compared
    if trial.n_rows is not None:
        where += f", and with the encoder tried on only {trial.n_rows:,} texts"
    measure = "accuracy" if rival.task == "textcat" else "F1"
    figures = (
        f"{where}, {measure} is {with_encoder:.1%} with {rival.encoder_name} and {without:.1%} "
        "from scratch."
    )
    if rival.task == "ner":
        margin = 0.0
        cost = (
            f" Here the encoder slows it from about {_words_a_second(scratch.nlp, compared):,.0f} "
            f"words a second to {_words_a_second(trial.trained.nlp, compared):,.0f}."
        )
    else:
        # Rule of three: a difference of up to 3/n can go unseen in n texts.
        margin, cost = 3 / len({row.text for row in compared.rows}), ""

    if gain + margin <= worthwhile:
        choice = "Chose the model trained from scratch, which is about as good and faster."
        return scratch, f"{choice} {figures}{cost}"
    if gain <= worthwhile:
        figures += " So few texts cannot show that it is not needed."
    trial.finish()
    why = f"Chose the pretrained encoder. {figures} For speed, pass --encoder none.{cost}"
    return trial.trained, why


def _words_a_second(nlp: Language, data: Dataset) -> float:
    # Reloading the weights empties the encoder's cache, which would flatter its speed.
    nlp = nlp.from_bytes(nlp.to_bytes(exclude=["vocab"]))
    docs, watch = [nlp.make_doc(row.text) for row in data.rows], Stopwatch()
    with watch.running(sum(map(len, docs))):
        list(nlp.pipe(docs))
    return float(f"{watch.words_a_second:.2g}")
