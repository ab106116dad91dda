"""Which of a pipeline's components a labelled file is for, and under which names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray
from spacy.language import Language
from spacy.training import Example

from ...core.calibration.request import Request
from ...core.promises import REDACT
from ...pipeline.judging.collect import Collector, label_map_of
from ...pipeline.sources.protocol import Source, sources_of
from ..progress import progress
from ..read.served import has_audits
from ..reader import Annotation, Reading
from ..rows import DataError, log, quoted
from .dataset import Dataset, LabelledFile, labels_of


def names_of(source: Source, given: Mapping[str, str] | None) -> set[str]:
    """Return the names that the data uses for the source's labels."""
    label_map = label_map_of(source, given)
    return {label_map.get(label, label) for label in source.labels}


@dataclass(frozen=True)
class Match:
    """A source, and the rows that are annotated for it."""

    source: Source
    data: Dataset
    label_map: Mapping[str, str]

    def examples(self, nlp: Language) -> Iterable[Example]:
        # A label that only the model has is false, in a file that lists each text's true labels.
        data = self.data.with_labels(names_of(self.source, self.label_map))
        return progress(data.examples(nlp), "Scoring", len(data.rows))

    def add_to(self, collector: Collector, **about: NDArray) -> Collector:
        """Add the rows to a collector, with their customers and any `Docs` columns in `about`."""
        collector.about_examples = {"customer": self.data.customers(), **about}
        return collector.add_all(self.examples(collector.nlp))

    def check_labels(self) -> None:
        ours, data = sorted(names_of(self.source, self.label_map)), self.data
        if not ours:  # The component shows its labels only when it runs.
            return
        # A redactor has learnt the data's own labels.
        if self.source.calibration.has_promised(REDACT):
            return
        unknown = sorted(set(data.labels).difference(ours))
        if unknown == data.labels:
            raise DataError(
                f"{data.name}: none of its labels {quoted(unknown, 200)} is among the model's "
                f"{quoted(ours, 200)}. If only the names differ, pass --label-map."
            )
        if unknown:
            log.warning(
                f"The model cannot predict the data's {quoted(unknown, 200)}. If it has other "
                "names for those labels, pass --label-map."
            )


def read_for(
    nlp: Language,
    sources: Sequence[Source],
    data: str | Path,
    reading: Reading,
    label_map: Mapping[str, str] | None,
    annotation: Annotation = "required",
) -> LabelledFile:
    """Read a file, using the sources' labels to find its columns."""
    every_label = {label for source in sources_of(nlp).values() for label in source.labels}
    Request.of(label_map=label_map).check_labels(every_label)
    known = {name for source in sources for name in names_of(source, label_map)}
    multilabel = any(source.task == "textcat_multilabel" for source in sources) or None
    return LabelledFile(data, reading, annotation=annotation, known=known, multilabel=multilabel)


def annotated_for(
    sources: Sequence[Source], file: LabelledFile, label_map: Mapping[str, str] | None
) -> list[Source]:
    """Return the sources whose task the file is annotated for.

    If some of those share labels with the file, return only them.
    """

    def shares_labels(source: Source) -> bool:
        names = names_of(source, label_map)
        rows = file.for_group(source.span_group).rows
        return any(names.intersection(labels_of(row, source.task) or ()) for row in rows)

    of_its_kind = [each for each in sources if file.for_group(each.span_group).has(each.task)]
    return list(filter(shares_labels, of_its_kind)) or of_its_kind


def matches(
    sources: Sequence[Source], file: LabelledFile, label_map: Mapping[str, str] | None
) -> Iterator[Match]:
    audited = has_audits(file.rows)  # In a reviewed file, most rows are meant to have no label.
    served = annotated_for(sources, file, label_map)
    for source in sources:
        if served and source not in served:
            log.warning(f"{source.filed_under} is left out: {file.name} is not annotated for it.")
    # If the file suits no source, `dataset` raises an error that says what is missing.
    for source in served or sources[:1]:
        data = file.for_group(source.span_group).dataset(source.task, report_skipped=not audited)
        yield Match(source, data, label_map_of(source, label_map))
