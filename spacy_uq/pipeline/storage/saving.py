"""Saving a pipeline without the words of the texts that it has read."""

from collections.abc import Sequence
from pathlib import Path

import srsly
from spacy.language import Language

from ..sources.inner import inner_pipelines_of


def save(nlp: Language, path: str | Path) -> None:
    """Save the pipeline as `nlp.to_disk` does, but without the words of the texts that it has read.

    spaCy lists every word that it has ever tokenised in `vocab/strings.json`. This writes only the
    strings that the pipeline needs. `nlp` and its Docs are left as they are.
    """
    save_parts(nlp, Path(path), exclude=())


def save_parts(nlp: Language, folder: Path, exclude: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    nlp.to_disk(folder, exclude=[*exclude, "strings"])
    needed = needed_strings(nlp)
    if "vocab" not in exclude:
        srsly.write_json(folder / "vocab" / "strings.json", needed)
    # Some components, such as an entity linker, save a copy of the pipeline's strings.
    for name in nlp.component_names:
        for path in (folder / name).rglob("strings.json"):
            if set(srsly.read_json(path)).issuperset(nlp.vocab.strings):
                srsly.write_json(path, needed)


def needed_strings(nlp: Language) -> list[str]:
    """List the strings that the saved files refer to only by their hashes.

    These are the labels, the words that have static vectors, and the names in a knowledge base.
    Tokenizer rules and patterns are saved as text, and add their own strings when they are loaded.
    """
    strings = nlp.vocab.strings
    needed = {strings[key] for key in getattr(nlp.vocab.vectors, "key2row", ()) if key in strings}
    for labels in nlp.pipe_labels.values():
        needed.update(str(label) for label in labels if isinstance(label, str))
    for _, pipe in nlp.components:
        if hasattr(knowledge := getattr(pipe, "kb", None), "get_alias_strings"):
            needed.update(knowledge.get_entity_strings(), knowledge.get_alias_strings())  # type: ignore[union-attr]
        for inner in inner_pipelines_of(pipe):
            if inner.nlp.vocab is nlp.vocab:
                needed.update(needed_strings(inner.nlp))
    return sorted(needed)
