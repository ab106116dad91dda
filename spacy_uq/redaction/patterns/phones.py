"""Finds phone numbers. `phonenumbers` knows each country's numbering plan.

The library's own matcher reads the whole text once for each country, and misses a number that has
not been issued. So candidates are found here by their shape, and the library judges those whose
shape does not settle the question.
"""

import re
from collections.abc import Iterator

import phonenumbers

from .keywords import REFERENCE, announced

# Numbers in these countries have no leading zero to mark them.
_WITHOUT_ZERO = ("ES", "IT", "PL", "PT", "IN", "CN", "BR", "MX", "RU")
# A mobile number of one of these countries is recognised even as bare digits.
_WITH_ZERO = ("GB", "DE", "FR", "NL", "AU")
_FEWEST_DIGITS, _MOST_DIGITS = 7, 17  # the most includes a prefix such as 00

_DATE_OR_TIME = re.compile(
    r"(?<![\d+])(?<!\d[./-])(?:(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d"
    r"|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)?\d\d|[0-2]?\d(?::[0-5]\d){1,2}(?:\.\d+|[+-]\d{4})?)"
    r"(?!\d|[./-]\d)"
)
# A word is a stretch of digits and punctuation with no space. A number is one or more words.
# A slash may join two numbers, so it ends a word. So does a hyphen between two long runs of digits.
_WORD = r"(?:\(?\+ ?)?\(?\d(?:[\d()]|(?!(?<=\d{9})-\d{9})[.-](?=[\d(]))*"
_RUN = re.compile(rf"{_WORD}(?:(?: {{1,2}}| ?[/-] ?){_WORD})*")
_WORDS = re.compile(_WORD)
_EXTENSION = re.compile(r" ?(?:x|ext\.?|extension) ?\d{1,5}(?!\d)", re.I)
_PART_OF_A_CODE = re.compile(r"(?:[^\W_][-/]?|[$€£]|\d[.,])\Z")
_CODE_OR_AMOUNT_GOES_ON = re.compile(r"[A-Za-z]{1,3}\d|,\d{1,3}(?!\d|[ .-]\d)| ?[%€]")
_DECIMAL = re.compile(r"\+?\d+\.\d+")
_DISTINCTIVE = re.compile(
    r"(?:1[ .-]?)?(?:\(\d{3}\)[ .-]?|\d{3}[ ./-])\d{3}(?:[ .-]| - )\d{4}"  # North America
    r"|[2-9]\d\d[ /-]\d{7}|[2-9]\d\d-\d{4}"
    r"|\(\d{2,5}\)[ -]?\d{3,5}[ -]?\d{3,4}"  # an area code in brackets
)
_LEADING_ZERO = re.compile(r"\(?0[1-9]\d{0,4}\)?(?:[ ./-]{1,3}\d{2,9}){1,5}")
_COUNTRY_CODE = re.compile(r"\(?(?:\+|00|011(?=\D))")


def _parsed(number: str, region: str | None) -> phonenumbers.PhoneNumber:
    try:
        return phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return phonenumbers.PhoneNumber()


def _is_written_as_in(region: str, groups: list[str]) -> bool:
    """Whether the number is valid in a country, and its digits are grouped as is usual there."""
    number = _parsed("".join(groups), region)
    if not phonenumbers.is_valid_number(number):
        return False
    usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
    lengths = [len(group) for group in groups]
    return lengths == [3, 3, 3] or groups == re.findall(r"\d+", usual)[1:]


def _is_mobile_in(region: str, digits: str) -> bool:
    """Whether it is a mobile number. Any British 07 number counts, as a mistyped one is private."""
    if region == "GB" and len(digits) == 11 and digits.startswith("07"):
        return True
    return phonenumbers.number_type(_parsed(digits, region)) == phonenumbers.PhoneNumberType.MOBILE


def _is_international(written: str, digits: str) -> bool:
    if "+" in written:
        return len(digits) <= 15 and not (_DECIMAL.fullmatch(written) and len(digits) < 11)
    number = _parsed("+" + digits.removeprefix("00").removeprefix("011"), None)
    if written.isdecimal():  # It could be an id that is padded with zeros.
        return len(digits) >= 12 and phonenumbers.is_valid_number(number)
    return len(digits) >= 11 and phonenumbers.is_possible_number(number)


def _is_phone(written: str, kind: str | None) -> bool:
    groups = re.findall(r"\d+", written)
    digits = "".join(groups)
    if len(digits) < _FEWEST_DIGITS:
        return False
    if _COUNTRY_CODE.match(written) and _is_international(written, digits):
        return True
    if kind == "PHONE" and len(digits) <= 15 and not re.fullmatch(r"\d+\.\d\d", written):
        return True
    if _DECIMAL.fullmatch(written):
        return False
    if _DISTINCTIVE.fullmatch(written) or (
        _LEADING_ZERO.fullmatch(written) and 9 <= len(digits) <= 13
    ):
        return True
    if kind == REFERENCE or not 9 <= len(digits) <= 12:
        return False
    if len(groups) == 1:
        return digits[0] == "0" and any(_is_mobile_in(region, digits) for region in _WITH_ZERO)
    could_be_usual = len(groups) <= 4 and min(map(len, groups)) >= 2
    return could_be_usual and any(_is_written_as_in(region, groups) for region in _WITHOUT_ZERO)


def _longest_number(text: str, words: list[re.Match[str]], kind: str | None) -> int | None:
    """Where the longest phone number that starts at the first of `words` ends, if there is one."""
    start, digits, end = words[0].start(), 0, None
    for word in words:
        digits += sum(map(str.isdigit, word[0]))
        if digits > _MOST_DIGITS:
            break
        written = text[start : word.end()].rstrip("()")
        goes_on = _CODE_OR_AMOUNT_GOES_ON.match(text, word.end())
        if goes_on and not _EXTENSION.match(text, word.end()):
            continue
        if _is_phone(written, kind) or _is_phone(written.removeprefix("("), kind):
            end = start + len(written)
    return end


def spans(text: str, heading: str) -> Iterator[tuple[int, int]]:
    """The start and end of each phone number. They may overlap."""
    text = _DATE_OR_TIME.sub(lambda date: "~" * len(date[0]), text)
    last_end = None
    for run in _RUN.finditer(text):
        if len(run[0]) < _FEWEST_DIGITS:
            continue
        words = list(_WORDS.finditer(text, *run.span()))
        kind = announced(text, *run.span(), heading)
        before = text[max(0, run.start() - 2) : run.start()]
        # The digits after a comma are not decimals if a phone number ends at that comma.
        in_a_code = _PART_OF_A_CODE.search(before) and last_end != run.start() - 1
        for index, word in enumerate(words):
            # "ORD-07911123456" is a code, but "Tel-07911123456" is a phone number.
            if index == 0 and in_a_code and kind != "PHONE" and word[0].isdecimal():
                continue
            if end := _longest_number(text, words[index : index + 8], kind):
                last_end, extension = end, _EXTENSION.match(text, end)
                number = text[word.start() : end]
                unclosed = number.startswith("(") and number.count("(") > number.count(")")
                yield word.start() + unclosed, extension.end() if extension else end
