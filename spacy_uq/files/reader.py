"""The one entry point for reading. Each input goes to the format that is surest of it."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from .formats import BY_NAME, FORMATS, archive, token_lists, token_table
from .limits import MAX_LOADED_BYTES, MAX_LOADED_ROWS, MAX_TEXT, too_large, too_many
from .read import votes
from .read.column_roles import forget_input_labels
from .read.protocol import Annotation, Format, Input, ReadContext, Reading, Sureness, listed
from .read.records import Records
from .read.streams import ByteStream, opened
from .rows import DataError, Record, Row

__all__ = ["FORMAT_NAMES", "Annotation", "Reader", "Reading", "listed", "too_many"]
FORMAT_NAMES = tuple(sorted(BY_NAME))


class Reader:
    def __init__(
        self,
        location: str | Path,
        options: Reading,
        annotation: Annotation = "ignored",
        known_labels: Collection[str] = (),
        *,
        is_weak: bool = False,
    ) -> None:
        if unknown := sorted(options.keys() - Reading.__annotations__.keys()):
            raise TypeError(f"Unexpected keyword arguments: {unknown}.")
        if options.get("format") not in (None, *FORMAT_NAMES):
            raise ValueError(f"format must be one of {FORMAT_NAMES}.")
        self.location = location
        self.context = ReadContext(options, self._surest, annotation, known_labels, is_weak=is_weak)
        self._name = options.get("format") or ("csv" if options.get("delimiter") else "")
        self._named = BY_NAME.get(self._name)  # The format that the user chose, if any.

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows. This takes constant memory if annotation is ignored."""
        with opened(self.location, bounded=self.context.annotated) as given:
            rows = self._within_limits(self._rows(given, self._named))
            if self.context.annotated:
                held = list(rows)
                forget_input_labels(self.context)
                yield from votes.agreed(held, self.context.skipped)
            else:
                yield from rows
        self.context.skipped.report()

    def records(self, *, bounded: bool) -> Iterator[Record]:
        """Yield a table's or JSON file's records, for a caller that interprets the columns."""
        if self._named and not self._named.is_container:
            raise ValueError(f"A table of scores cannot have the format {self._name}.")
        with opened(self.location, bounded=bounded) as given:
            yield from self._records(given, self._named)
        self.context.skipped.report()

    def tables(self) -> Iterator[Records]:
        """Yield each file's rows with all of their columns, for a caller that writes them back.

        A format that has no columns, such as plain text or CoNLL, gives one named "text".
        """
        self.context.whole_rows = True
        with opened(self.location, bounded=False) as given:
            yield from self._tables(given, self._named)
        self.context.skipped.report()

    def _tables(self, given: Input, named: Format | None) -> Iterator[Records]:
        if isinstance(given, Records):
            # Tokens must be joined into their text before anything can be found in them.
            holds_tokens = self._surest(given) in (token_lists.FORMAT, token_table.FORMAT)
            is_inferred = named is None or named.is_container
            if named is BY_NAME["columns"] or (is_inferred and not holds_tokens):
                yield given
                return
        else:
            chosen = self._on_the_way(given, named) if named else self._surest(given)
            if chosen.is_container:
                for inner in chosen.read(given, self.context):
                    assert not isinstance(inner, Row)
                    yield from self._tables(inner, None if chosen is named else named)
                return
        rows = self._within_limits(self._rows(given, named))
        records = (Record(row.place, row.other | {"text": row.text}) for row in rows)
        yield Records.of(given.name, "texts", records, held=False)

    def _surest(self, given: Input, among: Iterable[Format] = FORMATS) -> Format:
        """Pick the format that is surest of the input. If none is, a text is taken for a table."""
        best, most = BY_NAME["csv"], Sureness.NO
        for each in among:
            if (
                isinstance(given, each.takes)
                and (sure := each.sureness(given, self.context)) > most
            ):
                best, most = each, sure
                if sure is Sureness.CERTAIN:
                    break
        return best

    def _on_the_way(self, given: Input, named: Format | None) -> Format:
        """Pick the named format, or the container that must be opened first to reach it."""
        is_packed = isinstance(given, ByteStream) and archive.sureness(given, self.context)
        if named and isinstance(given, named.takes) and (named.is_container or not is_packed):
            return named
        return self._surest(given, (each for each in FORMATS if each.is_container))

    def _rows(self, given: Input, named: Format | None) -> Iterator[Row]:
        """Read an input down to rows.

        `named` is the format that the user gave, until it has been used.
        """
        if named and isinstance(given, Records) and not isinstance(given, named.takes):
            if not named.is_container:
                raise DataError(f"{given.name}: this is not in the format {self._name}.")
            named = None
        chosen = self._on_the_way(given, named) if named else self._surest(given)
        for item in chosen.read(given, self.context):
            if isinstance(item, Row):
                yield item
            else:
                yield from self._rows(item, None if chosen is named else named)

    def _records(self, given: Input, named: Format | None) -> Iterator[Record]:
        if isinstance(given, Records):
            yield from given
            return
        for inner in self._on_the_way(given, named).read(given, self.context):
            assert not isinstance(inner, Row)
            yield from self._records(
                inner, None if named and isinstance(given, named.takes) else named
            )

    def _within_limits(self, rows: Iterable[Row]) -> Iterator[Row]:
        held, characters = self.context.annotated, 0
        for count, row in enumerate(rows, start=1):
            characters += len(row.text)
            if len(row.text) > MAX_TEXT:
                raise DataError(
                    f"{row.place}: the text has {len(row.text):,} characters, and the limit "
                    f"is {MAX_TEXT:,}. Split it."
                )
            if held and count > MAX_LOADED_ROWS:
                raise too_many(row.place)
            # Some formats store a repeated text once, so a small file can still be too large.
            if held and characters > MAX_LOADED_BYTES:
                raise too_large(row.place)
            yield row
