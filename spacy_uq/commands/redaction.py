"""`spacy-uq redact`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from spacy.language import Language
from typing_extensions import Unpack

from ..core.calibration import Calibration
from ..core.drift import MIN_TEXTS
from ..core.promises import Redaction
from ..data.reader import Reader, Reading
from ..data.rows import DataError, Row, counted, log
from ..data.writers.output import Output
from ..data.writers.records import form_of, write_records
from ..pipeline.calibration.drift import check_drift
from ..pipeline.extensions.export import results
from ..pipeline.sources.protocol import filed_under, sources_of
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..redaction.redacted_text import NO_PROMISE, redacted
from ..redaction.stand_ins import Style, check_style
from .other_columns import OtherColumns, may_be_prose
from .prediction import Workers
from .progress import progress

_DRIFT_TEXTS = 100  # which are read twice


def _redacting(nlp: Language) -> dict[str, Calibration]:
    found = {name: source.calibration.current() for name, source in sources_of(nlp).items()}
    return {name: x for name, x in found.items() if x is not None and Redaction.name in x.promises}


def _state_the_promise(nlp: Language) -> None:
    if results(nlp, [""])[0].get("redactions") is None:
        raise ValueError(f"Nothing was written, since {NO_PROMISE}")
    for name, calibration in _redacting(nlp).items():
        log.info(f"{filed_under(nlp, name)}: {Redaction.describe(calibration.summary)}")


def _watched_for_drift(nlp: Language, rows: Iterator[Row]) -> Iterator[Row]:
    """Nothing abstains here, so this is the only sign that the promise is for other text."""
    first = list(islice(rows, _DRIFT_TEXTS))
    if len(texts := [row.text for row in first if row.text]) >= MIN_TEXTS:
        for name, test in check_drift(nlp, texts).items():
            if test["drifted"] and name in _redacting(nlp):
                log.warning(
                    f"The first {len(texts)} texts are unlike the calibration data, most of all in "
                    f"{test['signal']}, so more may leak than is promised. Calibrate on a random "
                    "sample of texts like these."
                )
    yield from chain(first, rows)


def _write_lines(pairs: Iterable[tuple[Row, dict[str, Any]]], output: Output) -> int:
    count = 0
    with output.file() as stream:
        for count, (row, record) in enumerate(pairs, start=1):  # noqa: B007
            if record["input"] or "\n" in record["text"]:
                raise DataError(
                    f"{row.place}: a .txt file has no room for other columns, or for a text of "
                    "several lines. Name a .jsonl or .csv output."
                )
            stream.write(f"{record['text']}\n")
    return count


def redact(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    style: Style = "label",
    ray: bool = False,
    address: str | None = None,
    workers: int | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write each text redacted, in order and in constant memory. Returns how many.

    It stops, and writes nothing, unless the pipeline has a promise to redact that still holds.
    `output` and the settings of Ray are as for `predict`; a .txt file gets a text a line.
    """
    check_style(style)
    pool = Workers(ray, address, workers, gpu)
    form_of(output)
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, pool.own_gpu)
    _state_the_promise(nlp)
    others = OtherColumns(may_be_prose(data, reading))

    def records(scored: Iterable[tuple[Row, dict]]) -> Iterator[tuple[Row, dict[str, Any]]]:
        for row, result in scored:
            if (spans := result.get("redactions")) is None:
                raise ValueError(f"{row.place}: stopped, since {NO_PROMISE}")
            record = {"text": redacted(row.text, spans, style), "redactions": spans}
            yield row, pool.identified(row, record | {"input": others.of(row, spans)})

    rows = _watched_for_drift(nlp, iter(progress(Reader(data, reading), "Redacting")))
    with closing(pool.score(nlp, rows)) as scored:
        if target.path.suffix.lower() == ".txt":
            count = _write_lines(records(scored), target)
        else:
            count = write_records((record for _, record in records(scored)), target)
    others.report()
    log.info(f"Wrote {counted(count, 'redacted text')}{f' to {output}' if output else ''}.")
    return count
