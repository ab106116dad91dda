"""The model behind the page. It is `train`'s, fitted again after each label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from spacy.util import load_model_from_config

from ...core.calibration.request import Request
from ...core.copies import text_hashes
from ...core.predictions import Detail
from ...files.labelled.dataset import Dataset
from ...files.write.review_file import Item
from ...models.few_shot.architecture import read
from ...models.pretrained.checkpoint import Checkpoint
from ...models.pretrained.frozen import encoder_of
from ...pipeline.annotation.export import results
from ...training.config import ModelOptions
from ...training.labelled_files import TrainingData
from ...training.model_choice import choose_recipe, pretrained_rival
from ...training.recipes.protocol import Recipe
from ...training.run import TrainingResult, train_and_calibrate
from ..choosing import Learner, next_rows
from ..learners import learner_for
from ..worth_labelling import shortlists
from ..wrong_labels import disputed
from .desk import Desk, Snapshot
from .entries import Answer, keys_by_place, training_data
from .unlabelled import UnlabelledSample

# The encoder of entities is slow, so each round of picks reads only this much more of the inbox.
_MORE_CHARACTERS = 15_000


class Hint(NamedTuple):
    suggestion: Answer
    shortlist: Sequence[str]


class DoubtedLabel(NamedTuple):
    score: float
    suggestion: Answer


@dataclass(frozen=True)
class _AmongUnlabelled:
    """A learner that is shown only texts with no label, and so need not look for any."""

    learner: Learner

    def has_label(self, texts: Sequence[str]) -> NDArray:
        return np.zeros(len(texts), bool)

    def doubt_and_features(self, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
        return self.learner.doubt_and_features(texts)


def _quick_recipe(desk: Desk, options: ModelOptions) -> Recipe:
    """The recipe that `train` takes for few labels, with its encoder loaded."""
    empty = TrainingData.only_to_train_on(Dataset("the inbox", desk.task, [], []))
    data = replace(empty, unlabelled=desk.rows)
    recipe = choose_recipe(data, options)
    recipe = pretrained_rival(data, recipe) or recipe
    if not recipe.is_quick:
        raise ValueError("Entities need a pretrained encoder. Name a folder with --encoder.")
    if recipe.encoder_name and recipe.loaded_encoder is None:
        recipe.loaded_encoder = Checkpoint.load(recipe.encoder_name)
    return recipe


class LiveModel:
    """Call its methods inside `encodings.reusing` and `reusing_outlines`, or they are slow."""

    def __init__(self, desk: Desk, encoder: str | None, risk: float) -> None:
        self._desk, self._options = desk, ModelOptions(lang=desk.lang, encoder=encoder)
        self._asked = Request({"precision": desk.settings.precision}, risk)
        self.recipe = _quick_recipe(desk, self._options)
        self.result: TrainingResult | None = None
        self.data: TrainingData | None = None
        self._characters = 0
        self.sample: UnlabelledSample | None = None
        if desk.task != "ner":
            self.sample = UnlabelledSample(desk.inbox, desk.rows)
            # This pipeline only encodes, so the inbox can be read before there is any label.
            self._reader = load_model_from_config(self.recipe.config, auto_fill=True)
            self._reader_model = self._reader.get_pipe(self.recipe.component).model  # type: ignore[attr-defined]
            self.recipe.vocab = self._reader.vocab
            if self.recipe.loaded_encoder is not None:
                encoder_of(self._reader_model).hold(self.recipe.loaded_encoder)

    @property
    def _source(self) -> Any:
        assert self.result is not None
        return self.result.nlp.get_pipe(self.result.component)

    def encode(self, texts: Sequence[str]) -> None:
        """Encode texts for a classifier. Each new fit would first have to pack its encoder."""
        if self.sample is not None and self.recipe.loaded_encoder is not None:
            read(self._reader_model, list(map(self._reader.make_doc, texts)), spelling=False)

    def fit(self, now: Snapshot, *, for_report: bool = False) -> TrainingResult:
        """Raises DataError if there is too little to learn from."""
        self.result, inbox = None, self._desk.inbox.name
        self.data = training_data(self._desk.task, now.entries, now.labels, inbox)
        if self.sample is not None:
            draws = (x.draw for x in now.entries.values() if x.draw and x.draw.inbox == inbox)
            self.data = self.sample.added_to(self.data, max((x.number for x in draws), default=0))
        self.encode([entry.text for entry in now.entries.values()])
        self.result = train_and_calibrate(
            self.data, self._options, self._asked, recipe=self.recipe, scores=for_report
        )
        return self.result

    def picks(self, labelled: Collection[str], count: int) -> list[int]:
        """The positions in the inbox of the texts that are most worth labelling."""
        assert self.result is not None
        inbox, learner = self._desk.inbox, learner_for(self.result.nlp, self._source)
        if self.sample is None:
            self._characters = min(self._characters + _MORE_CHARACTERS, learner.characters_read)
            pickable = ~np.isin(inbox.hashes, text_hashes(labelled))
            choices = next_rows(inbox, learner, count, 0, (), pickable, characters=self._characters)
        else:  # The reader's tokenizer has already met these words.
            among = _AmongUnlabelled(replace(learner, nlp=self._reader))
            choices = next_rows(inbox, among, count, 0, (), self.sample.pickable(list(labelled)))
        return [choice.position for choice in choices if not choice.draw]

    def hints(self, texts: Sequence[str]) -> dict[str, Hint]:
        assert self.result is not None
        self.encode(texts)
        nlp, name = self.result.nlp, self.result.component
        lists = shortlists(nlp, self._source, texts)
        answers = [
            self._answer(Item.of_result(self._desk.rows[0], 0, result, self._desk.task))
            for result in results(nlp, texts, name)
        ]
        return dict(zip(texts, map(Hint, answers, lists), strict=True))

    def doubts(self, fitted_on: Snapshot) -> dict[int, DoubtedLabel]:
        """By key, the picked rows that the model disagrees with when each is left out.

        Random rows are not doubted. Checking only those that the model gets wrong would correct
        labels in its favour, and never against it.
        """
        if self.result is None or self.result.left_out is None or self.data is None:
            return {}
        whole, picked = self.data.whole, {row.place for row in self.data.train_only.rows}
        evidence = self.result.left_out.on_every_row(Detail(tokens=True))
        rows = [whole.rows[position] for position in evidence.docs.position.tolist()]
        items = disputed(evidence, evidence.predictions.uncalibrated(), rows, set(whole.labels))
        keys = keys_by_place(fitted_on.entries)
        return {
            keys[item.row.place]: DoubtedLabel(item.score, self._answer(item))
            for item in items
            if item.row.place in picked
        }

    def _answer(self, item: Item) -> Answer:
        if self._desk.task == "ner":
            return [[span["start"], span["end"], span["label"]] for span in item.suggestion]
        return [item.suggestion] if self._desk.task == "textcat" else item.suggestion
