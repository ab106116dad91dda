"""The `distill` command that `train` suggests for a slow recogniser."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from spacy.language import Language

from ...models.few_shot_tagger.architecture import TaggerShim
from ...models.task import network_of
from ...pipeline.components.ner import UANetEntityRecognizer

# spaCy's own pipelines with static vectors, by language. Without vectors, a student knows only the
# names that were in its texts.
_NEWS = (
    "ca", "da", "de", "el", "es", "fi", "fr", "hr", "it", "lt", "mk", "nb", "nl", "pl", "pt", "ro",
    "ru", "sl", "sv", "uk",
)  # fmt: skip
_VECTORS = {"en": "en_core_web_lg"} | {lang: f"{lang}_core_news_lg" for lang in _NEWS}


def how_to_distil(nlp: Language, model: str | Path, unlabelled: Sequence[str | Path]) -> str | None:
    """Say how to make a fast student of `nlp`, if it is a few-shot recogniser that can teach."""
    pipe = nlp.pipeline[-1][1]
    if not isinstance(pipe, UANetEntityRecognizer):
        return None
    if not isinstance(head := network_of(pipe.model), TaggerShim) or not head.module.has_learnt:
        return None
    texts = unlabelled[0] if unlabelled and str(unlabelled[0]) != "-" else "UNLABELLED_TEXTS"
    folder = Path(model) if Path(model).name not in ("", "..") else Path(model).resolve()
    words = ["spacy-uq", "distill", str(model), str(texts), "-o", f"{folder}-fast"]
    first = ""
    if vectors := _VECTORS.get(str(nlp.lang)):
        words += ["--config", "ner_fast", "--vectors", vectors]
        first = f" Install its vectors first, with `python -m spacy download {vectors}`."
    return (
        "This model is slow. With some thousands of unlabelled texts, it can teach a far faster "
        f"model. To do that, run `{shlex.join(words)}`.{first}"
    )
