"""Small files, and what the readers make of them."""

import csv
import io
import json

import openpyxl

from spacy_uq.files.labelled.dataset import LabelledFile

PAIRS = [
    ("NA", "other"),
    ("007", "billing"),
    ('He said "no", twice; then left', "refund"),
    ("two\nlines of a café’s £5 bill", "billing"),
    ("=SUM(A1) is what the invoice shows", "billing"),
    ("where is my parcel", "other"),
    ("money back please", "refund"),
]


def table(rows, delimiter=",", ending="\n"):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows(rows)
    return out.getvalue()


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(out)
    return out.getvalue()


def saved(folder, content, name="data"):
    """With no suffix, since the content alone must tell the format."""
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def dataset(folder, content, task=None, **reading):
    loaded = LabelledFile.for_task(saved(folder, content), reading, task)
    return loaded.dataset(task or loaded.infer_task())


def pairs(data):
    return [(row.text, *row.labels) for row in data.rows]


def entities(data):
    return [[(row.text[a:b], label) for a, b, label in row.entities] for row in data.rows]
