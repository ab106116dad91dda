"""Choosing a recipe for a dataset, and whether a pretrained encoder is worth its cost."""

from collections.abc import Sequence
from dataclasses import replace

from thinc.api import Config

from ..core.predictions import Task
from ..files.rows import log
from ..models.pretrained.checkpoint import Checkpoint
from .config import NO_ENCODER, ModelOptions, load_config_for
from .holdouts.protocol import Holdout, Trained
from .labelled_files import TrainingData
from .language import choose_language
from .recipes import RECIPES
from .recipes.protocol import Recipe
from .split import distinct_texts

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WORTHWHILE_GAIN = 0.01
_ROWS_FOR_A_TRIAL = 300  # By the rule of three, a worthwhile gain can go unseen in fewer.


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
    offers = [(kind, name) for kind in RECIPES if (name := kind.pretrained_config(data))]
    if not offers:
        return None
    kind, name = offers[0]
    if lang == "en":
        encoder = kind.english_encoder or ENGLISH_ENCODER
    else:
        encoder = kind.multilingual_encoder or MULTILINGUAL_ENCODER
    try:
        checkpoint = Checkpoint.load(encoder)
    except (OSError, ValueError) as error:
        log.warning(f"{error} Training from scratch, which takes more labels to do well.")
        return None
    options = replace(options, lang=lang, encoder=encoder)
    rival = recipe_for(load_config_for(data.task, name, options), data.task, options)
    rival.loaded_encoder = checkpoint
    return rival


def why_no_trial(data: TrainingData, rival: Recipe) -> str:
    """Why the pretrained rival is taken with no comparison, or "" if it must be compared.

    Early in the labelling loop, a comparison would rest on picks or on a few random rows. The model
    from scratch could win that by chance, and it cannot tell what the labels' names mean.
    """
    if rival.why_it_needs_no_rival:
        return rival.why_it_needs_no_rival
    has_extras = data.unlabelled or data.needs_no_true_label
    if has_extras and distinct_texts(data.sampled) < _ROWS_FOR_A_TRIAL:
        return (
            f"Fewer than {_ROWS_FOR_A_TRIAL} random rows are too few to test whether a model "
            "without it would do. For speed, pass --encoder none."
        )
    return ""


def better_model(scratch: Trained, rival: Recipe, holdout: Holdout) -> tuple[Trained, str]:
    """Train the pretrained rival, and return the better of the two models with the reason."""
    trial, compared = rival.trial(holdout), holdout.comparison_rows
    without, with_encoder = holdout.quality(scratch), holdout.quality(trial.trained)
    gain = with_encoder - without

    where = holdout.how_compared
    if trial.n_rows is not None:
        where += f", and with the encoder tried on only {trial.n_rows:,} texts"
    measure = "accuracy" if rival.task == "textcat" else "F1"
    figures = (
        f"{where}, {measure} is {with_encoder:.1%} with {rival.encoder_name} and {without:.1%} "
        "from scratch."
    )
    # Rule of three: a difference of up to 3/n can go unseen in n texts.
    margin = 3 / len({row.text for row in compared.rows})

    if gain + margin <= _WORTHWHILE_GAIN:
        choice = "Chose the model trained from scratch, which is about as good and faster."
        return scratch, f"{choice} {figures}"
    if gain <= _WORTHWHILE_GAIN:
        figures += " These texts are too few to show that the encoder is not needed."
    trial.finish()
    why = f"Chose the pretrained encoder. {figures} For speed, pass --encoder none."
    return trial.trained, why
