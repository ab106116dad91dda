"""`spacy-uq redact`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

from spacy.language import Language

from ..core.promises import Redaction
from ..data.output import Output
from ..data.reader import Reader, Reading
from ..data.rows import DataError, Row, counted, log, quoted
from ..data.writers import form_of, write_records
from ..pipeline.extensions.export import results
from ..pipeline.extensions.redacted_text import NO_PROMISE, Style, check_style, redacted
from ..pipeline.sources.protocol import sources_of
from ..pipeline.storage.loading import ModelLike, open_pipeline
from .prediction import Workers
from .progress import progress

# Annotation, and a model's results, which quote the text or list its words.
_QUOTING = {
    "tokens", "words", "spans", "entities", "ents", "annotations", "completions", "predictions",
    "drafts", "suggestion", "tags", "candidates", "redactions",
}  # fmt: skip
_SHORTEST_NOTICED = 4  # characters: shorter spans turn up in other columns by chance


def _state_the_promise(nlp: Language) -> None:
    if results(nlp, [""])[0].get("redactions") is None:
        raise ValueError(f"Nothing was written, since {NO_PROMISE}")
    for source in sources_of(nlp).values():
        calibration = source.calibration.current()
        if calibration is not None and Redaction.name in calibration.promises:
            log.info(f"{source.filed_under}: {Redaction.describe(calibration.summary)}")


class _OtherColumns:
    """Passes them on as they are, and says so. Those that quote the text are dropped."""

    def __init__(self) -> None:
        self._kept: dict[str, None] = {}
        self._dropped: dict[str, None] = {}
        self._repeating: dict[str, str] = {}

    def of(self, row: Row, spans: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        hidden = {row.text[span["start_char"] : span["end_char"]] for span in spans}
        hidden = {text for text in hidden if len(text) >= _SHORTEST_NOTICED}
        kept = {}
        for name, value in row.other.items():
            written = value if isinstance(value, str) else repr(value)
            is_annotation = name.lower() in _QUOTING and written.startswith(("[", "{"))
            if is_annotation or (hidden and row.text in written):
                self._dropped[name] = None
                continue
            kept[name], self._kept[name] = value, None
            if name not in self._repeating and any(text in written for text in hidden):
                self._repeating[name] = row.place
        return kept

    def report(self) -> None:
        if self._kept:
            log.info(f"Kept as they are, not redacted: {quoted(list(self._kept), 300)}.")
        if self._dropped:
            log.warning(f"Left out where they quote the text: {quoted(list(self._dropped), 300)}.")
        for name, place in self._repeating.items():
            log.warning(
                f"The column {quoted(name)} holds something that was hidden in the text (first: "
                f"{place}). Remove it, or name it with --text-column too."
            )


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
    target = Output(output or "-", force=force, source=data)
    nlp = open_pipeline(model, pool.own_gpu)
    _state_the_promise(nlp)
    others = _OtherColumns()

    def records(scored: Iterable[tuple[Row, dict]]) -> Iterator[tuple[Row, dict[str, Any]]]:
        for row, result in scored:
            if (spans := result.get("redactions")) is None:
                raise ValueError(f"{row.place}: stopped, since {NO_PROMISE}")
            record = {"text": redacted(row.text, spans, style), "redactions": spans}
            yield row, pool.identified(row, record | {"input": others.of(row, spans)})

    with closing(pool.score(nlp, progress(Reader(data, reading), "Redacting"))) as scored:
        if target.path.suffix.lower() == ".txt":
            count = _write_lines(records(scored), target)
        else:
            count = write_records((record for _, record in records(scored)), target)
    others.report()
    log.info(f"Wrote {counted(count, 'redacted text')}{f' to {output}' if output else ''}.")
    return count
