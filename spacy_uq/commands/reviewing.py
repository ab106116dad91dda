"""`spacy-uq review`."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from spacy.language import Language
from thinc.api import Config
from typing_extensions import Unpack

from ..core.predictions import KINDS
from ..files.labelled.dataset import Dataset, LabelledFile, labels_of
from ..files.labelled.matching import Match, annotated_for, read_for
from ..files.read.served import has_audits, own_columns
from ..files.reader import Reading
from ..files.rows import Row, counted, log
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..files.write.review_file import Item, review_records
from ..labelling.audit_queue import audit_queue
from ..labelling.worth_labelling import worth_labelling
from ..labelling.wrong_labels import wrong_labels
from ..models.pretrained.frozen import encoder_of
from ..pipeline.components.trainable import TrainableSource
from ..pipeline.judging.collect import label_map_of
from ..pipeline.sources.protocol import Source, choose_sources, sources_of
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..training.closed_form import fit_closed_form, has_closed_form
from ..training.config import fit_length
from ..training.loop import fit
from ..training.split import distinct_texts, split

_USUAL_QUEUE, _USUAL_FOLDS, _TEXTS_A_FOLD = 100, 5, 10


def _train_like(source: TrainableSource, config: Config, data: Dataset, gpu: int) -> Language:
    if has_closed_form(config, data.task):
        encoder = encoder_of(source.model).checkpoint if source.model.shims else None
        return fit_closed_form(config, data, encoder)[0]
    training, dev = split(data, [0.9, 0.1], 0, first_sees_all=True)
    fit_length(config, training, None)
    return fit(config, training, dev if dev.rows else training, gpu)


def _out_of_fold(nlp: Language, match: Match, folds: int, gpu: int) -> Iterator[Item]:
    """Each row is judged by a model with the same config, trained on the other folds."""
    source, data = match.source, match.data
    if not isinstance(source, TrainableSource):
        raise ValueError(f"Folds train the model anew, which {source.name} cannot do.")
    if not 2 <= folds <= (most := distinct_texts(data) // _TEXTS_A_FOLD):
        raise ValueError(f"folds must be 2 or more, with 10 texts each: at most {most} here.")
    parts = split(data, [1 / folds] * folds, 0, first_sees_all=False)
    config = nlp.config.copy()
    with tempfile.TemporaryDirectory(prefix="spacy-uq-") as vectors:
        if nlp.vocab.vectors.size:  # the pipeline that they came from may be gone
            type(nlp)(nlp.vocab).to_disk(vectors)
            config["paths"]["vectors"] = vectors
        for number, held_out in enumerate(parts, start=1):
            rest = data.subset(row for part in parts if part is not held_out for row in part.rows)
            log.info(f"Training fold {number} of {folds}.")
            trained = _train_like(source, config.copy(), rest, gpu)
            yield from wrong_labels(trained, Match(sources_of(trained)[source.name], held_out, {}))


def _doubted_labels(nlp: Language, match: Match, folds: int | None, gpu: int) -> list[Item]:
    rows, source = match.data.rows, match.source
    seen = int(source.trained_on([row.text for row in rows]).sum())
    # A model agrees with the labels that it was trained on. In closed form, folds take seconds.
    is_quick = isinstance(source, TrainableSource) and has_closed_form(nlp.config, source.task)
    most = distinct_texts(match.data) // _TEXTS_A_FOLD
    if folds is None and is_quick and seen > len(rows) / 2 and most >= 2:
        log.info("The model was trained on these rows, so scoring them out of fold (see --folds).")
        folds = min(_USUAL_FOLDS, most)
    if folds is not None:
        found = _out_of_fold(nlp, match, folds, gpu)
    else:
        match.check_labels()
        if seen:
            log.warning(
                f"The model was trained on {seen:,} of these {len(rows):,} rows, and will "
                "tend to agree with their labels, right or wrong. Pass --folds 5 for out-of-fold "
                "scoring, which trains five models."
            )
        found = wrong_labels(nlp, match)
    return sorted(found, key=lambda item: -item.score)


def _one_source(
    sources: Sequence[Source], file: LabelledFile, label_map: Mapping[str, str] | None
) -> Source:
    """Of those that the file is annotated for, the one that a Doc's short attributes show."""
    fitting = annotated_for(sources, file, label_map) or sources
    source = min(reversed(fitting), key=lambda source: KINDS[source.task].pooled)
    if len(sources) > 1:
        log.info(f"Reviewing for {source.filed_under} (see --component).")
    return source


def review(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    top: int | None = None,
    labelled: bool | None = None,
    folds: int | None = None,
    audits: bool | None = None,
    label_map: Mapping[str, str] | None = None,
    component: str | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write the rows that a person should look at, the most useful first. Returns how many.

    If most rows are `labelled`: those that the model disagrees with. If not: the `top` (100)
    unlabelled texts that are most worth labelling. `folds` scores labelled rows out of fold.
    With `audits`, the default for the output of a model that marks them: every row that abstains
    or is marked for audit, in order.
    """
    picking = (top, labelled, folds) != (None, None, None)
    if audits and picking:
        raise ValueError("audits takes every row that is due, so not top, labelled or folds.")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1: got {top}.")
    if (form := form_of(output)) == "parquet":
        raise ValueError(
            f"Cannot write {output}: a queue is a .jsonl, .json, .csv, .tsv or .xlsx file."
        )
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, gpu, component)
    labelled = True if folds is not None and labelled is None else labelled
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
        audits = not picking and has_audits(file.rows)
    for row in () if audits else file.rows:  # or a pick would later pass for an audit
        row.other = own_columns(row)
    if audits:
        log.info("Taking the rows that abstain or are marked for audit, in order (see --audits).")
        items = list(audit_queue(nlp, source, file.rows))
    elif labelled:
        log.info("The rows are labelled, so looking for wrong labels (see --unlabelled).")
        match = Match(source, file.dataset(source.task), label_map_of(source, label_map))
        items = _doubted_labels(nlp, match, folds, gpu)[:top]
    elif folds is not None:
        raise ValueError("folds is for labelled rows.")
    else:
        bare = [row for row, own in zip(file.rows, annotation, strict=True) if not own]
        bare = [Row(row.place, row.text, other=row.other) for row in bare or file.rows]
        log.info(f"Choosing what to label among {counted(len(bare), 'unlabelled row')}.")
        items = worth_labelling(nlp, source, bare, top or _USUAL_QUEUE)
    count = write_records(review_records(items, source.task, form), target)
    log.info(f"Wrote {counted(count, 'row')} to review{f' to {output}' if output else ''}.")
    return count
