"""Reads the unlabelled texts that teach a student or fit a cascade, and fits one on them."""

from pathlib import Path

from spacy.language import Language

from ..core.evidence import customer_numbers
from ..files.labelled.customers import mark_customers
from ..files.limits import MAX_LOADED_ROWS
from ..files.progress import progress
from ..files.reader import Reader, Reading, too_many
from ..files.rows import DataError, Row
from .fitting import fit
from .routing import RoutingRequest


def read_texts(data: str | Path, reading: Reading) -> list[Row]:
    """Read the whole file first, so that a fault in it is found before a model is called."""
    rows: list[Row] = []
    for row in Reader(data, reading):
        if len(rows) == MAX_LOADED_ROWS:
            raise too_many(row.place)
        rows.append(row)
    if not any(row.text.strip() for row in rows):
        raise DataError(f"{data}: there are no texts in it.")
    mark_customers(rows, reading.get("group_column"), str(data))
    return [Row(row.place, row.text, customer=row.customer) for row in rows]


def fit_on_rows(nlp: Language, rows: list[Row], what: str, request: RoutingRequest) -> None:
    """Fit a cascade on the rows and their customers. `what` labels the progress bar."""
    rows = [row for row in rows if row.text.strip()]
    texts = progress((row.text for row in rows), what, len(rows))
    fit(nlp, texts, request, customer_numbers(row.customer for row in rows))
