"""Redacting a whole file, from its first row to the report of what was hidden."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from spacy.language import Language

from ...files.progress import progress
from ...files.reader import Reading
from ...files.rows import Row, log
from ...files.secrecy import keeping_data_secret
from ...files.write.output import Output
from ...pipeline.annotation.export import results
from ...pipeline.sources.protocol import filed_under, sources_of
from ..patterns.switch import without_patterns
from ..promise import Redaction
from ..redacted_text import NO_PROMISE
from ..stand_ins import Style
from .columns import Kind
from .drift import StreamDrift
from .idle_components import without_idle_components
from .name_finder import NameFinder
from .reading import ExportRows, check_length
from .rows import OpenRow, RowRedactor
from .writing import RedactedRow, write_rows

# Runs the pipeline over rows, here or on workers, and yields each row with its result, in order.
Scorer = Callable[[Language, Iterable[Row]], Generator[tuple[Row, dict[str, Any]], None, None]]
_HIDDEN_WHOLE = {
    Kind.PEOPLE: "people's names",
    Kind.BIRTH_DATES: "birth dates",
    Kind.ADDRESSES: "postal addresses",
}
_NOTHING_PROMISED = (
    "Nothing is promised: this hides what looks private, and will miss some of it. To get a "
    "promise, mark the names in a few hundred texts and run `spacy-uq calibrate MODEL LABELLED "
    "-o hider --redact 0.98`."
)


def _state_the_promises(nlp: Language) -> list[StreamDrift]:
    """Log each promise, and return a test of drift for each. Raises if no promise holds."""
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
    score: Scorer,
    export: ExportRows,
    redactor: RowRedactor,
    drift_tests: Sequence[StreamDrift],
) -> Generator[RedactedRow, None, None]:
    waiting: deque[OpenRow] = deque()

    def texts() -> Iterator[Row]:
        for batch in export.batches():
            for record, row in zip(batch, redactor.open([x.fields for x in batch]), strict=True):
                check_length(record.place, row.texts[0])
                waiting.append(row)
                yield from (Row(record.place, text) for text in row.texts)

    with closing(score(nlp, progress(texts(), "Redacting", unit="rows"))) as scored:
        for number, (read, result) in enumerate(scored, start=1):
            for test in drift_tests:
                test.add(number, read.text)
            row = waiting.popleft()
            others = [next(scored)[1] for _ in row.texts[1:]]
            yield RedactedRow(read.place, *redactor.close(row, [result, *others]))


def _report_columns(redactor: RowRedactor) -> None:
    for kind, what in _HIDDEN_WHOLE.items():
        columns = (x for x, held in redactor.columns.hidden_whole.items() if held is kind)
        names = list(dict.fromkeys(".".join(redactor.written_as.get(x, x)) for x in columns))
        if names:
            log.info(f"Hidden whole, as {what}: {names}. To leave a column as it is, use --keep.")
    if redactor.keep:
        log.info(f"Kept as they are, not redacted: {sorted(redactor.keep)}.")


def redact_file(
    nlp: Language,
    data: str | Path,
    output: Output,
    reading: Reading,
    *,
    score: Scorer,
    style: Style,
    keep: str | Sequence[str] | None,
    promised: bool,
    patterns: bool,
) -> int:
    """Write each row of `data` with its columns redacted in place, and return how many rows."""
    if not promised:
        _state_no_promise(nlp)
    drift_tests = _state_the_promises(nlp) if promised else []
    finder = NameFinder(nlp, promised=promised)
    # The patterns run on each cell, where its heading can help them, and not in the pipeline.
    with keeping_data_secret(), without_patterns(nlp), without_idle_components(nlp):
        export = ExportRows(data, reading, finder)
        redactor = RowRedactor(
            finder,
            style,
            keep=export.columns_named(keep, "--keep"),
            text_columns=export.columns_named(reading.get("text_column"), "--text-column"),
            headings=export.headings,
            patterns=patterns,
        )
        with closing(_redacted_rows(nlp, score, export, redactor, drift_tests)) as rows:
            count = write_rows(rows, output, export.headings)
        for warning in filter(None, (test.warning() for test in drift_tests)):
            log.warning(warning)
    _report_columns(redactor)
    return count
