"""Training the model that suits a dataset: pretrained if that pays, and else the faster one."""

import random
import time
from dataclasses import dataclass, replace
from pathlib import Path

from spacy.language import Language
from spacy.util import minibatch
from thinc.api import Config

from ..files.labelled.dataset import Dataset
from ..files.progress import progress
from ..files.rows import log
from ..models.few_shot.fitting import LeftOut
from ..models.nn.classifier import Mode
from ..models.pretrained.checkpoint import Checkpoint
from .closed_form import can_leave_out, fit_closed_form, has_closed_form
from .config import choose_config, component_in, fit_length, word_count
from .language import is_english, suitable_language
from .loop import fit
from .split import distinct_texts

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_NO_ENCODER = "none"
_FEW_SHOT, _PRETRAINED_NER = "textcat_few_shot", "ner_pretrained"
_WORTHWHILE_GAIN = {"textcat": 0.01, "textcat_multilabel": 0.01, "ner": 0.02}
_FEW_WORDS = 100_000  # of entity data; past that, a second and slower run costs too much
_TRIAL_WORDS = 250_000  # on which a classifier's encoder must first show that it pays
_ROWS_AN_UPDATE = 4096


@dataclass(frozen=True)
class ModelOptions:
    """What the user asked of the model. None leaves it to the data."""

    mode: Mode | None = None
    lang: str | None = None
    vectors: str | None = None
    encoder: str | None = None
    config: str | Path | None = None
    steps: int | None = None
    seed: int = 0
    gpu: int = -1

    @property
    def name_a_network(self) -> bool:
        """These are settings of a network that is trained by steps, so they ask for one."""
        return any(x is not None for x in (self.mode, self.vectors, self.config, self.steps))


@dataclass(frozen=True)
class Trained:
    nlp: Language
    why: str = ""  # it was chosen, in words; empty if the user chose it
    left_out: LeftOut | None = None  # if it was fitted on all rows


