"""One way in for every format: tell it from the content, say what was inferred, and give rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TypedDict, get_args

from . import conll, delimited, docbin, excel, exports, json_records, table
from .annotation import as_text, read_entities, read_flags, read_labels
from .columns import Columns
from .limits import MAX_LOADED_ROWS, MAX_TEXT
from .rows import DataError, Record, Row, Skipped, log
from .source import Source, sources
from .text import Text

Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "conll", "conllu", "spacy", "text"]
# What to make of annotation: leave it among the other columns, take what is plainly there, or
# find it.
Annotation = Literal["ignored", "optional", "required"]
_SAMPLED_RECORDS = 1000
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls file, or one with a password. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF. Extract its text first",
    b"PAR1\x15": "Parquet, which only `predict --ray` reads",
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


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


@dataclass
class Reader:
    location: str | Path
    options: Reading
    annotation: Annotation = "ignored"
    known_labels: Collection[str] = ()

    def __post_init__(self) -> None:
        if unknown := sorted(self.options.keys() - Reading.__annotations__.keys()):
            raise TypeError(f"Unexpected keyword arguments: {unknown}.")
        if self.options.get("format") not in (None, *get_args(Format)):
            raise ValueError(f"format must be one of {get_args(Format)}.")
        self.skipped = Skipped()
        self._text_columns = _listed(self.options.get("text_column"))
        self._label_columns = _listed(self.options.get("label_column"))
        self._headings = table.Headings([*self._text_columns, *self._label_columns])
        self._said: set[str] = set()

    def __iter__(self) -> Iterator[Row]:
        """In constant memory, if annotation is ignored."""
        held, count = self.annotation != "ignored", 0
        for source in sources(self.location, bounded=held):
            for row in self._rows(source):
                count += 1
                if len(row.text) > MAX_TEXT:
                    raise DataError(
                        f"{row.place}: the text has {len(row.text):,} characters, and the limit "
                        f"is {MAX_TEXT:,}. Split it."
                    )
                if held and count > MAX_LOADED_ROWS:
                    raise _too_many(row.place)
                yield row
        self.skipped.report()

    def _say(self, name: str, what: str) -> None:
        """Once for a folder of like files."""
        if what not in self._said:
            self._said.add(what)
            log.info(f"{name}: {what}.")

    def _rows(self, source: Source) -> Iterable[Row]:
        form, name = self.options.get("format"), source.name
        for magic, what in _UNREADABLE.items():
            if form is None and source.head.startswith(magic):
                raise DataError(f"{name}: this is {what}.")
        if form == "xlsx" or (form is None and source.head.startswith(b"PK\x03\x04")):
            cells = excel.cells(source, self._headings, self.options.get("sheet"))
            return self._from_cells(name, "an Excel workbook", cells, separated=False)
        if form == "spacy" or (form is None and docbin.is_docbin(source.head)):
            self._say(name, "a spaCy DocBin")
            return docbin.rows(source, annotated=self.annotation != "ignored")
        return self._from_text(Text(source, self.options.get("encoding")), form)

    def _from_text(self, text: Text, form: Format | None) -> Iterable[Row]:
        delimiter = self.options.get("delimiter") or ("\t" if form == "tsv" else None)
        form = form or ("csv" if delimiter else None)
        name, head = text.name, text.head
        if form in ("json", "jsonl") or (form is None and json_records.is_json(head)):
            return self._from_records(name, "JSON", json_records.records(text))
        if form == "conllu" or (form is None and conll.is_conllu(head)):
            universal = "upos" in map(str.lower, self._label_columns) or not conll.has_xpos(head)
            self._say(name, f"CoNLL-U, with {'UPOS' if universal else 'XPOS'} tags")
            found = conll.articles(conll.conllu_sentences(text, universal=universal))
            return (conll.to_row(article, entities=False) for article in found)
        if form in ("conll", None) and (scheme := conll.scheme_of(head, surely=bool(form))):
            self._say(name, f"CoNLL, with {'' if scheme == 'tags' else 'entity '}tags last")
            found = conll.articles(conll.conll_sentences(text, scheme))
            return (conll.to_row(article, entities=scheme != "tags") for article in found)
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
        return self._from_records(name, kind, found)

    def _from_records(self, name: str, kind: str, records: Iterator[Record]) -> Iterator[Row]:
        first = next(records, None)
        if first is None:
            return
        records = chain([first], records)
        if kind == "JSON" and (tool := exports.tool_of(first.fields)):
            kind = f"an export from {tool}"
        if self.annotation == "ignored":
            records = map(exports.without_annotation, records)
            sample = list(islice(records, _SAMPLED_RECORDS))
        else:  # all of them, since a file may be sorted by label
            kept = (exports.with_annotation(record, self.skipped) for record in records)
            sample = list(islice(filter(None, kept), MAX_LOADED_ROWS + 1))
            if len(sample) > MAX_LOADED_ROWS:
                raise _too_many(sample[-1].place)
        if sample:
            meaning = self._meaning(Columns(name, sample))
            self._say(name, f"{kind}; {meaning}")
            yield from map(meaning.row, chain(sample, records))

    def _meaning(self, columns: Columns) -> "_Meaning":
        text = columns.text(self._text_columns, self._label_columns)
        if self.annotation == "ignored":
            return _Meaning(text, [], None)
        entities = columns.entities()
        guess = self.annotation == "required" and entities is None
        labels = columns.labels(self._label_columns, text, self.known_labels, guess=guess)
        return _Meaning(text, labels, entities)


def _too_many(place: str) -> DataError:
    return DataError(f"{place}: over the limit of {MAX_LOADED_ROWS:,} rows. Use a part of them.")


@dataclass
class _Meaning:
    text: list[str]
    labels: list[str]
    entities: str | None

    def __str__(self) -> str:
        parts = {"text": self.text, "labels": self.labels, "entities": _listed(self.entities)}
        return ", ".join(
            f"{what} from {' + '.join(map(repr, names))}" for what, names in parts.items() if names
        )

    def row(self, record: Record) -> Row:
        place, fields = record.place, dict(record.fields)
        if not any(name in fields for name in self.text):
            raise DataError(f"{place}: the key {self.text[0]!r}, which holds the text, is missing.")
        parts = [fields.pop(name, None) for name in self.text]
        text = "\n".join(
            as_text(part, "the text", place) for part in parts if part not in (None, "")
        )
        row = Row(place, text, other=fields)
        if self.entities is not None:
            read_entities(row, fields.pop(self.entities, None))
            if fields.pop(exports.INCOMPLETE, False):
                row.gaps = [(0, len(text))]
        if len(self.labels) > 1:
            read_flags(
                row, {name: fields.pop(name, None) for name in self.labels}, blank_is_no=True
            )
        elif self.labels:
            read_labels(row, fields.pop(self.labels[0], None))
        return row
