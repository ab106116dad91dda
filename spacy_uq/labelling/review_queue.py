"""Decides which rows of a file a person should look at: audits, doubted labels or new texts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spacy.language import Language

from ..core.predictions import KINDS, Task
from ..files.labelled.dataset import LabelledFile, labels_of
from ..files.labelled.matching import Match, annotated_for, read_for
from ..files.read.served import has_audits, own_columns, served_of
from ..files.reader import Reading
from ..files.rows import Row, counted, log
from ..files.write.review_file import Item
from ..models.few_shot.vector_cache import keeping_vectors
from ..pipeline.judging.collect import label_map_of
from ..pipeline.sources.protocol import Source, choose_sources
from .audit_queue import audit_queue
from .worth_labelling import worth_labelling
from .wrong_labels import wrong_labels

_USUAL_QUEUE = 100


def _one_source(
    sources: Sequence[Source], file: LabelledFile, label_map: Mapping[str, str] | None
) -> Source:
    """Choose the source that `doc._.confidence` shows, of those that the file has labels for."""
    fitting = annotated_for(sources, file, label_map) or sources
    source = min(reversed(fitting), key=lambda source: KINDS[source.task].pooled)
    if len(sources) > 1:
        log.info(f"Reviewing for {source.filed_under}. To choose another, pass --component.")
    return source


def _is_sifted_output(rows: Sequence[Row]) -> bool:
    """Whether these are only some of the rows that `predict` wrote, such as those that abstain."""
    served = [each for each in map(served_of, rows) if each]
    numbers = {each.number for each in served if each.number}
    has_gaps = len(numbers) <= max(numbers, default=0) - min(numbers, default=1)
    return bool(served) and (has_gaps or all(each.abstained for each in served))


def review_queue(
    nlp: Language,
    data: str | Path,
    reading: Reading,
    *,
    top: int | None,
    random: float | None,
    labelled: bool | None,
    folds: int | None,
    audits: bool | None,
    label_map: Mapping[str, str] | None,
    component: str | None,
    gpu: int,
) -> tuple[Task, list[Item]]:
    """Return the task that is reviewed, and the rows. The keywords are `spacy-uq review`'s."""
    is_picking = (top, random, labelled, folds) != (None, None, None, None)
    if random is not None:
        labelled = False
    if folds is not None and labelled is None:
        labelled = True
    sources = list(choose_sources(nlp, component).values())
    file = read_for(nlp, sources, data, reading, label_map, "required" if labelled else "optional")
    source = _one_source(sources, file, label_map)
    file = file.for_group(source.span_group)
    annotation = [labels_of(row, source.task) for row in file.rows]
    if labelled is None:
        # Some tools export a text that nobody has looked at yet as having no entities.
        annotated = len(annotation) - annotation.count(None)
        labelled = annotated > len(annotation) / 2 and sum(map(bool, annotation)) > annotated / 5
    if audits is None:
        audits = not is_picking and has_audits(file.rows)
    if not (audits or labelled) and random is None and _is_sifted_output(file.rows):
        log.info(
            "No rows are drawn at random, since this file is only a part of `predict`'s output, "
            "and so no fair sample. To draw some anyway, pass --random."
        )
        random = 0
    if not audits:
        # Drop `predict`'s columns. A picked row that kept them would later pass for an audit.
        for row in file.rows:
            row.other = own_columns(row)
    if audits:
        log.info(
            "Taking the rows that abstain or are marked for audit, in order. To choose texts to "
            "label, pass --no-audits."
        )
        items = list(audit_queue(nlp, source, file.rows))
    elif labelled:
        log.info(
            "The rows are labelled, so this looks for wrong labels. To choose texts to label, "
            "pass --unlabelled."
        )
        match = Match(source, file.dataset(source.task), label_map_of(source, label_map))
        items = wrong_labels(nlp, match, folds, gpu)[:top]
    elif folds is not None:
        raise ValueError("--folds is for labelled rows. Leave it out, or leave out --unlabelled.")
    else:
        bare = [Row(row.place, row.text, other=row.other) for row in file.rows]
        pickable = None if all(annotation) else [not own for own in annotation]
        log.info(f"Choosing what to label among {counted(len(bare), 'row')}.")
        with keeping_vectors():
            items = worth_labelling(nlp, source, bare, top or _USUAL_QUEUE, random, pickable)
    return source.task, items
