"""Finds national identity numbers. `python-stdnum` knows each country's check digits."""

import re
from collections.abc import Iterator
from importlib import import_module

from .keywords import REFERENCE, announced

# These are distinctive enough to be hidden by their shape, whatever their check digits.
_SHAPES = {
    "Belgium": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "Brazil": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "Canada": r"\d{3}-\d{3}-\d{3}",
    "Denmark, Sweden": r"(?:[0-3]\d[01]\d{3}|\d\d[01]\d[0-3]\d)[-+]\d{4}",
    "Finland": r"[0-3]\d[01]\d{3}[-+A]\d{3}[\dA-Y]",
    "France": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3}(?: \d\d)?",
    "India": r"(?<!\d )(?!20\d\d.20)[2-9]\d{3} \d{4} \d{4}|[A-Z]{3}[ABCFGHJLPT][A-Z]\d{4}[A-Z]",
    "Italy": r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]",
    "Mexico": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",
    "South Korea": r"\d\d[01]\d[0-3]\d-[1-8]\d{6}",
    "Spain": r"(?:\d\d\.\d{3}\.\d{3}-?|\d{8}-|[XYZ]-\d{7}-)[A-Z]",
    "Switzerland": r"756\.\d{4}\.\d{4}\.\d\d",
    "United Kingdom": r"[A-Z]{2}(?: ?\d\d){3} ?[A-D]|[A-Z]{2}(?:-\d\d){3}-[A-D]",
    "United States": r"\d{3}-\d\d-\d{4}|\d{3} \d\d \d{4}|\d{3}\.\d\d\.\d{4}",
}
# Any other number must pass the check of one of these modules of `stdnum`, listed by its length.
_CHECKS = {
    9: ("ca.sin", "nl.bsn", "es.dni", "es.nie"),
    10: ("gb.nhs", "se.personnummer"),
    11: ("be.nn", "br.cpf", "de.idnr", "no.fodselsnummer", "pl.pesel"),
    12: ("in_.aadhaar", "se.personnummer"),
    13: ("ch.ssn", "za.idnr"),
    15: ("fr.nir",),
    18: ("cn.ric",),
}
_START, _END = r"(?<![^\W_])(?<![^\W_]-)(?<!\d[.,])", r"(?![^\W_]|[.,-]\d)"
_SHAPE = re.compile(f"{_START}(?:{'|'.join(_SHAPES.values())}){_END}", re.I)
_ONE_WORD = re.compile(rf"{_START}[A-Z]{{0,5}}\d[\dA-Z]{{5,17}}{_END}", re.I)
_GROUPS = re.compile(rf"{_START}\d{{2,8}}(?:[ .-]\d{{2,7}}){{1,4}}{_END}")
_DATE = re.compile(r"\d{4}[.-]\d\d[.-]\d\d.*|\d\d[.-]\d\d[.-]\d{4}|\d+\.\d+")


def _passes_a_check(number: str) -> bool:
    modules = (import_module(f"stdnum.{name}") for name in _CHECKS.get(len(number), ()))
    try:
        return any(module.is_valid(number) for module in modules)
    except KeyError:  # `cn.ric` has passed the check digit, but does not know the county.
        return True


def spans(text: str, heading: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each identity number, and whether it is certain. They may overlap.

    A number that only passes a check is not certain, since any number can pass by chance.
    """
    yield from ((*match.span(), True) for match in _SHAPE.finditer(text))
    for match in (*_ONE_WORD.finditer(text), *_GROUPS.finditer(text)):
        number = re.sub(r"[ .-]", "", match[0])
        if sum(map(str.isdigit, number)) < 6 or _DATE.fullmatch(match[0]):
            continue
        kind = announced(text, *match.span(), heading)
        if kind == "NATIONAL_ID" or (kind != REFERENCE and _passes_a_check(number)):
            yield *match.span(), kind == "NATIONAL_ID"
