"""What every recipe must do, and which recipe a dataset gets."""

import pytest

from spacy_uq.core.calibration.request import Request
from spacy_uq.files.labelled.dataset import Dataset
from spacy_uq.files.rows import Entity, Row
from spacy_uq.training.config import ModelOptions
from spacy_uq.training.labelled_files import TrainingData
from spacy_uq.training.model_choice import choose_recipe
from spacy_uq.training.parts import set_aside_dev
from spacy_uq.training.recipes import RECIPES
from spacy_uq.training.recipes.few_shot import FewShotRecipe
from spacy_uq.training.recipes.few_shot_tagger import FewShotTaggerRecipe
from spacy_uq.training.recipes.network import NetworkRecipe

from ..support import ENTITY_TYPES, ROWS
from ..tiny_models import save_tiny


def dataset(rows):
    rows = [Row(f"row {i}", row["text"], [row["label"]]) for i, row in enumerate(rows)]
    return Dataset("rows", "textcat", rows, sorted({row.labels[0] for row in rows}))


def entity_dataset(rows):
    def entities(row):
        return [Entity(span["start"], span["end"], span["label"]) for span in row["spans"]]

    rows = [Row(f"row {i}", row["text"], entities=entities(row)) for i, row in enumerate(rows)]
    return Dataset("rows", "ner", rows, ENTITY_TYPES)


# The data, options and promise that suit each recipe. A new recipe needs its entry here.
CASES = {
    FewShotRecipe: (dataset, {"encoder": "none"}, {"coverage": 0.8}),
    FewShotTaggerRecipe: (entity_dataset, {"encoder": "tiny"}, {"recall": 0.1}),
    NetworkRecipe: (dataset, {"steps": 8}, {"coverage": 0.8}),
}


@pytest.mark.parametrize("kind", RECIPES)
def test_a_recipe_is_calibrated_and_scored_on_sampled_rows_alone(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_tiny("tiny", "BertModel", hidden_size=48, initializer_range=0.05)
    make_dataset, options, promise = CASES[kind]
    whole = make_dataset(ROWS[:200])
    data = TrainingData(whole.subset(whole.rows[:170]), whole.subset(whole.rows[170:]))
    sampled = {row.text for row in data.sampled.rows}
    recipe = choose_recipe(data, ModelOptions(lang="en", **options))
    assert type(recipe) is kind

    holdout = recipe.holdout(data)
    trained = recipe.fit(holdout.training, holdout.dev)
    assert trained.source.trained_on([row.text for row in data.train_only.rows]).all()
    assert 0 < holdout.quality(trained) < 1
    calibration = holdout.calibrate(trained, Request.of(0.1, None, **promise))
    assert list(calibration.promises) == list(promise)
    assert {row.text for row in holdout.calibration_rows.rows} <= sampled
    scored = holdout.score(trained, 0.1)
    assert scored.texts and set(scored.texts) <= sampled
    assert not scored.evidence.docs.trained_on.any()


def test_a_dev_set_shares_no_text_with_training_unless_there_are_no_rows_to_spare():
    training, dev = set_aside_dev(dataset(ROWS[:100] * 2), 0)
    assert len(dev.rows) >= 10 and len(training.rows) + len(dev.rows) == 200
    assert {row.text for row in dev.rows}.isdisjoint(row.text for row in training.rows)

    each_its_own_label = dataset(row | {"label": row["text"]} for row in ROWS[:10])
    training, dev = set_aside_dev(each_its_own_label, 0)
    assert len(training.rows) == len(dev.rows) == 10
