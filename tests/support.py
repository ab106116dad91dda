"""Small pipelines, really trained on the support-desk messages."""

import copy
import functools
import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
import spacy
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch
from thinc.api import Adam

import spacy_uq
from spacy_uq.pipeline.annotation.attributes import spans_of

from . import custom_components  # noqa: F401
from .english import cached_per_tokenizer, without_special_cases
from .made_once import made_once
from .tiny_models import train_tiny

ROOT = Path(__file__).parent.parent
ROWS = [
    json.loads(line) for line in (ROOT / "assets/support.jsonl").read_text("utf-8").splitlines()
]
random.Random(0).shuffle(ROWS)
TRAIN, HELD_OUT = ROWS[:320], ROWS[320:]
TEXTS = [row["text"] for row in HELD_OUT[:24]]
INTENTS = sorted({row["label"] for row in ROWS})
ENTITY_TYPES = sorted({span["label"] for row in ROWS for span in row["spans"]})
MODES = ("cvae", "aleatoric", "mc", "plain")

TEXT_MODEL = {
    "@architectures": "spacy-uq.TextClassifier.v1",
    "latent_width": 8,
    "tok2vec": {"@architectures": "spacy-uq.SubwordEmbed.v1", "width": 32, "rows": 3000},
    "encoder": {
        "@architectures": "spacy-uq.TextCNN.v1",
        "sizes": [3],
        "channels": 32,
        "with_mean": True,
    },
}
SEQUENCE_MODEL = {
    "@architectures": "spacy-uq.UANet.v1",
    "tok2vec": {
        "@architectures": "spacy-uq.TokenEmbed.v1",
        "width": 32,
        "rows": 1000,
        "subword_width": 16,
        "characters": {
            "@architectures": "spacy-uq.CharacterCNN.v1",
            "embedding_width": 8,
            "channels": 16,
        },
    },
    "encoder": {"@architectures": "spacy-uq.BiLSTM.v1", "hidden_width": 24},
    "refiner": {"@architectures": "spacy-uq.Refiner.v1", "width": 16, "heads": 2},
}
CNN = {
    "@architectures": "spacy.HashEmbedCNN.v2",
    "width": 32,
    "depth": 1,
    "embed_size": 500,
    "window_size": 1,
    "maxout_pieces": 2,
    "subword_features": True,
    "pretrained_vectors": None,
}
LISTENER = {"@architectures": "spacy.Tok2VecListener.v1", "width": 32}
BOW = {
    "@architectures": "spacy.TextCatBOW.v3",
    "ngram_size": 1,
    "no_output_layer": False,
    "length": 4096,
}
STOCK_NER_MODEL = {
    "@architectures": "spacy.TransitionBasedParser.v2",
    "state_type": "ner",
    "extra_state_tokens": False,
    "hidden_width": 32,
    "maxout_pieces": 2,
    "use_upper": True,
    "tok2vec": CNN,
}


STOCK_MODELS = {
    "ner": STOCK_NER_MODEL,
    "textcat": BOW | {"exclusive_classes": True},
    "textcat_multilabel": BOW | {"exclusive_classes": False},
    "tagger": {"@architectures": "spacy.Tagger.v2", "tok2vec": CNN},
    **{
        factory: {
            "@architectures": "spacy.SpanCategorizer.v1",
            "tok2vec": CNN,
            "reducer": {"@layers": "spacy.mean_max_reducer.v1", "hidden_size": 32},
            "scorer": {"@layers": scorer},
        }
        for factory, scorer in (
            ("spancat", "spacy.LinearLogistic.v1"),
            ("spancat_singlelabel", "Softmax.v2"),
        )
    },
}
READS = {"custom_textcat": "cats", "custom_spans": "spans:names"}


@dataclass(frozen=True)
class Case:
    factory: str
    mode: str | None = None
    scores: str | None = None  # the factory under a uq_confidence
    head: str | None = None  # the task of a Hugging Face model, or of a cascade
    few_shot: bool = False  # fitted in closed form, on a tiny encoder

    def __str__(self):
        parts = (self.factory, self.mode, self.scores, self.head, self.few_shot and "few_shot")
        return "-".join(filter(None, parts))

    @property
    def kind(self):
        """The end of its name: textcat, multilabel, ner, tagger, or some kind of spans."""
        return (self.head or self.filed_under).rpartition("_")[2]

    @property
    def classifies(self):
        return self.kind in ("textcat", "multilabel")

    @property
    def group(self):
        return {"spancat": "sc", "singlelabel": "sc", "spans": "names"}.get(self.kind)

    @property
    def filed_under(self):
        return self.scores or self.factory

    @property
    def spacy_trains_it(self):
        return not self.head and self.scores not in READS

    def found(self, doc):
        return list(doc.spans[self.group] if self.group else doc.ents)

    def config(self, **model):
        if self.few_shot:
            name = str(hugging_face_model("ner"))
            return {"model": {"@architectures": "spacy-uq.FewShotTagger.v1", "name": name} | model}
        base = copy.deepcopy(TEXT_MODEL if self.classifies else SEQUENCE_MODEL)
        return {"model": base | model} | ({"mode": self.mode, "n_samples": 4} if self.mode else {})


