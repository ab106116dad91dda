"""Saving a pipeline, without the words of the data where those are to stay secret."""

from pathlib import Path

import srsly
from spacy.language import Language

from ..sources.protocol import redacts


def save(nlp: Language, folder: Path, *, is_secret: bool = False) -> None:
    """spaCy's `strings.json` lists every word that the pipeline has tokenised.

    For a redactor it is cut to the labels, and the words that have static vectors.
    """
    nlp.to_disk(folder)
    if is_secret or redacts(nlp):
        strings, vectors = nlp.vocab.strings, nlp.vocab.vectors
        kept = {label for some in nlp.pipe_labels.values() for label in some}
        kept |= {strings[key] for key in vectors.key2row if key in strings}
        srsly.write_json(folder / "vocab" / "strings.json", sorted(kept))
