"""`spacy-uq compare`."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration.request import Request, check_share
from ..files.labelled.customers import NO_COLUMN
from ..files.labelled.dataset import Dataset, labels_of
from ..files.labelled.matching import matches, names_of, read_for
from ..files.progress import progress
from ..files.reader import Reading
from ..files.reviewed.fair_sample import random_part
from ..files.reviewed.picks import without_picks
from ..files.rows import log
from ..monitoring.comparing import Contest, paired_sources
from ..pipeline.judging.collect import batches
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..report import comparison
from .failures import Figures
from .figure_files import figure_files, write_both
from .shell import flags
from .shell.declaration import Flag, command
from .shell.plain_text import table

_TIMED_CHARACTERS, _WARM_UP_TEXTS = 100_000, 8


def _words_a_second(nlp: Language, texts: Sequence[str]) -> float:
    """Of the whole pipeline, in batches, on the first of the texts. A word is what spaces part."""
    timed, size = [], 0
    for text in texts:
        timed.append(text)
        if (size := size + len(text)) > _TIMED_CHARACTERS:
            break
    list(nlp.pipe(text[:200] for text in timed[:_WARM_UP_TEXTS]))
    start = time.perf_counter()
    list(nlp.pipe(timed))
    return sum(len(text.split()) for text in timed) / (time.perf_counter() - start)


def _quoted_rows(data: Dataset, positions: Sequence[int]) -> list[dict[str, Any]]:
    rows = (data.rows[position] for position in positions)
    return [{"place": x.place, "text": x.text, "true": labels_of(x, data.task)} for x in rows]


def _show(by_component: Figures, _: object) -> str:
    texts = []
    for name, figures in by_component.items():
        parts = [f"{name}: {comparison.verdict(figures)}", table(comparison.table(figures))]
        texts.append("\n\n".join([*parts, *comparison.differences(figures)]))
    return "\n".join(texts)


@command(example="spacy-uq compare model retrained last_week.csv", show=_show)
def compare(
    old: Annotated[ModelLike, flags.model_argument("OLD")],
    new: Annotated[ModelLike, flags.model_argument("NEW", "The model that may replace OLD.")],
    data: flags.Data,
    *,
    precision: Annotated[
        float | None,
        Flag("The precision at which to compare the shares answered. Default: the promised one."),
    ] = None,
    json_path: flags.Json = None,
    label_map: flags.LabelMap = None,
    component: flags.Component = None,
    gpu: flags.Gpu = -1,
    force: flags.Force = False,
    **reading: Unpack[Reading],
) -> Figures:
    """`spacy_uq.compare` on a file, with each one's speed, and the texts in place of indices."""
    if precision is not None:
        check_share("precision", precision)
    json_file, _ = figure_files(json_path, None, force, data, [old, new])
    pipelines = open_pipeline(old, gpu, component), open_pipeline(new, gpu, component)
    pairs = {pair[1].name: pair for pair in paired_sources(*pipelines, component)}
    sources = [source for _, source in pairs.values()]
    Request.of(label_map=label_map).check_labels(
        {x for p in pairs.values() for s in p for x in s.labels}
    )
    ours = label_map and {x: label_map[x] for s in sources for x in s.labels if x in label_map}
    reading["group_column"] = NO_COLUMN  # The paired test does not group rows by customer.
    file, figures = read_for(pipelines[1], sources, data, reading, ours), {}
    texts = [row.text for row in file.rows if row.text.strip()]
    found = list(matches(sources, file, ours))
    # Before either has met the texts, and so has their words in its caches.
    speeds = {
        "old": _words_a_second(pipelines[0], texts),
        "new": _words_a_second(pipelines[1], texts),
    }
    for match in found:
        pair, rows = pairs[match.source.name], file.for_group(match.source.span_group).rows
        sample = without_picks(match.data)
        sample = sample.subset(random_part(rows, sample.rows, sample.task, file.name))
        sample = sample.with_labels(name for each in pair for name in names_of(each, label_map))
        contest = Contest.of(pipelines, pair, label_map)
        for batch in batches(progress(sample.examples(pipelines[1]), "Scoring", len(sample.rows))):
            contest.add(batch)
        if (own := contest.figures(precision)) is None:
            continue
        if own["trained_on"]:
            log.warning(f"Left out {own['trained_on']:,} texts that trained one of the models.")
        own |= {key: _quoted_rows(sample, own[key]) for key in ("only_old_right", "only_new_right")}
        figures[match.source.filed_under] = own | {"words_a_second": speeds}
    write_both(json_file, figures)
    return figures