TEXTCAT, MULTILABEL = Case("uq_textcat", "cvae"), Case("uq_textcat_multilabel", "cvae")
NER, TAGGER = Case("uanet_ner"), Case("uanet_tagger")
FEW_SHOT_NER = Case("uanet_ner", few_shot=True)
CLASSIFIERS = [Case(f, mode) for f in ("uq_textcat", "uq_textcat_multilabel") for mode in MODES]
FACTORIES = [TEXTCAT, MULTILABEL, NER, TAGGER]
STOCK = [Case("uq_confidence", scores=name) for name in ("ner", "textcat", "textcat_multilabel")]
STOCK_NER = STOCK[0]
STOCK_TAGGER, SPANCAT, SINGLELABEL, CUSTOM_CATS, CUSTOM_SPANS = (
    Case("uq_confidence", scores=name)
    for name in ("tagger", "spancat", "spancat_singlelabel", *READS)
)
HF_TEXTCAT, HF_NER = (Case("uq_huggingface", head=task) for task in ("textcat", "ner"))
OTHERS = [*STOCK, STOCK_TAGGER, SPANCAT, CUSTOM_CATS, CUSTOM_SPANS, HF_TEXTCAT, HF_NER]
CASCADES = [Case("uq_cascade", head=task) for task in ("textcat", "ner")]
KINDS = [*FACTORIES, FEW_SHOT_NER, *OTHERS]
# With `KINDS`, these cover every mode.
OTHER_MODES = [
    Case("uq_textcat", "aleatoric"),
    Case("uq_textcat", "plain"),
    Case("uq_textcat_multilabel", "mc"),
]
# These are enough for what a class of component does in the same way for any model.
ONE_OF_EACH_CLASS = [TEXTCAT, NER, STOCK_NER, CUSTOM_CATS, HF_TEXTCAT]
every_scorer = pytest.mark.parametrize("case", [*KINDS, *OTHER_MODES, *CASCADES], ids=str)
every_class = pytest.mark.parametrize("case", ONE_OF_EACH_CLASS, ids=str)
every_kind = pytest.mark.parametrize("case", KINDS, ids=str)
every_trained_kind = pytest.mark.parametrize(
    "case", [case for case in KINDS if case.spacy_trains_it], ids=str
)
every_case = pytest.mark.parametrize("case", [*CLASSIFIERS, NER, TAGGER], ids=str)
every_factory = pytest.mark.parametrize("case", FACTORIES, ids=str)


def tag_of(token):
    return token.ent_type_ or ("PUNCT" if token.is_punct else "STOP" if token.is_stop else "WORD")


def example_for(nlp, row, multilabel=False):
    """Annotated for every component at once."""
    reference = nlp.make_doc(row["text"])
    reference.set_ents(
        [reference.char_span(s["start"], s["end"], s["label"]) for s in row["spans"]]
    )
    reference.cats = {intent: float(intent == row["label"]) for intent in INTENTS}
    if multilabel:
        reference.cats["question"] = float("?" in row["text"])
    for token in reference:
        token.tag_ = tag_of(token)
    if any("spancat" in factory for factory in nlp.pipe_factories.values()):
        reference.spans["sc"] = reference.ents
    return Example(nlp.make_doc(row["text"]), reference)


def examples_for(nlp, rows):
    multilabel = any("multilabel" in factory for factory in nlp.pipe_factories.values())
    return [example_for(nlp, row, multilabel) for row in rows]


def train(nlp, examples=None, epochs=6, rate=0.01, initialize=True, **options):
    examples = examples_for(nlp, TRAIN) if examples is None else list(examples)
    fix_random_seed(0)
    if initialize:
        nlp.initialize(lambda: examples)
    optimizer = Adam(rate, use_averages=False)
    for _ in range(epochs):
        random.shuffle(examples)
        for batch in minibatch(examples, 24):
            nlp.update(batch, sgd=optimizer, **options)
    return nlp


def hugging_face_model(task):
    return str(made_once(f"hugging-face-{task}", lambda folder: train_tiny(folder, TRAIN, task)))


