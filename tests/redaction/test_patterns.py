import time
import unicodedata

import pytest

from spacy_uq.redaction.names.recurrences import find_again
from spacy_uq.redaction.patterns.finding import find_patterns

PRIVATE = {
    "EMAIL": [
        "dana.o'neil+shop@corp.co.uk", "jürgen@bücher.example", "jose\u0301@example.com",
        "dana%40example.com", "dana [at] example [dot] com", "DANA_R@EXAMPLE.COM",
    ],
    "PHONE": [
        "(415) 555-0122", "415.555.0122", "1-800-555-0199", "555-0122", "415-555-0122 ext. 12",
        "+44 (0)20 7946 0958", "+14155550122", "0049 171 1811715", "0171/1811715", "020 7946 0958",
        "06 12 34 56 78", "06.12.34.56.78", "07700900215",
        "07911123456", "612 34 56 78", "98765 43210",
        "(11) 91234-5678", "415\u2011555\u20110122", "+49\u00a0171\u00a01811715",
        "030 / 123 456 78",
    ],
    "CARD": [
        "4111 1111 1111 1111", "1234-5678-9012-3456", "4111111111111111", "3782 822463 10005",
        "378282246310005",
    ],
    "IBAN": [
        "DE89 3704 0044 0532 0130 00", "GB30NWBK75393570052456", "nl91 abna 0417 1643 00",
        "DE00 3704 0044 0532 0130", "FR14 2004 1010 0505 0001 3M02 606",
        "MT84 MALT 0110 0001 2345 MTLC AST0 01S",
    ],
    "IP": ["192.168.0.12", "2001:db8::8a2e:370:7334", "::ffff:10.0.0.1"],
    "NATIONAL_ID": [
        "123-45-6789", "QQ 12 34 56 C", "12345678Z", "RSSMRA85T10A562S", "390.533.447-05",
        "756.9217.0769.85", "44051401359", "111222333", "1 85 05 78 006 084 36",
    ],
}  # fmt: skip
ORDINARY = [
    "order 4155550122", "ORD-55120", "112-1234567-1234567", "2024-01-05 10:30:15",
    "01/02/2024 10:30",
    "$1,000,000.00", "1234567.89", "version 1.2.3.4", "4111111111111112", "order 111222333",
    "2019 2020 2021 2022", "std::vector", "10:30:15", "1704450615000", "48.858370, 2.294481",
    "550e8400-e29b-41d4-a716-446655440000", "call me about order 5512034", "1996-08-22", "@dana",
    "6-4 7-6 (7-3) 6-2", "ISBN 978-3-16-148410-0", "1Z999AA10123456784", "2024-01-05T10:30:15+0100",
]  # fmt: skip


def hidden(text, found):
    return [(text[start:end], label) for start, end, label in found]


@pytest.mark.parametrize(("label", "value"), [(k, x) for k, xs in PRIVATE.items() for x in xs])
def test_a_pattern_is_found_whole_wherever_it_stands(label, value):
    for frame in (
        "{}",
        "It is {}.",
        "Use ({}), then go",
        '{{"a": "{}"}}',
        "<b>{}</b>",
        "x,{},y",
        "An order\n{}\nBye",
    ):
        text = frame.format(value)
        assert hidden(text, find_patterns(text)) == [(value, label)], text


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_numbers_are_left(text):
    assert find_patterns(text) == []


@pytest.mark.parametrize(
    ("before", "digits", "label"),
    [
        ("phone", "4155550123", "PHONE"),
        ("SSN", "123456789", "NATIONAL_ID"),
        ("passport", "X1234567", "NATIONAL_ID"),
        ("card", "4111111111111112", "CARD"),
    ],
)
def test_bare_digits_need_a_keyword_in_the_text_or_the_heading(before, digits, label):
    assert find_patterns(digits) == []
    text = f"My {before} is {digits}"
    assert hidden(text, find_patterns(text)) == [(digits, label)]
    assert hidden(digits, find_patterns(digits, f"customer_{before}")) == [(digits, label)]


def test_a_number_is_found_among_other_numbers():
    text = "2024-01-05 415-555-0122 415-555-0123 and 4111111111111111 12/27"
    found = "".join(part for part, _ in hidden(text, find_patterns(text)))
    assert all(x in found for x in ("415-555-0122", "415-555-0123", "4111111111111111"))
    assert "2024" not in found


@pytest.mark.parametrize(
    ("text", "heading", "expected"),
    [
        ("415-555-0122/415-555-0199", "", "[PHONE]/[PHONE]"),
        ("9876543210/9123456789", "phone", "[PHONE]/[PHONE]"),
        ("9876543210-9123456789", "phone", "[PHONE]-[PHONE]"),
        ("Call me on 07911123456/07911654321", "", "Call me on [PHONE]/[PHONE]"),
        ("07911123456,07911654321", "", "[PHONE],[PHONE]"),
        ("123-45-6789/219-09-9998", "", "[NATIONAL_ID]/[NATIONAL_ID]"),
        ("402-1234567-1234567 of 2024/25", "", "402-1234567-1234567 of 2024/25"),
    ],
)
def test_numbers_that_are_joined_are_each_found(text, heading, expected):
    for start, end, label in reversed(find_patterns(text, heading)):
        text = f"{text[:start]}[{label}]{text[end:]}"
    assert text == expected


def test_a_number_that_was_written_as_a_float_is_found():
    text = "My SSN is 219099998.0."
    assert hidden(text, find_patterns(text)) == [("219099998", "NATIONAL_ID")]
    assert find_patterns("111222333.05") == []


@pytest.mark.parametrize("unit", ["1/", "a", "a.", "a@", "1", "1 ", "1-", "a:", "(", "DE12 ", "aB"])
def test_the_time_is_linear_in_the_length(unit):
    def seconds(repeats):
        text, start = f"{unit * repeats} @ :: 12345", time.process_time()
        find_patterns(text), find_again(text, {"Ab Ab": "PER"})
        return time.process_time() - start

    assert seconds(8000) < 30 * seconds(1000) + 0.1


NAMES = {"Dana": "PER", "Müller": "PER", "Ann Lee": "PER", "Don": "PER", "王伟": "PER"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see dana_muller.pdf", ["dana", "muller"]),
        ("DanaMueller2024.docx", ["DanaMueller"]),
        ("scanDana.png", ["Dana"]),
        ("dmuller@example.com", ["dmuller"]),
        ("<b>MÜLLER</b>", ["MÜLLER"]),
        (unicodedata.normalize("NFD", "Müller's"), ["Mu\u0308ller"]),
        (r'{"by": "M\u00fcller\nDana"}', [r"M\u00fcller", "Dana"]),
        ("M&uuml;ller, ?q=Ann%20Lee", ["M&uuml;ller", "Ann%20Lee"]),
        ("ann.lee and annlee", ["ann.lee", "annlee"]),
        ("请联系王伟先生", ["王伟"]),
        ("Ann's annual bandana: don't", []),
    ],
)
def test_a_name_is_found_again_however_it_is_written(text, expected):
    assert hidden(text, find_again(text, NAMES)) == [(part, "PER") for part in expected]


def test_no_long_number_makes_a_check_fail():
    numbers = (
        f"{region}19900307{serial:04}"
        for region in range(110000, 660000, 10000)
        for serial in range(11)
    )
    assert sum(len(find_patterns(number)) for number in numbers) > 0