class ModelChoice:
    """Checks the options, and fetches the encoder, when it is made: a long run must not end in a
    refusal. Then call `fit_on_all` if it `needs_no_dev`, and otherwise `fit`.
    """

    def __init__(self, data: Dataset, options: ModelOptions) -> None:
        self._task, self._options = data.task, options
        classifies, no_encoder = data.task.startswith("textcat"), options.encoder == _NO_ENCODER
        few = classifies and not options.name_a_network and can_leave_out(data)
        config = self._config_of(
            _FEW_SHOT if few else options.config, None if no_encoder else options.encoder
        )
        closed_form = has_closed_form(config, data.task)
        if no_encoder and "transformer" in config["paths"] and not closed_form:
            raise ValueError(f"The config {options.config} needs a Hugging Face encoder.")
        if closed_form and (no_encoder or not (options.encoder or options.config)):
            config["paths"]["transformer"] = None
        if not (options.config and "tokenizer" in config["nlp"]):
            lang = config["nlp"]["lang"]
            named = bool(options.lang) or lang != "en"
            config["nlp"]["lang"] = suitable_language(data, lang, named=named)
        self._config, self._options = config, replace(options, lang=config["nlp"]["lang"])
        self.component = component_in(config, data.task)
        self.needs_no_dev = closed_form and can_leave_out(data, config)

        # The encoder to try beside the model of `config`, which is then trained from scratch.
        self._rival, self._encoder = "", None
        may_pay = classifies or (data.task == "ner" and word_count(data) <= _FEW_WORDS)
        if may_pay and not options.name_a_network and not options.encoder:
            english = self._options.lang == "en" and (options.lang == "en" or is_english(data))
            self._rival = ENGLISH_ENCODER if english else MULTILINGUAL_ENCODER
            try:
                self._encoder = Checkpoint.load(self._rival)
            except (OSError, ValueError) as error:
                log.warning(f"{error} Training from scratch, which takes more labels to do well.")

    def _config_of(self, name: str | Path | None, encoder: str | None) -> Config:
        asked = self._options
        return choose_config(
            self._task,
            name,
            mode=asked.mode,
            lang=asked.lang,
            vectors=asked.vectors,
            encoder=encoder,
            seed=asked.seed,
        )

    def fit_on_all(self, data: Dataset, scored: Dataset) -> Trained:
        """Models are compared on the `scored` rows, each left out in turn."""
        asked = self._closed_form(self._config, data)
        if self._encoder is None:
            return asked
        pretrained = self._closed_form(self._config_of(_FEW_SHOT, self._rival), data)
        assert asked.left_out and pretrained.left_out
        texts = {row.text for row in scored.rows}
        copies = distinct_texts(scored) < len(scored.rows)
        where = "In cross-validation" + ", counting each text once" * copies
        scores = asked.left_out.score(texts), pretrained.left_out.score(texts)
        return self._better(asked, pretrained, scores, len(texts), where)

    def fit(self, training: Dataset, dev: Dataset) -> Trained:
        """`dev` picks the checkpoint, and the model."""
        asked = self._by_steps(self._config, training, dev)
        if self._encoder is None:
            return asked
        if self._task == "ner":
            return self._or_with_features(asked, training, dev)
        return self._or_few_shot(asked, training, dev)

    def _closed_form(self, config: Config, data: Dataset) -> Trained:
        if name := config["paths"].get("transformer"):
            words = word_count(data)
            slow = f" They hold about {words:,.0f} words, at some thousands a second on a CPU."
            log.info(f"Reading {len(data.rows):,} texts with {name}.{slow * (words > _FEW_WORDS)}")
        nlp, left_out = fit_closed_form(config, data, self._encoder if name else None)
        return Trained(nlp, left_out=left_out)

    def _by_steps(self, config: Config, training: Dataset, dev: Dataset) -> Trained:
        if has_closed_form(config, self._task):
            return Trained(self._closed_form(config, training).nlp)
        config = config.copy()
        fit_length(config, training, self._options.steps)
        on = f" on {name}" if (name := config["paths"].get("transformer")) else ""
        steps = config["training"]["max_steps"]
        log.info(f"Training {self.component}{on} for up to {steps:,} steps.")
        return Trained(fit(config, training, dev, self._options.gpu))

    def _or_few_shot(self, scratch: Trained, training: Dataset, dev: Dataset) -> Trained:
        rows = random.Random(self._options.seed).sample(training.rows, len(training.rows))
        tried = max(round(len(rows) * _TRIAL_WORDS / word_count(training)), 2)
        config = self._config_of(_FEW_SHOT, self._rival)
        pretrained = self._by_steps(config, training.subset(rows[:tried]), dev)
        scores = (
            _score(scratch.nlp, dev, "cats_micro_f"),
            _score(pretrained.nlp, dev, "cats_micro_f"),
        )
        where = "On the dev texts"
        if rows[tried:]:
            where += f", and with the encoder tried on only {tried:,} texts"
        chosen = self._better(scratch, pretrained, scores, len(dev.rows), where)
        if chosen.nlp is pretrained.nlp:
            rest = training.subset(rows[tried:])
            examples = progress(rest.examples(chosen.nlp), "Reading the rest", len(rest.rows))
            for batch in minibatch(examples, _ROWS_AN_UPDATE):
                chosen.nlp.update(batch)
        return chosen

    def _or_with_features(self, scratch: Trained, training: Dataset, dev: Dataset) -> Trained:
        pretrained = self._by_steps(self._config_of(_PRETRAINED_NER, self._rival), training, dev)
        scores = _score(scratch.nlp, dev, "ents_f"), _score(pretrained.nlp, dev, "ents_f")
        chosen = self._better(scratch, pretrained, scores, len(dev.rows), "On the dev texts")
        cost = (
            f"Here the encoder slows it from about {_words_a_second(scratch.nlp, dev):,.0f} words "
            f"a second to {_words_a_second(pretrained.nlp, dev):,.0f}."
        )
        return replace(chosen, why=f"{chosen.why} {cost}")

    def _better(
        self,
        scratch: Trained,
        pretrained: Trained,
        scores: tuple[float, float],
        count: int,
        where: str,
    ) -> Trained:
        measure, gain = "accuracy" if self._task == "textcat" else "F1", scores[1] - scores[0]
        seen = (
            f"{where}, {measure} is {scores[1]:.1%} with {self._rival} and {scores[0]:.1%} from "
            "scratch."
        )
        # A few texts cannot show a classifier to be as good: three in `count` may go unseen.
        doubt = 0 if self._task == "ner" else 3 / count
        if gain + doubt <= _WORTHWHILE_GAIN[self._task]:
            why = f"Chose the model trained from scratch, which is about as good and faster. {seen}"
            return replace(scratch, why=why)
        if gain <= _WORTHWHILE_GAIN[self._task]:
            seen += " So few texts cannot show that it is not needed."
        why = f"Chose the pretrained encoder. {seen} For speed, pass --encoder none."
        return replace(pretrained, why=why)


def _score(nlp: Language, dev: Dataset, key: str) -> float:
    return nlp.evaluate(dev.examples(nlp))[key] or 0.0


def _words_a_second(nlp: Language, dev: Dataset) -> float:
    nlp = nlp.from_bytes(nlp.to_bytes(exclude=["vocab"]))  # which empties the encoder's cache
    started = time.perf_counter()
    words = sum(map(len, nlp.pipe(row.text for row in dev.rows)))
    return float(f"{words / (time.perf_counter() - started):.2g}")
