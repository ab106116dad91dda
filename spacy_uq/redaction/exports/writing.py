"""Writing redacted rows in the form that the output's name asks for."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from ...core.hidden_spans import HiddenSpan
from ...files.rows import DataError
from ...files.write.output import Output
from ...files.write.records import form_of, write_records


class RedactedRow(NamedTuple):
    place: str  # the file and the row, for messages
    fields: dict[str, Any]
    redactions: list[HiddenSpan]


def _write_lines(rows: Iterable[RedactedRow], output: Output) -> int:
    count = 0
    with output.file() as stream:
        for place, fields, _ in rows:
            line = "\n".join(map(str, fields.values()))
            if "\n" in line:
                raise DataError(
                    f"{place}: a .txt file cannot hold several columns, or a text of several "
                    "lines. Name a .jsonl or .csv output. If each line of the input is one text, "
                    "pass --format text."
                )
            stream.write(f"{line}\n")
            count += 1
    return count


def _with_redactions(fields: dict[str, Any], redactions: list[HiddenSpan]) -> dict[str, Any]:
    """Add the `redactions` column. An input column of that name becomes `input.redactions`."""
    name = "redactions"
    while name in fields:
        name = f"input.{name}"
    renamed = {name if key == "redactions" else key: value for key, value in fields.items()}
    return renamed | {"redactions": redactions}


def _with_unnamed_index(names: Collection[str]) -> list[str]:
    """Restore the empty heading of pandas's index column, which the reader had named "1"."""
    names = list(names)
    if names[:1] != ["1"] or all(map(str.isdecimal, names)):
        return names
    return ["", *names[1:]]


def write_rows(rows: Iterable[RedactedRow], output: Output, headings: Collection[str]) -> int:
    """Write the rows, and return their number. A table with no rows gets `headings` alone."""
    if output.path.suffix.lower() == ".txt":
        return _write_lines(rows, output)
    if form_of(output.name) in ("json", "jsonl"):
        return write_records((_with_redactions(x.fields, x.redactions) for x in rows), output)
    records = (
        dict(zip(_with_unnamed_index(row.fields), row.fields.values(), strict=True)) for row in rows
    )
    return write_records(records, output, as_is=True, columns=_with_unnamed_index(headings))
