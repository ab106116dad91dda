"""Training a saved pipeline's config again, once for each fold of a dataset."""

import tempfile
from collections.abc import Iterator

from spacy.language import Language

from ..files.labelled.dataset import Dataset
from ..files.rows import log
from ..pipeline.components.trainable import TrainableSource
from ..pipeline.sources.protocol import Source
from .config import ModelOptions
from .holdouts.protocol import Trained
from .labelled_files import TrainingData
from .model_choice import recipe_for
from .split import distinct_texts, split

_TEXTS_A_FOLD = 10


def most_folds(data: Dataset) -> int:
    return distinct_texts(data) // _TEXTS_A_FOLD


def refits_quickly(nlp: Language, source: Source) -> bool:
    """Whether training `source` again takes only seconds."""
    if not isinstance(source, TrainableSource):
        return False
    return recipe_for(nlp.config, source.task, ModelOptions()).is_quick


def fold_models(
    nlp: Language, source: Source, data: Dataset, folds: int, gpu: int
) -> Iterator[tuple[Trained, Dataset]]:
    """Yield each fold of `data`, with a model like `source` that was trained on the other folds."""
    if not isinstance(source, TrainableSource):
        raise ValueError(
            f"--folds trains the model anew, which spacy-uq cannot do for {source.name}. Leave "
            "out --folds."
        )
    if not 2 <= folds <= (most := most_folds(data)):
        raise ValueError(
            f"--folds must be 2 or more, and each fold needs {_TEXTS_A_FOLD} texts: at most "
            f"{most} here."
        )
    recipe = recipe_for(nlp.config.copy(), source.task, ModelOptions(gpu=gpu))
    recipe.reuse_encoder_of(source)
    parts = split(data, [1 / folds] * folds, 0, first_sees_all=False)
    with tempfile.TemporaryDirectory(prefix="spacy-uq-") as vectors:
        # Use the saved pipeline's own vectors, since the package that they came from may be gone.
        if nlp.vocab.vectors.size:
            type(nlp)(nlp.vocab).to_disk(vectors)
            recipe.config["paths"]["vectors"] = vectors
        for number, held_out in enumerate(parts, start=1):
            rest = data.subset(row for part in parts if part is not held_out for row in part.rows)
            log.info(f"Training fold {number} of {folds}.")
            yield recipe.fit(TrainingData.only_to_train_on(rest)), held_out
