"""The components of a pipeline that give scores, and the data that each is served."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from spacy.language import Language
from tqdm import tqdm

from ..data.dataset import Dataset, LabelledFile
from ..data.reader import Annotation, Reading
from ..data.rows import log
from ..pipeline.calibration.request import Request
from ..pipeline.calibration.state import Calibratable
from ..pipeline.components.confidence import StockConfidence
from ..pipeline.storage.training_texts import trained_on
from ..pipeline.training.targets import Task

Item = TypeVar("Item")


class Scorer(NamedTuple):
    name: str
    pipe: Calibratable

    @property
    def filed_under(self) -> str:
        return self.pipe.component if isinstance(self.pipe, StockConfidence) else self.name

    @property
    def task(self) -> Task:
        return self.pipe.task

    @property
    def fit(self) -> Mapping[str, Any]:
        return self.pipe.calibration.current(self.pipe) or {}

    def label_map(self, given: Mapping[str, str] | None) -> dict[str, str]:
        """Its part of `given`, or else the one that it was calibrated with."""
        whole = self.fit.get("label_map", {}) if given is None else given
        return {label: name for label, name in whole.items() if label in self.pipe.labels}

    def labels_in_data(self, given: Mapping[str, str] | None) -> list[str]:
        """What the data calls each of its labels."""
        names = self.label_map(given)
        return [names.get(label, label) for label in self.pipe.labels]

    def count_seen(self, data: Dataset) -> int:
        return int(trained_on(self.pipe, (row.text for row in data.rows)).sum())


def scorers(nlp: Language) -> list[Scorer]:
    pipes: list[tuple[str, object]] = list(nlp.pipeline)
    return [Scorer(name, pipe) for name, pipe in pipes if isinstance(pipe, Calibratable)]


def load_for(
    nlp: Language,
    data: str | Path,
    reading: Reading,
    label_map: Mapping[str, str] | None = None,
    annotation: Annotation = "required",
) -> LabelledFile:
    """The file, read with what the pipeline shows of its labels."""
    found = scorers(nlp)
    Request(label_map=label_map or {}).check_labels({x for s in found for x in s.pipe.labels})
    known = {name for scorer in found for name in scorer.labels_in_data(label_map)}
    multilabel = any(scorer.task == "textcat_multilabel" for scorer in found) or None
    return LabelledFile(data, reading, annotation=annotation, known=known, multilabel=multilabel)


def served_by(nlp: Language, loaded: LabelledFile) -> Iterator[tuple[Scorer, Dataset]]:
    """Each component that the file has annotation for, with that annotation."""
    found = scorers(nlp)
    served = [scorer for scorer in found if loaded.has(scorer.task)]
    for scorer in found:
        if served and scorer not in served:
            log.warning(f"{scorer.filed_under} is left out: {loaded.name} is not annotated for it.")
    for scorer in served or found[:1]:  # with none served, this raises what is missing
        yield scorer, loaded.dataset(scorer.task)


def progress(
    items: Iterable[Item], what: str, total: int | None = None, unit: str = "texts"
) -> Any:
    """A bar on standard error, if that is a terminal."""
    return tqdm(items, what, total, leave=False, disable=None, unit=f" {unit}")
