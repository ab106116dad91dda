"""The cells of an Excel sheet, as text."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..formulas import unescape_controls
from ..limits import MAX_LOADED_BYTES, too_large
from ..read import table
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.streams import ByteStream
from ..read.table import Cells, Headings
from ..rows import DataError, log, quoted
from .archive import ZIP_MAGIC

_LAST_ROW = 2**20


def _shown(cell: Any, written: Any) -> str:
    # A formula that Excel never computed is usually a text that began with "=".
    value = written.value if cell.value is None and cell.data_type != "str" else cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and float(value).is_integer():
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return unescape_controls(str(value))


def _rows(name: str, books: list[Any], title: str) -> Iterator[Cells]:
    sheets = [book[title] for book in books]
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs write wrong dimensions.
    pairs = islice(zip(*(sheet.iter_rows() for sheet in sheets), strict=True), _LAST_ROW)
    for number, (computed, written) in enumerate(pairs, start=1):
        yield Cells(f"{name}, sheet {title!r}, row {number}", list(map(_shown, computed, written)))


def _choose_sheet(name: str, books: list[Any], headings: Headings, wanted: str | None) -> str:
    titles = [sheet.title for sheet in books[0].worksheets]
    if wanted is not None:
        if wanted not in titles:
            raise DataError(f"{name}: no sheet is named {wanted!r}. It has {titles}.")
        return wanted
    visible = [title for title in titles if books[0][title].sheet_state == "visible"]
    tops = {title: list(islice(_rows(name, books, title), 50)) for title in visible}
    filled = [title for title in visible if any(row.filled for row in tops[title])]
    named = [title for title in filled if any(headings.found_in(r.values) for r in tops[title])]
    if len(named or filled) > 1:
        raise DataError(
            f"{name}: the sheets {named or filled} all hold data. Pick one with --sheet."
        )
    chosen = (named or filled or titles)[0]
    if len(filled) > 1:
        log.info(f"{name}: of the sheets {filled}, {chosen!r} is read (see --sheet).")
    return chosen


def _cells(source: ByteStream, headings: Headings, sheet: str | None) -> Iterator[Cells]:
    import openpyxl

    content = source.whole()
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise DataError(
                f"{source.name}: a zip archive, but not an Excel .xlsx file. Unpack it, or save "
                "it as .xlsx or CSV."
            )
        if sum(part.file_size for part in parts) > MAX_LOADED_BYTES:
            raise too_large(source.name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The warnings are about styles, which are not read.
            books = [
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
                for computed in (True, False)
            ]
        yield from _rows(source.name, books, _choose_sheet(source.name, books, headings, sheet))
    except DataError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise several kinds.
        raise DataError(f"{source.name}: a damaged Excel file ({quoted(error, 300)}).") from None


def sureness(source: ByteStream, context: ReadContext) -> Sureness:
    """Tell a workbook from other zip archives by the name of its first part."""
    first = source.head[30:60] if source.head.startswith(ZIP_MAGIC) else b""
    parts = (b"xl/", b"[Content_", b"_rels/", b"docProps/", b"customXml/", b"[trash]/")
    return Sureness.CERTAIN.when(first.startswith(parts))


def read(source: ByteStream, context: ReadContext) -> Iterator[Records]:
    cells = _cells(source, context.headings, context.options.get("sheet"))
    header = context.options.get("header")
    found = table.records(
        cells,
        context.headings,
        context.skipped,
        header=header,
        separated=False,
        whole_rows=context.whole_rows,
    )
    yield Records.of(source.name, "an Excel workbook", found, held=context.annotated, tabular=True)


FORMAT = Format(("xlsx",), ByteStream, sureness, read, is_container=True)
