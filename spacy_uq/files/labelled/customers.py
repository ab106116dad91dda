"""The column that says which customer or thread each row belongs to."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.evidence import customer_numbers
from ...stats.rates import NO_CUSTOMER
from ..read.columns import is_blank
from ..rows import DataError, Row, log, quoted

NO_COLUMN = "none"
# Words that such a column is named by, in order of preference. One customer has many threads, and
# an account may hold too many customers to say much about any of them.
_OWNERS = (
    "customer|cust|client|cliente|kunde|kunden|user|author|sender|from|requester|requestor|reporter"
    "|submitter|contact|caller|patient|member|subscriber|reviewer|speaker|person|email|screen"
    "|createdby|openedby|submittedby|buyer|guest|employee|student|respondent|participant"
    "|benutzer|nutzer|absender|autor|auteur|autore|utilisateur|usuario|usuário|utente|klant"
    "|клиент|пользователь|автор|客户|用户|顧客|ユーザー",
    "thread|conversation|conv|dialog|dialogue|chat|session|call|ticket|case|issue|doc|document"
    "|article|incident",
    "account|company|organization|organisation|org|tenant|group",
)
_IDENTIFIER = (
    "id|uuid|guid|no|nr|num|number|nummer|name|email|address|key|ref|code|handle|hash|login|ts"
)
_NAMES = [re.compile(f"(?:{owner})(?:{_IDENTIFIER}){{0,2}}|id(?:{owner})") for owner in _OWNERS]
_MISSING = {"na", "n/a", "nan", "none", "null", "unknown", "anonymous", "-", "[deleted]"}
# A customer with more of the rows than this is a regular one, who will write again. The model is
# judged as one that knows that customer.
_MOST_HELD_OUT = 1 / 16
_DEEPEST = 4  # Objects that are nested more deeply than this are not searched for columns.


def _cells(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each column's name and value. JSON's `{"user": {"id": 7}}` has the column `user.id`."""
    for name, value in fields.items():
        if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            yield from _cells(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _values(rows: Sequence[Row], column: str) -> list[str | None]:
    def tidy(value: Any) -> str | None:
        if is_blank(value) or isinstance(value, dict | list):
            return None
        text = str(value).strip().casefold().removesuffix(".0")  # A spreadsheet writes 7 as 7.0.
        return None if text in _MISSING else text

    return [tidy(dict(_cells(row.other)).get(column)) for row in rows]


def _columns(rows: Sequence[Row]) -> list[str]:
    return list({name: None for row in rows for name, _ in _cells(row.other)})


def _found(rows: Sequence[Row]) -> str | None:
    """Find the first column whose name suggests customers, and in which some value recurs."""
    columns = _columns(rows)
    for pattern in _NAMES:
        for name in columns:
            parts = name.split(".")
            if any(pattern.fullmatch(_plain("".join(parts[i:]))) for i in range(len(parts))):
                counts = Counter(filter(None, _values(rows, name)))
                if 1 < len(counts) < counts.total():
                    return name
    return None


def _named(rows: Sequence[Row], wanted: str, file: str) -> str:
    columns = _columns(rows)
    for name in sorted(columns, key=lambda name: name != wanted):
        if _plain(name) == _plain(wanted):
            return name
    raise DataError(
        f"{file}: there is no column {wanted!r} to group the rows by. Beside the text and the "
        f"labels it has {quoted(columns, 300)}. Pass one of those to --group-column, or pass "
        f"`{NO_COLUMN}`."
    )


def mark_customers(rows: Sequence[Row], wanted: str | None, file: str) -> None:
    """Set each row's `customer` from the `wanted` column, or from one whose name suggests it."""
    if wanted is not None and wanted.casefold() == NO_COLUMN:
        return
    if (column := _found(rows) if wanted is None else _named(rows, wanted, file)) is None:
        return
    values = _values(rows, column)
    for row, value in zip(rows, values, strict=True):
        row.customer = value
    log.info(
        f"{file}: the column {column!r} puts the rows in {len(set(values) - {None}):,} groups. "
        "The promises allow for mistakes that cluster in a group. To change that, pass "
        "--group-column."
    )


def customers_to_hold_out(rows: Sequence[Row]) -> NDArray:
    """Number the customers whose rows must stay together in a split. Regular ones get no number."""
    numbers = customer_numbers([row.customer for row in rows])
    is_regular = np.bincount(numbers)[numbers] > _MOST_HELD_OUT * len(rows)
    return np.where(is_regular, NO_CUSTOMER, numbers)


def customers_among(rows: Sequence[Row], labelled: Sequence[Row]) -> NDArray:
    """Give each row its customer's number in `customers_to_hold_out(labelled)`, if it has one."""
    numbers = customers_to_hold_out(labelled).tolist()
    number_of = dict(zip((row.customer for row in labelled), numbers, strict=True))
    return np.array([number_of.get(row.customer, NO_CUSTOMER) for row in rows], np.int64)
