"""One way in for every format: tell it from the content, say what was inferred, and give rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TypedDict, get_args

from . import own_output
from .limits import MAX_LOADED_BYTES, MAX_LOADED_ROWS, MAX_TEXT, sample_of
from .readers import exports, json_records, table
from .readers.column_roles import ColumnRoles
from .readers.columns import Columns
from .readers.formats import conll, delimited, docbin, excel, parquet
from .readers.source import Source, sources, too_large
from .readers.text import Text
from .rows import DataError, Record, Row, Skipped, log
from .spacing import as_written

Format = Literal[
    "csv", "tsv", "xlsx", "json", "jsonl", "conll", "conllu", "spacy", "parquet", "text"
]
# What to make of annotation: leave it among the other columns, take what is plainly there, or
# find it.
Annotation = Literal["ignored", "optional", "required"]
_SAMPLED_RECORDS = 1000
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls file, or one with a password. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Extract its text first",
    b"BZh91AY": "packed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"{\\rtf": "rich text. Save it as plain text",
    b"<?xml": "XML. Export it as CSV or JSON",
}


class Reading(TypedDict, total=False):
    """Overrides for what is otherwise inferred. A column is a name, or a position from 1."""

    format: Format | None
    text_column: str | Sequence[str] | None  # several are joined by line breaks
    label_column: str | Sequence[str] | None  # several are each a label, holding yes or no
    header: bool | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def check_reading(options: Reading) -> None:
    if unknown := sorted(options.keys() - Reading.__annotations__.keys()):
        raise TypeError(f"Unexpected keyword arguments: {unknown}.")
    if options.get("format") not in (None, *get_args(Format)):
        raise ValueError(f"format must be one of {get_args(Format)}.")


def check_readable(source: Source, form: Format | None) -> None:
    for magic, what in _UNREADABLE.items():
        if form is None and source.head.startswith(magic):
            raise DataError(f"{source.name}: this is {what}.")


@dataclass
class Reader:
    location: str | Path
    options: Reading
    annotation: Annotation = "ignored"
    known_labels: Collection[str] = ()

    def __post_init__(self) -> None:
        check_reading(self.options)
        self.skipped = Skipped()
        self._text_columns = listed(self.options.get("text_column"))
        self._label_columns = listed(self.options.get("label_column"))
        self._headings = table.Headings([*self._text_columns, *self._label_columns])
        self._said: set[str] = set()
        self.held_predictions = False

    def __iter__(self) -> Iterator[Row]:
        """In constant memory, if annotation is ignored."""
        held, count, characters = self.annotation != "ignored", 0, 0
        for source in sources(self.location, bounded=held):
            for row in self._rows(source):
                count, characters = count + 1, characters + len(row.text)
                if len(row.text) > MAX_TEXT:
                    raise DataError(
                        f"{row.place}: the text has {len(row.text):,} characters, and the limit "
                        f"is {MAX_TEXT:,}. Split it."
                    )
                if held and count > MAX_LOADED_ROWS:
                    raise too_many(row.place)
                if held and characters > MAX_LOADED_BYTES:  # some formats store a text only once
                    raise too_large(row.place)
                yield row
        self.skipped.report()

    def _say(self, name: str, what: str) -> None:
        """Once for a folder of like files."""
        if what not in self._said:
            self._said.add(what)
            log.info(f"{name}: {what}.")

    def _rows(self, source: Source) -> Iterable[Row]:
        form, name = self.options.get("format"), source.name
        check_readable(source, form)
        if form == "xlsx" or (form is None and source.head.startswith(b"PK\x03\x04")):
            cells = excel.cells(source, self._headings, self.options.get("sheet"))
            return self._from_cells(name, "an Excel workbook", cells, separated=False)
        if form == "parquet" or (form is None and source.head.startswith(parquet.MAGIC)):
            return self._from_records(name, "Parquet", parquet.records(source), tabular=False)
        if form == "spacy" or (form is None and docbin.is_docbin(source.head)):
            self._say(name, "a spaCy DocBin")
            rows = docbin.rows(source, annotated=self.annotation != "ignored")
            return rows if self.annotation == "ignored" else map(as_written, rows)
        return self._from_text(Text(source, self.options.get("encoding")), form)

    def _from_text(self, text: Text, form: Format | None) -> Iterable[Row]:
        delimiter = self.options.get("delimiter") or ("\t" if form == "tsv" else None)
        form = form or ("csv" if delimiter else None)
        name, head = text.name, text.head
        if form in ("json", "jsonl") or (form is None and json_records.is_json(head)):
            return self._from_json(text)
        if form == "conllu" or (form is None and conll.is_conllu(head)):
            universal = "upos" in map(str.lower, self._label_columns) or not conll.has_xpos(head)
            self._say(name, f"CoNLL-U, with {'UPOS' if universal else 'XPOS'} tags")
            found = conll.articles(conll.conllu_sentences(text, universal=universal))
            return (as_written(conll.to_row(article, entities=False)) for article in found)
        if form in ("conll", None) and (layout := conll.sniff(head, surely=bool(form))):
            self._say(name, str(layout))
            found = conll.articles(conll.conll_sentences(text, layout))
            entities = layout.scheme != "tags"
            return (as_written(conll.to_row(article, entities=entities)) for article in found)
        if form != "text":
            surely = bool(form or self._text_columns or self._label_columns)
            if dialect := delimited.sniff(head, self._headings, delimiter, surely=surely):
                cells = delimited.cells(text, dialect)
                return self._from_cells(name, str(dialect), cells, separated=True)
        return self._from_lines(text)

    def _from_lines(self, text: Text) -> Iterator[Row]:
        self._say(text.name, "plain text, a text a line")
        for number, line in text.lines():
            if line.strip():
                yield Row(f"{text.name}, line {number}", line)
            else:
                self.skipped.add("with nothing in them", f"{text.name}, line {number}")

    def _from_cells(
        self, name: str, kind: str, cells: Iterable[table.Cells], *, separated: bool
    ) -> Iterator[Row]:
        header = self.options.get("header")
        found = table.records(
            cells, self._headings, self.skipped, header=header, separated=separated
        )
        return self._from_records(name, kind, found, tabular=True)

    def _from_json(self, text: Text) -> Iterator[Row]:
        records = json_records.records(text)
        if (first := next(records, None)) is None:
            return
        tool, records = exports.tool_of(first.fields), chain([first], records)
        if self.annotation == "ignored":
            records = map(exports.without_annotation, records)
        elif "answer" not in self._label_columns:
            records = filter(None, (exports.with_annotation(r, self.skipped) for r in records))
        kind = f"an export from {tool}" if tool else "JSON"
        yield from self._from_records(text.name, kind, records, tabular=False)

    def _from_records(
        self, name: str, kind: str, records: Iterator[Record], *, tabular: bool
    ) -> Iterator[Row]:
        ignored = self.annotation == "ignored"
        # Labels are looked for in all the records, since a file may be sorted by label.
        sample = (
            sample_of(records, _SAMPLED_RECORDS)
            if ignored
            else list(islice(records, MAX_LOADED_ROWS + 1))
        )
        if len(sample) > MAX_LOADED_ROWS:
            raise too_many(sample[-1].place)
        if not sample:
            return
        if not ignored and any(own_output.is_own_output(record.fields) for record in sample):
            self.held_predictions = True
            log.warning(
                f"{name}: written by `spacy-uq predict`. The model's own labels and entities never "
                "count as true, so those columns are left out."
            )
            asked_for = [*self._text_columns, *self._label_columns]
            sample = [own_output.without_predictions(record, asked_for) for record in sample]
        columns = Columns(sample)
        roles = ColumnRoles(
            columns.text(self._text_columns, self._label_columns), [], None, tabular
        )
        if not ignored:
            roles.entities = columns.entities()
            guess = self.annotation == "required" and roles.entities is None
            roles.labels = columns.labels(
                self._label_columns, roles.text, self.known_labels, guess=guess
            )
        self._say(name, f"{kind}; {roles}")
        yield from map(roles.row, chain(sample, records))


def too_many(place: str) -> DataError:
    return DataError(f"{place}: over the limit of {MAX_LOADED_ROWS:,} rows. Use a part of them.")
