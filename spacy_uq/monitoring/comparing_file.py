"""Compares two pipelines on a labelled file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..core.batching import batched
from ..core.calibration.request import Request
from ..core.timing import Stopwatch
from ..files.labelled.dataset import Dataset, labels_of
from ..files.labelled.matching import matches, names_of, read_for
from ..files.progress import progress
from ..files.reader import Reading
from ..files.reviewed.fair_sample import random_part
from ..files.reviewed.picks import without_picks
from ..files.rows import log
from ..pipeline.judging.collect import batches
from .comparing import Contest, paired_sources

_TIMED_CHARACTERS, _WARM_UP_TEXTS = 100_000, 8


def _words_a_second(nlp: Language, texts: Sequence[str]) -> float:
    """Time the whole pipeline on the first of the texts, counting the words between spaces."""
    timed = next(batched(texts, len, _TIMED_CHARACTERS), [])
    list(nlp.pipe(text[:200] for text in timed[:_WARM_UP_TEXTS]))
    watch = Stopwatch()
    with watch.running(sum(len(text.split()) for text in timed)):
        list(nlp.pipe(timed))
    return watch.words_a_second


def _quoted_rows(data: Dataset, positions: Sequence[int]) -> list[dict[str, Any]]:
    rows = (data.rows[position] for position in positions)
    return [{"place": x.place, "text": x.text, "true": labels_of(x, data.task)} for x in rows]


def compare_on_file(
    pipelines: tuple[Language, Language],
    data: str | Path,
    reading: Reading,
    *,
    precision: float | None,
    label_map: Mapping[str, str] | None,
    component: str | None,
) -> dict[str, dict[str, Any]]:
    """Compare the old pipeline with the new one, on the rows that are a random sample.

    The figures are those of `spacy_uq.compare`, with each pipeline's speed, and with the texts in
    place of their indices.
    """
    pairs = {pair[1].name: pair for pair in paired_sources(*pipelines, component)}
    sources = [source for _, source in pairs.values()]
    Request.of(label_map=label_map).check_labels(
        {x for p in pairs.values() for s in p for x in s.labels}
    )
    ours = label_map and {x: label_map[x] for s in sources for x in s.labels if x in label_map}
    file, figures = read_for(pipelines[1], sources, data, reading, ours), {}
    texts = [row.text for row in file.rows if row.text.strip()]
    found = list(matches(sources, file, ours))
    # Time the pipelines first: judging the texts would fill their caches with these words.
    speeds = {
        "old": _words_a_second(pipelines[0], texts),
        "new": _words_a_second(pipelines[1], texts),
    }
    for match in found:
        pair, rows = pairs[match.source.name], file.for_group(match.source.span_group).rows
        sample = without_picks(match.data, rows)
        sample = sample.subset(random_part(rows, sample.rows, sample.task, file.name))
        sample = sample.with_labels(name for each in pair for name in names_of(each, label_map))
        contest = Contest.of(pipelines, pair, label_map)
        for batch in batches(progress(sample.examples(pipelines[1]), "Scoring", len(sample.rows))):
            contest.add(batch)
        contest.set_customers(row.customer for row in sample.rows)
        if (own := contest.figures(precision)) is None:
            continue
        if own["trained_on"]:
            log.warning(f"Left out {own['trained_on']:,} texts that trained one of the models.")
        own |= {key: _quoted_rows(sample, own[key]) for key in ("only_old_right", "only_new_right")}
        figures[match.source.filed_under] = own | {"words_a_second": speeds}
    return figures
