"""Saving a pipeline, without the words of the data where those are to stay secret."""

from collections.abc import Iterable
from pathlib import Path

import srsly
from spacy.language import Language


def save_pipeline(nlp: Language, folder: Path, only_strings: Iterable[str] | None = None) -> None:
    """spaCy's `strings.json` would list every word that the pipeline has tokenised."""
    nlp.to_disk(folder)
    if only_strings is not None:
        srsly.write_json(folder / "vocab" / "strings.json", sorted(only_strings))


def strings_not_of_data(nlp: Language) -> set[str]:
    """Of a pipeline that was made blank: its labels, and the words of its static vectors."""
    strings, vectors = nlp.vocab.strings, nlp.vocab.vectors
    labels = {label for some in nlp.pipe_labels.values() for label in some}
    return labels | {strings[key] for key in vectors.key2row if key in strings}
