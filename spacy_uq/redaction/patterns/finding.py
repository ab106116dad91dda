"""Finds e-mail addresses, phone numbers, cards, IBANs, IP addresses and identity numbers.

The patterns read raw text, because a tokenizer cuts such strings in unpredictable places. A
distinctive shape is enough, since a mistyped card number is still private. Bare digits could be
an order number, so they need a valid check digit or a keyword nearby.

Every expression either has a bounded length or starts only at the beginning of a run of its own
characters, so the time taken is linear in the length of the text.
"""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from stdnum import luhn, numdb

from . import national_ids, phones
from .keywords import REFERENCE, announced

LABELS = frozenset({"EMAIL", "PHONE", "CARD", "IBAN", "IP", "NATIONAL_ID"})


class Found(NamedTuple):
    start: int  # in characters
    end: int
    label: str


# Word processors and web pages put these in place of plain characters. Each replacement is one
# character, so offsets do not move.
_PLAIN_CHARACTERS = (
    dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u200a\u200b\u202f\u3000"), ord(" "))
    | dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), ord("-"))
    | {full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF5F)}
    | {zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)}
    | {ord("\u2019"): ord("'")}
)
# In a string of JSON or a URL, the escape before a number must not count as a part of it.
_ESCAPED_SPACE = re.compile(r"\\[nrt](?=[\d+(]|[A-Z]{2}\d)|%20")
# A whole number that was saved as a float ends in ".0", which must not make it a decimal.
_POINT_ZERO = re.compile(r"(?<=\d{6})\.0(?!\.?\d)")
_FIVE_DIGITS = re.compile(r"\d(?:\D{0,3}\d){4}")

_LETTER = r"\w\u0300-\u036f"  # with the accents of decomposed text
_AT = r"(?:@|%40|&\#64;| ?[\[({]at[\])}] ?)"
_DOT = r"(?:\.| ?[\[({]dot[\])}] ?)"
_HAS_AT = re.compile(r"@|%40|&#64;|at[\])}]", re.I)
_EMAIL = re.compile(
    rf"(?<![{_LETTER}.+'-])([{_LETTER}.+'-]+){_AT}"
    rf"(?:[{_LETTER}-]{{1,63}}{_DOT}){{1,8}}[^\W\d_][{_LETTER}]{{1,62}}",
    re.I,
)
_IPV4 = re.compile(r"(?<![^\W_])(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(r"(?<![^\W_])(?:[\da-f]{0,4}:){2,7}(?:[\d.]{6,14}\d|[\da-f]{0,4})(?!\w)", re.I)
_VERSION = re.compile(r"\b(?:version|ver|build|release|firmware|section)\W{0,2}$", re.I)
_IBAN_START = re.compile(r"(?<![^\W_])([A-Z]{2}) ?\d\d", re.I | re.A)
_IBAN_GROUP = re.compile(r"(?:[ .-]|\r?\n| {2})?([A-Z\d]{1,32})(?![A-Z\d])", re.I | re.A)
_SHORTEST_IBAN = 15
_GROUPED_CARD = re.compile(
    r"(?<!\d)(?<![^\W_]-)(?:\d{4}(?:(?: {1,2}|[.-]| - |\r?\n)\d{4}){3,4}(?:[ -]\d{3}(?![\d/]))?"
    r"|\d{4}[ .-]\d{6}[ .-]\d{4,5}|4\d{3}[ -]\d{4}[ -]\d{4}[ -]\d{1,3})(?!\d|-[^\W_]{4})"
)
_YEARS = re.compile(r"(?:(?:19|20)\d\d\W*)+")
_CARD_DIGITS = re.compile(r"4\d{12}|3\d{13,14}|[2-6]\d{15}|[3-6]\d{16,18}")
_LONG_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)\d(?:[ -]?\d){11,18}(?!\d)")
_BARE_DIGITS = re.compile(r"(?<!\d)(?<!\d\.)\d{13,19}(?!\d)")
_HEXADECIMAL = re.compile(r"[a-f]\d*[a-f]", re.I)


def _emails(text: str) -> Iterator[Found]:
    if _HAS_AT.search(text):
        for match in _EMAIL.finditer(text):
            # A quotation mark or an ellipsis before the address is not a part of it.
            name = match[1].lstrip(".'-")
            yield Found(match.end(1) - len(name), match.end(), "EMAIL")