def blank(case, **model):
    nlp = spacy.blank("en")
    if case.scores in STOCK_MODELS:
        settings = (
            {"suggester": {"@misc": "spacy.ngram_suggester.v1", "sizes": [1]}} if case.group else {}
        )
        settings |= {"threshold": 0.1} if case == SPANCAT else {}
        nlp.add_pipe(case.scores, config={"model": STOCK_MODELS[case.scores]} | settings)
        config = {"component": case.scores}
    elif case.scores:
        nlp.add_pipe(case.scores)
        config = {"component": case.scores, "reads": READS[case.scores]}
    else:
        config = {"model": hugging_face_model(case.head)} if case.head else case.config(**model)
    nlp.add_pipe(case.factory, config=config)
    return nlp


def fit_custom(nlp, rows):
    nlp.pipeline[0][1].fit([example.reference for example in examples_for(nlp, rows)])
    return nlp


def _train_into(case, folder):
    nlp = train(blank(case), epochs={NER: 12, FEW_SHOT_NER: 1, STOCK_TAGGER: 2}.get(case, 6))
    (folder / "pipeline").write_bytes(nlp.to_bytes(exclude=["tokenizer"]))


@cached_per_tokenizer
def trained(case):
    """Shared between tests: change only a `clone` or a `twin` of it."""
    if case in CASCADES:
        fast, strong = (STOCK[1], TEXTCAT) if case.classifies else (STOCK_NER, NER)
        return spacy_uq.cascade(clone(trained(fast)), clone(trained(strong)), TEXTS, budget=0.5)
    if case.spacy_trains_it:
        saved = made_once(str(case), functools.partial(_train_into, case)) / "pipeline"
        return blank(case).from_bytes(saved.read_bytes(), exclude=["tokenizer"])
    return blank(case) if case.head else fit_custom(blank(case), TRAIN)


def _config_with(nlp, settings):
    config = nlp.config.copy()
    config["components"][nlp.pipe_names[-1]].update(settings)
    return config


def clone(nlp, **settings):
    """Save the pipeline and load it again, with these settings for its last component."""
    saved = nlp.to_bytes(exclude=["tokenizer"])  # The config makes the same tokenizer.
    return spacy.util.load_model_from_config(_config_with(nlp, settings)).from_bytes(saved)


def twin(nlp, **settings):
    """A quicker `clone`. It shares the vocab and the tokenizer, so change neither in place."""
    with without_special_cases():
        other = spacy.util.load_model_from_config(_config_with(nlp, settings), vocab=nlp.vocab)
        other.tokenizer = nlp.tokenizer
        return other.from_bytes(nlp.to_bytes(exclude=["vocab", "tokenizer"]))


def promises(case):
    """Modest enough for these small models."""
    if case.kind == "multilabel" and case in STOCK:  # Only one set in ten is right.
        return {"precision": 0.03, "coverage": 0.9}
    if case.classifies:
        return {
            "precision": 0.4 if case.kind == "textcat" and not case.head else 0.1,
            "coverage": 0.9,
        }
    if case.kind == "tagger":
        return {"precision": 0.9}
    if case.group or case.head:
        return {"precision": 0.2, "recall": 0.2}
    return {"precision": 0.6, "recall": 0.7}


@cached_per_tokenizer
def calibrated(case):
    nlp = clone(trained(case))
    spacy_uq.calibrate(nlp, examples_for(nlp, HELD_OUT), **promises(case))
    return nlp


def snapshot(doc):
    """Everything that a user can read of our work on a Doc."""
    return {
        "cats": doc.cats if len(doc) else list(doc.cats),  # stock's vary with the batch
        "doc": [doc._.uq, doc._.uncertainty, doc._.confidence, doc._.abstain, doc._.candidates],
        "redactions": doc._.redactions,
        "ents": [
            [e.start, e.end, e.label_, e._.uq, e._.uncertainty, e._.confidence, e._.abstain]
            for e in spans_of(doc)
        ],
        "tokens": [[t.tag_, (own := t._).uq, own.uncertainty, own.confidence] for t in doc],
    }


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, None if isinstance(value, dict | list) else value


def _plainly_close(got, expected):
    if type(got) is not type(expected):
        return False
    if got == expected:
        return True
    if isinstance(got, dict):
        same_keys = got.keys() == expected.keys()
        return same_keys and all(_plainly_close(got[key], expected[key]) for key in got)
    if isinstance(got, list):
        return len(got) == len(expected) and all(map(_plainly_close, got, expected))
    return isinstance(got, float) and abs(got - expected) <= 1e-4


def assert_close(got, expected):
    if not _plainly_close(got, expected):  # `approx` says where they differ, but is slow
        assert dict(leaves(got)) == pytest.approx(dict(leaves(expected)), abs=1e-4)


def assert_same(docs, expected):
    got, wanted = ([snapshot(doc) for doc in side] for side in (docs, expected))
    assert any(isinstance(value, float) for _, value in leaves(wanted)), "nothing was scored"
    assert_close(got, wanted)


def weights(pipe):
    return pipe.model.to_bytes()
