"""The few-shot tagger on several encoders, in English and Spanish, to choose its defaults."""

import time

import spacy
from spacy.training import Example

from spacy_uq.models.few_shot_tagger.architecture import ARCHITECTURE
from spacy_uq.training.model_choice import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from spacy_uq.training.recipes.few_shot_tagger import FewShotTaggerRecipe

from .entity_runs import f1, folder_of, sentences, states_on_disk
from .runs import Workspace, kept
from .tables import table

# For each corpus: its language, and how many of its dev sentences make about 4,000 words.
SAMPLES = {"conll2003": ("en", 250), "conll2002_es": ("es", 150)}
CORPORA = tuple(SAMPLES)
# The tagger's default encoder, and the classifier's.
ENCODERS = {
    "conll2003": (FewShotTaggerRecipe.english_encoder, ENGLISH_ENCODER),
    "conll2002_es": (FewShotTaggerRecipe.multilingual_encoder, MULTILINGUAL_ENCODER),
}


def scores(workspace: Workspace, corpus: str, encoder: str) -> dict[str, float]:
    """Fit on each of two samples of the dev sentences, and score on the other."""
    lang, size = SAMPLES[corpus]

    def measure() -> dict[str, float]:
        rows, total = sentences(workspace, corpus, "dev"), 0.0
        first, second = rows[:size], rows[size : 2 * size]
        nlp = spacy.blank(lang)
        model = {"@architectures": ARCHITECTURE, "name": encoder}
        nlp.add_pipe("uanet_ner", config={"model": model})
        with states_on_disk(workspace):
            for own, other in ((first, second), (second, first)):
                examples = [
                    Example.from_dict(nlp.make_doc(row["text"]), {"entities": row["spans"]})
                    for row in own
                ]
                nlp.initialize(examples.copy)
                total += f1(nlp, other)
        start = time.process_time()
        words = sum(map(len, nlp.pipe(row["text"] for row in first[: size // 4])))
        return {"f1": total / 2, "speed": words / (time.process_time() - start)}

    return kept(folder_of(workspace) / f"{corpus}-{encoder.partition('/')[2]}.json", measure)


def train(workspace: Workspace) -> None:
    for corpus, encoders in ENCODERS.items():
        for encoder in encoders:
            scores(workspace, corpus, encoder)


def report(workspace: Workspace) -> str:
    rows = []
    for corpus, encoders in ENCODERS.items():
        for encoder in encoders:
            found = scores(workspace, corpus, encoder)
            rows.append([corpus, f"`{encoder}`", f"{found['f1']:.1f}", f"{found['speed']:,.0f}"])
    return table(["Corpus", "Encoder", "F1", "Words a CPU second"], rows)