def _is_ipv6(written: str) -> bool:
    try:
        ipaddress.IPv6Address(written)
    except ValueError:
        return False
    # Code has `a::b`, and a slice has `1::2`.
    return len(written) > 6 and any(map(str.isdigit, written))


def _ip_addresses(text: str) -> Iterator[Found]:
    for match in _IPV4.finditer(text):
        is_version = _VERSION.search(text, max(0, match.start() - 12), match.start())
        if not is_version and all(int(part) < 256 for part in match[0].split(".")):
            yield Found(*match.span(), "IP")
    if "::" in text or text.count(":") >= 7:
        yield from (Found(*x.span(), "IP") for x in _IPV6.finditer(text) if _is_ipv6(x[0]))


@cache
def _iban_length(country: str) -> int | None:
    """The number of characters in a country's IBANs, or None if the country has none."""
    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else None


def _iban_end(text: str, position: int, expected_length: int) -> int | None:
    """Read groups until the country's length is reached. A mistyped IBAN ends at its last digit."""
    length, digits, end = 4, 0, None
    while length < expected_length and (group := _IBAN_GROUP.match(text, position)):
        digits_here = sum(map(str.isdigit, group[1]))
        if not digits_here and len(group[1]) > 4:
            break
        length, digits, position = length + len(group[1]), digits + digits_here, group.end()
        is_complete = length == expected_length
        if length >= _SHORTEST_IBAN and digits >= 6 and (digits_here or is_complete):
            end = position
    return end if length <= expected_length + 4 else None


def _ibans(text: str) -> Iterator[Found]:
    for match in _IBAN_START.finditer(text):
        # In "at 12 30 ...", the first word is not a country.
        is_word = " " in match[0] and not match[1].isupper()
        length = None if is_word else _iban_length(match[1].upper())
        if length and (end := _iban_end(text, match.end(), length)):
            yield Found(match.start(), end, "IBAN")


def _is_valid_card(digits: str) -> bool:
    return bool(_CARD_DIGITS.fullmatch(digits)) and luhn.is_valid(digits)


def _cards(text: str, heading: str) -> Iterator[Found]:
    for match in _GROUPED_CARD.finditer(text):
        if not _YEARS.fullmatch(match[0]):
            yield Found(*match.span(), "CARD")
    for match in (*_BARE_DIGITS.finditer(text), *_LONG_NUMBER.finditer(text)):
        start, end = match.span()
        if _HEXADECIMAL.fullmatch(text[max(0, start - 1) : end + 1]):
            continue
        is_grouped = not match[0].isdecimal()
        kind = announced(text, start, end, heading)
        if kind == REFERENCE and is_grouped:
            continue
        if kind == "CARD" or _is_valid_card(re.sub(r"\D", "", match[0])):
            yield Found(start, end, "CARD")


def without_overlaps(found: Iterable[Found]) -> list[Found]:
    """Sort the spans, and join any that overlap. Of two equal spans, the first gives the label."""
    result: list[Found] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end)):
        if result and span.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


def _blanked(text: str, found: Iterable[Found]) -> str:
    """Blank each span but its last group, which may be the start of a number that follows it."""
    parts: list[str] = []
    done = 0
    for start, end, _ in without_overlaps(found):
        last_group = max(text.rfind(" ", start, end), start)
        parts += text[done:start], "~" * (last_group - start)
        done = last_group
    return "".join([*parts, text[done:]])


def find_patterns(text: str, heading: str = "") -> list[Found]:
    """Everything in `text` that a pattern matches, in order and with no overlaps.

    `heading` is the name of the text's column, if it has one. It counts as a nearby keyword.
    """
    if not text.isascii():
        text = text.translate(_PLAIN_CHARACTERS)
    text = _ESCAPED_SPACE.sub(lambda escape: " " * len(escape[0]), text)
    found = [*_emails(text), *_ip_addresses(text)]
    if _FIVE_DIGITS.search(text):
        text = _POINT_ZERO.sub("~~", text)
        ibans = list(_ibans(text))
        found += [*ibans, *_cards(text, heading)]
        # Trying every run of an IBAN's groups as a phone number would take most of the time.
        text = _blanked(text, ibans)
        ids = list(national_ids.spans(text, heading))
        found += (Found(start, end, "NATIONAL_ID") for start, end, is_certain in ids if is_certain)
        found += (Found(start, end, "PHONE") for start, end in phones.spans(text, heading))
        found += (Found(start, end, "NATIONAL_ID") for start, end, _ in ids)
    return without_overlaps(found)
