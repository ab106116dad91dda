"""Tidying a file's labels: several in a cell, stray spaces, near twins and missing values."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..core.copies import normalised
from .rows import Row, counted, log, quoted

_SEPARATORS = "|;,#"
_MISSING = re.compile(
    r"#(N/A|NV|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!)|(?i:null|nan|n/a|<na>|undefined)|NA|None|\\N|\?|-"
)
_WHOLE_NUMBER = re.compile(r"\+?0*(\d+)([.,]0+)?")


def split_cells(rows: Sequence[Row], known: Collection[str], *, surely: bool) -> None:
    """Split a cell such as "billing|refund" if its parts are labels. "Food, drink" stays whole."""
    single = [row for row in rows if row.in_one_cell]
    cells = {label.strip() for row in single for label in row.labels or ()}
    for separator in _SEPARATORS:
        joined = {c: _parts(c, separator) for c in cells.difference(known) if separator in c}
        joined = {cell: parts for cell, parts in joined.items() if len(parts) > 1}
        parts = {part for some in joined.values() for part in some}
        alone = parts & cells.union(known)
        # Split if most parts also occur alone, or if there are far more combinations than parts.
        if joined and (surely or len(alone) > len(parts) / 2 or len(joined) > 2 * len(parts)):
            example = quoted(min(joined))
            log.info(f"Cells such as {example} hold several labels, split at {separator!r}.")
            for row in single:
                row.labels = joined.get((row.labels or [""])[0].strip(), row.labels)
            return
        if suspect := [cell for cell, some in joined.items() if alone.intersection(some)]:
            log.warning(
                f"{quoted(min(suspect))} is read as one label. If it is several, pass --task "
                "textcat_multilabel."
            )


def _parts(cell: str, separator: str) -> list[str]:
    return [part.strip() for part in cell.split(separator) if part.strip()]


def trim(rows: Sequence[Row]) -> None:
    """Remove the spaces at the ends of labels, with a warning."""
    trimmed: dict[str, str] = {}

    def tidy(label: str, row: Row) -> str:
        if label != label.strip():
            trimmed.setdefault(label, row.place)
        return unicodedata.normalize("NFC", label.strip())

    for row in rows:
        if row.labels:
            row.labels = list(dict.fromkeys(tidy(label, row) for label in row.labels))
        if row.denied:
            row.denied = [tidy(label, row) for label in row.denied]
        if row.entities:
            row.entities = [e._replace(label=tidy(e.label, row)) for e in row.entities]
    for label, place in list(trimmed.items())[:10]:
        written, read = quoted(label), quoted(label.strip())
        log.warning(
            f"{place}: the label {written} is read as {read}, without the spaces at its ends."
        )


def spelt_plainly(label: str) -> str:
    """Return a form that labels share if they differ only in case, spacing or notation."""
    number = _WHOLE_NUMBER.fullmatch(label.removeprefix("-"))
    sign = "-" if label.startswith("-") else ""
    return sign + number[1] if number else normalised(label).replace("_", "")


def oddities(
    counts: Counter[str], first_place: Mapping[str, str], known: Collection[str]
) -> Iterator[str]:
    """Yield warnings of labels that look like missing values, or are nearly the same."""
    for label in counts:
        if _MISSING.fullmatch(label) and label not in known:
            yield (
                f"The label {label!r} ({counted(counts[label], 'time')}, first at "
                f"{first_place[label]}) looks like a missing value, but is read as a label. Empty "
                "those cells to skip their rows."
            )
    alike = defaultdict(list)
    for label in dict.fromkeys([*counts, *known]):
        alike[spelt_plainly(label)].append(label)
    for labels in alike.values():
        if len(labels) > 1 and any(label in counts for label in labels):
            listed = " and ".join(
                f"{quoted(label)} ({counted(counts[label], 'time')}, first at {first_place[label]})"
                if label in counts
                else f"the model's {label!r}"
                for label in labels
            )
            how = (
                "are the same number"
                if spelt_plainly(labels[0]).lstrip("-").isdecimal()
                else "differ only in case or spacing"
            )
            yield (
                f"The labels {listed} {how}. They are kept apart. If they mean the same, spell "
                "them alike."
            )
