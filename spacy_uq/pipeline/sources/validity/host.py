"""Which pipeline a component is running in. With `source=`, it can be in several at once."""

import gc
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from spacy.language import Language
from spacy.vocab import Vocab

# Limit the searches for a pipeline. Each takes tens of milliseconds, and every Doc could bring a
# vocab of its own.
_MOST_SEARCHES = 4


def all_pipelines() -> Iterator[Language]:
    """Yield each pipeline in this process, to find one that a component was sourced into."""
    found = (x for x in gc.get_objects() if issubclass(type(x), Language))
    # A pipeline that is still being constructed has no list of components yet.
    return (nlp for nlp in found if hasattr(nlp, "_components"))


def name_in(nlp: Language, component: Any) -> str | None:
    """Return the component's name in this pipeline, or None if it is not there."""
    return next((name for name, pipe in nlp.components if pipe is component), None)


def _calling_pipeline(component: Any) -> Language | None:
    """Find the component's pipeline on the call stack, since spaCy does not pass it along."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == Language.__module__:
            caller = frame.f_locals.get("self")
            if isinstance(caller, Language) and name_in(caller, component):
                return caller
        frame = frame.f_back
    return None


@dataclass(eq=False)
class Host:
    """The pipelines that a component belongs to."""

    # At first this is the pipeline that made the component. `move_to` changes it, and so does
    # another pipeline with the same vocab that gains or runs the component.
    nlp: Language
    vocab: Vocab  # This is the vocab of the latest Docs.
    component: Any = None
    _shares_vocab: bool = False  # Whether two of the component's pipelines have one vocab.
    _others: list[tuple[Vocab, Language]] = field(default_factory=list)

    @classmethod
    def of(cls, nlp: Language, component: Any = None) -> "Host":
        return cls(nlp, nlp.vocab, component)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_others": []}

    def move_to(self, nlp: Language) -> None:
        self.nlp, self.vocab = nlp, nlp.vocab

    def note_joining(self) -> None:
        """Remember the pipeline that is calling, which may have just gained the component."""
        nlp = _calling_pipeline(self.component)
        if nlp is None or nlp is self.nlp:
            return
        if nlp.vocab is self.nlp.vocab:
            self.nlp, self._shares_vocab = nlp, True
        else:
            self._shares_vocab |= any(v is nlp.vocab and x is not nlp for v, x in self._others)
            self._others = [(nlp.vocab, nlp)]

    def note_docs(self, vocab: Vocab) -> None:
        """Remember where the latest Docs came from. Their vocab usually tells."""
        self.vocab = vocab
        if self._shares_vocab:
            self.note_joining()

    @property
    def running(self) -> Language:
        """The pipeline that made the latest Docs."""
        if self.vocab is self.nlp.vocab:
            return self.nlp
        for vocab, nlp in self._others:
            if vocab is self.vocab:
                return nlp
        if len(self._others) >= _MOST_SEARCHES:
            return self.nlp
        alike = (nlp for nlp in all_pipelines() if nlp.vocab is self.vocab)
        found = next((nlp for nlp in alike if name_in(nlp, self.component)), self.nlp)
        self._others.append((self.vocab, found))
        return found

    @property
    def encoders(self) -> list[tuple[str, Any]]:
        """The shared encoders, such as `tok2vec`, that other components may listen to."""
        components = self.running.components
        return [(name, pipe) for name, pipe in components if hasattr(pipe, "listener_map")]
