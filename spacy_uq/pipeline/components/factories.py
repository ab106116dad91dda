"""The components' names, settings and defaults.

spaCy imports this file in every process that makes a pipeline, even one that uses none of these
components. So each factory imports its component only when it is called.
"""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.pipeline import Pipe
from thinc.api import Model

from ...models.nn.modes import Mode

_CLASSIFIER_MODEL = {
    "@architectures": "spacy-uq.TextClassifier.v1",
    "tok2vec": {"@architectures": "spacy-uq.SubwordEmbed.v1"},
    "encoder": {
        "@architectures": "spacy-uq.TextCNN.v1",
        "sizes": [3],
        "channels": 256,
        "with_mean": True,
    },
}
_CLASSIFIER_SCORE_WEIGHTS = {
    "cats_score": 1.0,
    "cats_ece": 0.0,
    "cats_error_auroc": 0.0,
    **dict.fromkeys(["cats_score_desc", "cats_macro_auc", "cats_f_per_type"]),
    **dict.fromkeys(f"cats_{mean}_{part}" for mean in ("micro", "macro") for part in "prf"),
}
_TAGGER_MODEL = {
    "@architectures": "spacy-uq.UANet.v1",
    "tok2vec": {
        "@architectures": "spacy-uq.TokenEmbed.v1",
        "characters": {"@architectures": "spacy-uq.CharacterCNN.v1"},
    },
    "encoder": {"@architectures": "spacy-uq.BiLSTM.v1"},
    "refiner": {"@architectures": "spacy-uq.Refiner.v1"},
}
_ENTITY_MODEL = {
    "@architectures": "spacy-uq.UANet.v2",
    "members": [2, 2],
    "tok2vec": {
        "@architectures": "spacy-uq.TokenEmbed.v2",
        "characters": {
            "@architectures": "spacy-uq.CharacterCNN.v1",
            "embedding_width": 16,
            "channels": 32,
        },
    },
    "encoder": {"@architectures": "spacy-uq.BiLSTM.v1", "hidden_width": 32},
    "refiner": {
        "@architectures": "spacy-uq.Refiner.v1",
        "width": 32,
        "heads": 1,
        "read_labels": False,
    },
}


def _classifier_defaults(scorer: str) -> dict[str, Any]:
    return {
        "model": _CLASSIFIER_MODEL,
        "mode": "cvae",
        "n_samples": 16,
        "scorer": {"@scorers": scorer},
    }


@Language.factory(
    "uq_textcat",
    assigns=["doc.cats", "doc._.uq", "doc._.uncertainty", "doc._.confidence"],
    default_config=_classifier_defaults("spacy-uq.TextcatScorer.v1"),
    default_score_weights=_CLASSIFIER_SCORE_WEIGHTS,
)
def make_textcat(
    nlp: Language, name: str, model: Model, mode: Mode, n_samples: int, scorer: Callable | None
) -> Pipe:
    from .textcat import UQTextCategorizer

    return UQTextCategorizer(
        nlp, model, name, mode=mode, n_samples=n_samples, exclusive=True, scorer=scorer
    )


@Language.factory(
    "uq_textcat_multilabel",
    assigns=["doc.cats", "doc._.uq", "doc._.uncertainty", "doc._.confidence"],
    default_config=_classifier_defaults("spacy-uq.MultilabelScorer.v1") | {"threshold": 0.5},
    default_score_weights=_CLASSIFIER_SCORE_WEIGHTS,
)
def make_multilabel(
    nlp: Language,
    name: str,
    model: Model,
    mode: Mode,
    n_samples: int,
    scorer: Callable | None,
    threshold: float,
) -> Pipe:
    from .textcat import UQTextCategorizer

    return UQTextCategorizer(
        nlp,
        model,
        name,
        mode=mode,
        n_samples=n_samples,
        exclusive=False,
        scorer=scorer,
        threshold=threshold,
    )


@Language.factory(
    "uanet_ner",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "doc._.uq", "span._.confidence"],
    default_config={
        "model": _ENTITY_MODEL,
        "n_samples": 4,
        "threshold": None,
        "spans_key": None,
        "overwrite_ents": None,
        "scorer": {"@scorers": "spacy-uq.EntityScorer.v1"},
    },
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_ece": 0.0,
        "ents_error_auroc": 0.0,
        "ents_per_type": None,
    },
)
def make_ner(
    nlp: Language,
    name: str,
    model: Model,
    n_samples: int,
    threshold: float | None,
    spans_key: str | None,
    overwrite_ents: bool | None,
    scorer: Callable | None,
) -> Pipe:
    from .ner import UANetEntityRecognizer

    return UANetEntityRecognizer(
        nlp,
        model,
        name,
        n_samples=n_samples,
        threshold=threshold,
        spans_key=spans_key,
        overwrite_ents=overwrite_ents,
        scorer=scorer,
    )


@Language.factory(
    "uanet_tagger",
    assigns=["token.tag", "doc._.uq", "token._.confidence"],
    default_config={
        "model": _TAGGER_MODEL,
        "n_samples": 8,
        "threshold": None,
        "scorer": {"@scorers": "spacy-uq.TagScorer.v1"},
    },
    default_score_weights={"tag_acc": 1.0, "tag_ece": 0.0, "tag_error_auroc": 0.0},
)
def make_tagger(
    nlp: Language,
    name: str,
    model: Model,
    n_samples: int,
    threshold: float | None,
    scorer: Callable | None,
) -> Pipe:
    from .tagger import UANetTagger

    return UANetTagger(nlp, model, name, n_samples=n_samples, threshold=threshold, scorer=scorer)


@Language.factory(
    "uq_confidence",
    assigns=["doc._.uq"],
    default_config={
        "component": "ner",
        "spans_key": None,
        "reads": None,
        "labels": None,
        "probe": True,
    },
)
def make_confidence(
    nlp: Language,
    name: str,
    component: str,
    spans_key: str | None,
    reads: str | None,
    labels: list[str] | None,
    probe: bool,
) -> Pipe:
    from .confidence import Confidence

    return Confidence(nlp, name, component, spans_key, reads, labels or (), probe)


@Language.factory(
    "uq_huggingface",
    assigns=["doc._.uq"],
    default_config={"model": "", "spans_key": None, "overwrite_ents": None},
)
def make_huggingface(
    nlp: Language, name: str, model: str, spans_key: str | None, overwrite_ents: bool | None
) -> Pipe:
    from .huggingface import HuggingFace

    return HuggingFace(nlp, name, model, spans_key, overwrite_ents)
