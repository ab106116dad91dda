"""`spacy-uq redact`."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from spacy.language import Language
from typing_extensions import Unpack

from ..core.promises import Redaction
from ..files.progress import progress
from ..files.reader import Reading
from ..files.rows import DataError, Row, counted, log
from ..files.secrecy import keeping_data_secret
from ..files.write.output import Output
from ..files.write.records import form_of, write_records
from ..pipeline.annotation.export import results
from ..pipeline.sources.protocol import filed_under, sources_of
from ..pipeline.storage.loading import ModelLike, open_pipeline
from ..redaction.columns import Kind
from ..redaction.export_rows import ExportRows, check_length
from ..redaction.idle_components import without_idle_components
from ..redaction.name_finder import NameFinder
from ..redaction.pattern_switch import without_patterns
from ..redaction.redacted_text import NO_PROMISE
from ..redaction.rows import OpenRow, RowRedactor
from ..redaction.spans import HiddenSpan
from ..redaction.stand_ins import Style, check_style
from ..redaction.stream_drift import StreamDrift
from .prediction import Workers

_Redacted = tuple[str, dict[str, Any], list[HiddenSpan]]  # a row's place, cells and redactions
_NOTHING_PROMISED = (
    "Nothing is promised: this hides what looks private, and will miss some of it. To get a "
    "promise, mark the names in a few hundred texts and run `spacy-uq calibrate MODEL LABELLED "
    "-o hider --redact 0.98`."
)


def _state_the_promises(nlp: Language) -> list[StreamDrift]:
    """Returns a test of drift for each promise, which is the only sign that it may not hold."""
    if results(nlp, [""])[0].get("redactions") is None:
        raise ValueError(
            f"Nothing was written, since {NO_PROMISE} Or pass --no-promise, to hide what looks "
            "like a name with no promise."
        )
    tests = []
    for name, source in sources_of(nlp).items():
        calibration = source.calibration.current()
        if calibration is not None and Redaction.name in calibration.promises:
            log.info(f"{filed_under(nlp, name)}: {Redaction.describe(calibration.summary)}")
            tests.append(StreamDrift(nlp, source, calibration))
    return tests


def _state_no_promise(nlp: Language) -> None:
    if not any(source.task == "ner" for source in sources_of(nlp).values()):
        raise ValueError("This pipeline finds no entities. Use one such as en_core_web_md.")
    log.warning(_NOTHING_PROMISED)


def _redacted_rows(
    nlp: Language,
    pool: Workers,
    export: ExportRows,
    redactor: RowRedactor,
    drift_tests: Sequence[StreamDrift],
) -> Iterator[_Redacted]:
    waiting: deque[OpenRow] = deque()

    def texts() -> Iterator[Row]:
        for batch in export.batches():
            for record, row in zip(batch, redactor.open([x.fields for x in batch]), strict=True):
                check_length(record.place, row.prose)
                waiting.append(row)
                yield Row(record.place, row.prose)

    with closing(pool.score(nlp, progress(texts(), "Redacting", unit="rows"))) as scored:
        for number, (read, result) in enumerate(scored, start=1):
            for test in drift_tests:
                test.add(number, read.text)
            yield read.place, *redactor.close(waiting.popleft(), result)


def _write_lines(rows: Iterable[_Redacted], output: Output) -> int:
    count = 0
    with output.file() as stream:
        for place, fields, _ in rows:
            line = "\n".join(map(str, fields.values()))
            if "\n" in line:
                raise DataError(
                    f"{place}: a .txt file has no room for other columns, or for a text of "
                    "several lines. Name a .jsonl or .csv output. If each line of the input is "
                    "one text, pass --format text."
                )
            stream.write(f"{line}\n")
            count += 1
    return count


def _with_redactions(fields: dict[str, Any], redactions: list[HiddenSpan]) -> dict[str, Any]:
    """A column that the input already had under that name is kept as `input.redactions`."""
    name = "redactions"
    while name in fields:
        name = f"input.{name}"
    renamed = {name if key == "redactions" else key: value for key, value in fields.items()}
    return renamed | {"redactions": redactions}


def _with_unnamed_index(fields: dict[str, Any]) -> dict[str, Any]:
    """pandas gives its index no heading, so the reader has named that column by its position."""
    names = list(fields)
    if names[:1] != ["1"] or all(map(str.isdecimal, names)):
        return fields
    return dict(zip(["", *names[1:]], fields.values(), strict=True))


def _write(rows: Iterable[_Redacted], output: Output) -> int:
    if output.path.suffix.lower() == ".txt":
        return _write_lines(rows, output)
    if form_of(output.name) in ("json", "jsonl"):
        return write_records((_with_redactions(*row[1:]) for row in rows), output)
    return write_records((_with_unnamed_index(fields) for _, fields, _ in rows), output, as_is=True)


def _report_columns(redactor: RowRedactor) -> None:
    for kind, what in ((Kind.PEOPLE, "people's names"), (Kind.BIRTH_DATES, "birth dates")):
        names = [".".join(x) for x, held in redactor.columns.hidden_whole.items() if held is kind]
        if names:
            log.info(f"Hidden whole, as {what}: {names}. --keep exempts a column.")
    if redactor.keep:
        log.info(f"Kept as they are, not redacted: {sorted(redactor.keep)}.")


def redact(
    model: ModelLike,
    data: str | Path,
    output: str | Path | None = None,
    *,
    style: Style = "label",
    keep: str | Sequence[str] | None = None,
    no_promise: bool = False,
    no_patterns: bool = False,
    ray: bool = False,
    address: str | None = None,
    workers: int | None = None,
    gpu: int = -1,
    force: bool = False,
    **reading: Unpack[Reading],
) -> int:
    """Write each row with all of its columns redacted in place. Returns how many rows.

    It stops, and writes nothing, unless the pipeline has a promise to redact that still holds,
    or `no_promise` is set. `keep` names the columns to leave as they are. `output` and the
    settings of Ray are as for `predict`; a .txt file gets a text a line. No error or warning
    quotes the data.
    """
    check_style(style)
    pool = Workers(ray, address, workers, gpu)
    form_of(output)
    target = Output(output or "-", force=force, source=data, models=[model])
    nlp = open_pipeline(model, pool.own_gpu)
    if no_promise:
        _state_no_promise(nlp)
    drift_tests = [] if no_promise else _state_the_promises(nlp)
    finder = NameFinder(nlp, promised=not no_promise)
    # The patterns run on each cell, where its heading can help them, and not in the pipeline.
    with keeping_data_secret(), without_patterns(nlp), without_idle_components(nlp):
        export = ExportRows(data, reading, finder)
        redactor = RowRedactor(
            finder,
            style,
            keep=export.columns_named(keep, "--keep"),
            text_columns=export.columns_named(reading.get("text_column"), "--text-column"),
            headings=export.headings,
            patterns=not no_patterns,
        )
        with closing(_redacted_rows(nlp, pool, export, redactor, drift_tests)) as rows:
            count = _write(rows, target)
        for warning in filter(None, (test.warning() for test in drift_tests)):
            log.warning(warning)
    _report_columns(redactor)
    log.info(f"Wrote {counted(count, 'redacted row')}{f' to {output}' if output else ''}.")
    return count
