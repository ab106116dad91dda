"""Turning the patterns off for a pipeline, as `--no-patterns` does."""

from collections.abc import Iterator
from contextlib import contextmanager

from spacy.language import Language

# The switch is kept in `nlp.meta`, so that it reaches Ray's workers with the pipeline.
_SWITCH = "spacy_uq_patterns"


def uses_patterns(nlp: Language) -> bool:
    return bool(nlp.meta.get(_SWITCH, True))


@contextmanager
def without_patterns(nlp: Language) -> Iterator[None]:
    """Texts that `nlp` reads inside this block get no redactions from the patterns.

    A promise to redact still holds, because its threshold is set without counting on them.
    """
    were_on = uses_patterns(nlp)
    nlp.meta[_SWITCH] = False
    try:
        yield
    finally:
        if were_on:
            del nlp.meta[_SWITCH]
