"""`spacy-uq review`."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Unpack

from spacy.language import Language

from ..data.dataset import Dataset, labels_of
from ..data.output import Output
from ..data.reader import Reading
from ..data.review_file import Item, review_records
from ..data.rows import Row, counted, log
from ..data.split import distinct_texts, split
from ..data.writers import form_of, write_records
from ..pipeline.components.confidence import StockConfidence
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .evaluation import check_labels
from .pipelines import Scorer, load_for, scorers
from .training_config import fit_length
from .training_loop import fit
from .worth_labelling import worth_labelling
from .wrong_labels import suspects

_USUAL_QUEUE = 100


def _out_of_fold(
    nlp: Language, scorer: Scorer, data: Dataset, folds: int, gpu: int
) -> Iterator[Item]:
    """Each row is judged by a model with the same config, trained on the other folds."""
    if isinstance(scorer.pipe, StockConfidence):
        raise ValueError(f"Folds train the model anew, which {scorer.name} cannot do.")
    if not 2 <= folds <= (most := distinct_texts(data) // 10):
        raise ValueError(f"folds must be 2 or more, with 10 texts each: at most {most} here.")
    parts = split(data, [1 / folds] * folds, 0, first_sees_all=False)
    config = nlp.config.copy()
    with tempfile.TemporaryDirectory(prefix="spacy-uq-") as vectors:
        if nlp.vocab.vectors.size:  # the pipeline that they came from may be gone
            type(nlp)(nlp.vocab).to_disk(vectors)
            config["paths"]["vectors"] = vectors
        for number, held_out in enumerate(parts, start=1):
            rest = data.subset(row for part in parts if part is not held_out for row in part.rows)
            training, dev = split(rest, [0.9, 0.1], 0, first_sees_all=True)
            settings = config.copy()
            fit_length(settings, training, None)
            log.info(f"Training fold {number} of {folds}.")
            trained = fit(settings, training, dev if dev.rows else training, gpu)
            same = next(other for other in scorers(trained) if other.name == scorer.name)
            yield from suspects(trained, same, held_out, {})


def _wrong_labels(
    nlp: Language,
    scorer: Scorer,
    data: Dataset,
    label_map: Mapping[str, str] | None,
    folds: int | None,
    gpu: int,
) -> list[Item]:
    if folds is not None:
        found = _out_of_fold(nlp, scorer, data, folds, gpu)
    else:
        check_labels(scorer, data, label_map)
        if seen := scorer.count_seen(data):
            log.warning(
                f"The model was trained on {seen:,} of these {len(data.rows):,} rows, and will "
                "tend to agree with their labels, right or wrong. Pass --folds 5 for out-of-fold "
                "scoring, which trains five models."
            )
        found = suspects(nlp, scorer, data, scorer.label_map(label_map))
    return sorted(found, key=lambda item: -item.score)


def review(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    top: int | None = None,
    labelled: bool | None = None,
    folds: int | None = None,
    label_map: Mapping[str, str] | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write the rows that a person should look at, the most useful first. Returns how many.

    If most rows are `labelled`: those that the model disagrees with. If not: the `top` (100)
    unlabelled texts that are most worth labelling. `folds` scores labelled rows out of fold.
    """
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1: got {top}.")
    if (form := form_of(output)) == "parquet":
        raise ValueError(f"Cannot write {output}: a queue is a .jsonl, .json, .csv or .tsv file.")
    target = Output(output or "-", force=force, source=data)
    nlp = open_pipeline(model, gpu)
    labelled = True if folds is not None and labelled is None else labelled
    loaded = load_for(nlp, data, reading, label_map, "required" if labelled else "optional")
    # The component that the file is annotated for; else a classifier before any other.
    scorer = max(scorers(nlp), key=lambda s: (loaded.has(s.task), s.task.startswith("textcat")))
    annotation = [labels_of(row, scorer.task) for row in loaded.rows]
    if labelled is None:
        # Some tools export a text that nobody has looked at yet as having no entities.
        annotated = len(annotation) - annotation.count(None)
        labelled = annotated > len(annotation) / 2 and sum(map(bool, annotation)) > annotated / 5
    if labelled:
        log.info("The rows are labelled, so looking for wrong labels (see --unlabelled).")
        items = _wrong_labels(nlp, scorer, loaded.dataset(scorer.task), label_map, folds, gpu)[:top]
    elif folds is not None:
        raise ValueError("folds is for labelled rows.")
    else:
        bare = [row for row, own in zip(loaded.rows, annotation, strict=True) if not own]
        bare = [Row(row.place, row.text, other=row.other) for row in bare or loaded.rows]
        log.info(f"Choosing what to label among {counted(len(bare), 'unlabelled row')}.")
        items = worth_labelling(nlp, scorer, bare, top or _USUAL_QUEUE)
    count = write_records(review_records(items, scorer.task, form), target)
    log.info(f"Wrote {counted(count, 'row')} to review{f' to {output}' if output else ''}.")
    return count
