"""What the sources that spaCy does not train have in common: batching, scoring and saving."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import srsly
from numpy.typing import NDArray
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import minibatch

from ...core.predictions import Task
from ...core.saving import FORMAT_VERSION
from ..annotation.attributes import register_extensions
from ..judging.scorers import honesty
from ..sources.validity.calibration_slot import CalibrationSlot
from ..sources.validity.fingerprint import Fingerprint
from ..sources.validity.host import Host
from .saved_parts import Parts, bytes_parts, disk_parts
from .source_defaults import SourceDefaults

Kind = TypeVar("Kind", bound="UntrainedSource")


class UntrainedSource(SourceDefaults, Pipe):
    """The base of such sources.

    A subclass defines `task`, `labels`, `fingerprint`, `predict` and `annotate`.
    """

    has_foreign_labels = True

    def __init__(self, nlp: Language, name: str) -> None:
        self.name, self.host, self.calibration = name, Host.of(nlp, self), CalibrationSlot(self)
        register_extensions()

    @property
    def filed_under(self) -> str:
        return self.name

    @property
    def task(self) -> Task:
        raise NotImplementedError

    @property
    def span_group(self) -> str | None:
        return None

    @property
    def label_data(self) -> None:
        return None

    def fingerprint(self) -> Fingerprint:
        raise NotImplementedError

    def trained_on(self, texts: Sequence[str]) -> NDArray:
        """Mark no text as seen, since there is no record of what an outside model learnt from."""
        return np.zeros(len(texts), bool)

    def annotate(self, docs: Sequence[Doc]) -> None:
        raise NotImplementedError

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]), doc)

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, size=batch_size):
            try:
                self.host.note_docs(docs[0].vocab)
                self.annotate(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def initialize(self, get_examples: Callable, *, nlp: Language | None = None) -> None:
        self.host.nlp = nlp or self.host.nlp

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return honesty(list(examples), self.filed_under, self.task, self.labels, self.span_group)

    def _cfg(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION}

    def _parts(self, exclude: Sequence[str]) -> dict[str, bytes]:
        """Make the component's files, by name. `cfg` holds the format version, so it is kept."""
        parts = {"cfg": srsly.json_dumps(self._cfg()).encode()}
        if "calibration" not in exclude:
            parts["calibration"] = self.calibration.to_bytes()
        return parts

    def _restore(self, parts: Parts) -> None:
        self._migrate(parts.cfg()["format_version"])
        parts.restore("calibration", partial(self.calibration.from_bytes, folder=parts.folder))

    def to_bytes(self, *, exclude: Sequence[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._parts(exclude))

    def to_disk(self, path: str | Path, *, exclude: Sequence[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        for part, content in self._parts(exclude).items():
            (Path(path) / part).write_bytes(content)

    def from_bytes(self: Kind, bytes_data: bytes, *, exclude: Sequence[str] = ()) -> Kind:
        self._restore(bytes_parts(bytes_data, self.name, exclude))
        return self

    def from_disk(self: Kind, path: str | Path, *, exclude: Sequence[str] = ()) -> Kind:
        self._restore(disk_parts(Path(path), exclude))
        return self
