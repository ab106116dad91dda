"""What each column of an export holds, judged by its name and by its cells."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from statistics import mean
from typing import TYPE_CHECKING

from ..names.guesses import PARTICLES, WORD
from .cells import Cell, Column
from .headings import Heading, kind_of

if TYPE_CHECKING:
    from .name_finder import NameFinder


class Kind(Enum):
    PEOPLE = auto()  # hidden whole
    BIRTH_DATES = auto()  # hidden whole
    ADDRESSES = auto()  # hidden whole
    PROSE = auto()  # read by the model, as one text with the rest of the row's prose
    PLAIN = auto()  # an id, amount, date or status: hidden only on good evidence


_NO_WORDS = re.compile(r"[\W\d_]*")
_CODE = re.compile(r"(?=.*\d)(?!.*\.[A-Za-z]{2})[\w#:.+-]{1,64}", re.A)
# An amount or a date may have a unit, a currency, a month or a time zone.
_QUANTITY = re.compile(
    r"(?=.*\d)(?:[\W\d_]|\b[A-Z]{3}\b|(?i:(?<![a-z])(?:[ap]m|[kmc]?[gm]|lbs?|h|min|s|st|nd|rd|th|"
    r"kr|t|z|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|"
    r"t?ember|t|ober)?)(?![a-z]))){1,40}"
)
_NAME_SHAPE = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f ,.'’_;&/()-]){2,80}")
_USER_NAME = re.compile(r"(?![\da-f-]{12})@?[A-Za-z][a-z._-]{3,}\d{0,4}")
_DAY = re.compile(
    r"(?:(?P<first>\d{4})[./-]\d\d?[./-]\d\d?|(?P<packed>19\d\d|20\d\d)[01]\d[0-3]\d"
    r"|(?:\d\d?(?P<mark>[./-])\d\d?(?P=mark)"
    r"|\d\d?\w{0,2}\.?[ -](?:\w\w )?[^\W\d]{3,10}\.?[ -](?:de )?"
    r"|[^\W\d]{3,10}\.? \d\d?\w{0,2},? )(?P<last>\d{4}|\d\d))(?:[T ]00:00(?::00)?[\d.:+Z]*)?"
)
_STREET = re.compile(
    r"\b\d{1,5}[a-z]?,? (?:[\w.'’-]+ ){1,4}(?:st|street|rd|road|ave|avenue|lane|ln|drive|dr|blvd|"
    r"boulevard|way|close|court|ct|place|pl|square|terrace|crescent|gardens|highway|hwy|parkway)\b"
    r"|\b\d{1,5}[a-z]?,? (?:bis )?(?:rue|avenue|boulevard|chemin|allée|impasse|quai) \w"
    r"|(?:stra(?:ß|ss)e|str\.|weg|platz|gasse|allee|straat|laan|gracht|gatan|vägen|vej|katu) \d"
    r"|^(?:calle|c/|avenida|plaza|via|viale|corso|piazza|rua|ul\.) \D{3,40}\d|\bp\.?o\.? box \d",
    re.I,
)
_ADDRESS_WORDS = 14  # A cell with more words is prose, even if it has an address in it.
_OLD_YEARS = 12  # Few exports have business dates this old, and few customers are younger.
_SHORT = 3  # words in a status
_RECURRING = 3  # uses of a value that show it to be one of a fixed set
_JUDGED_VALUES = 40
_PEOPLE_SHARE, _PEOPLE_SHARE_AGAINST_HEADING = 0.4, 0.8


def is_code(text: str) -> bool:
    """Whether it is an id, a number, an amount or a date, with nothing that reads as words."""
    text = text.strip()
    return any(pattern.fullmatch(text) for pattern in (_NO_WORDS, _CODE, _QUANTITY))


def _age(value: str) -> int | None:
    """How many years ago a date was. None if it is no date, or has a time of day."""
    if not (day := _DAY.fullmatch(value)):
        return None
    year, this_year = int(day["first"] or day["packed"] or day["last"]), datetime.date.today().year
    # Of the years that two digits can mean, take the latest that is not far in the future.
    return this_year - year if year > 99 else (this_year - year + 5) % 100 - 5


def _are_birth_dates(values: Sequence[str], heading: Heading) -> bool:
    if heading is Heading.BIRTH:
        return any(character.isdigit() for value in values for character in value)
    ages = [age for value in values if (age := _age(value)) is not None]
    if heading in (Heading.EVENT, Heading.IDENTIFIER, Heading.ADDRESS) or len(ages) < 0.6 * len(
        values
    ):
        return False
    return sum(_OLD_YEARS <= age <= 120 for age in ages) >= len(ages) / 3


def _are_addresses(values: Sequence[str], heading: Heading) -> bool:
    if heading is Heading.ADDRESS:
        # Under "has_address", the cells are only "yes" and "no".
        return any(len(value.split()) > 1 or re.search(r"\d\d", value) for value in values)
    streets = [x for x in values if len(x.split()) <= _ADDRESS_WORDS and _STREET.search(x)]
    return len(streets) >= max(0.4 * len(values), 2)


def _kind_of_field(cell: Cell) -> Kind | None:
    """Judge a custom field by its own name, since such fields all share one column."""
    heading, values = kind_of(cell.field_name), [cell.text]
    if heading is Heading.BIRTH and _are_birth_dates(values, heading):
        return Kind.BIRTH_DATES
    if heading is Heading.ADDRESS and _are_addresses(values, heading):
        return Kind.ADDRESSES
    return Kind.PEOPLE if heading is Heading.PERSON and not is_code(cell.text) else None


def _names_a_known_field(cell: Cell) -> bool:
    """Whether it is the key of a custom field, such as "date_of_birth", and holds no name."""
    is_a_key = cell.column[-1] in ("key", "field") and re.fullmatch(r"[a-z_]+", cell.text)
    return bool(is_a_key) and kind_of(cell.text) is not Heading.UNKNOWN


class ColumnKinds:
    """Judges the columns anew on each batch of rows, since a file may be sorted by any of them.

    A column that was once hidden whole stays so.
    """

    def __init__(self, finder: "NameFinder", text_columns: Collection[str] = ()) -> None:
        self._finder, self._lexicon, self.text_columns = finder, finder.lexicon, set(text_columns)
        self.hidden_whole: dict[Column, Kind] = {}
        self._prose: set[Column] = set()
        self._uses: dict[Column, Counter[str]] = {}

    def observe(self, cells: Iterable[Cell]) -> None:
        self._uses = defaultdict(Counter)
        for cell in cells:
            self._uses[cell.column][cell.text.strip()] += 1
        for column, uses in self._uses.items():
            if column not in self.hidden_whole:
                self._judge(column, list(uses)[:: len(uses) // _JUDGED_VALUES + 1])

    def _judge(self, column: Column, values: Sequence[str]) -> None:
        heading = kind_of(*column)
        if heading is Heading.PROSE or column[0] in self.text_columns:
            self._prose.add(column)
        elif _are_birth_dates(values, heading):
            self.hidden_whole[column] = Kind.BIRTH_DATES
        elif _are_addresses(values, heading):
            self.hidden_whole[column] = Kind.ADDRESSES
        elif self._are_people(values, heading):
            self.hidden_whole[column] = Kind.PEOPLE
        elif mean(len(value.split()) for value in values) > _SHORT + 1:
            self._prose.add(column)

    def _has_an_unusual_word(self, value: str) -> bool:
        """Whether any word is not an ordinary one. Short codes, such as EUR, do not count."""
        words = (x for x in WORD.findall(value) if len(x) > 3 or not x.isupper())
        return not all(map(self._lexicon.is_ordinary, words))

    def _are_people(self, values: Sequence[str], heading: Heading) -> bool:
        values = [x for x in values if is_code(x) or not self._is_a_known_status(x)]
        short = [x for x in values if len(x.split()) <= 6]
        if heading in (Heading.PERSON, Heading.BIRTH):
            names = [x for x in short if not is_code(x) or _USER_NAME.fullmatch(x)]
            return len(names) > 0.2 * len(values)
        names = [x for x in short if _NAME_SHAPE.fullmatch(x) and not self._is_a_phrase(x)]
        if len(names) <= _PEOPLE_SHARE * len(values):
            return False
        people = self._finder.people_among(names)
        if heading is Heading.CATEGORY:
            return len(people) > max(_PEOPLE_SHARE_AGAINST_HEADING * len(values), 1)
        # With no heading to go by, a word that is in no dictionary is taken for a name.
        people.update(filter(self._has_an_unusual_word, names))
        return len(people) >= _PEOPLE_SHARE * len(values)

    def _is_a_phrase(self, value: str) -> bool:
        """Whether it is like "refund for Dana", which holds a name but is not one."""
        words = WORD.findall(value)
        lower = [x for x in words if x.islower() and len(x) > 1 and self._lexicon.is_ordinary(x)]
        if len(lower) == len(words) or value.islower():
            return len(words) > _SHORT or any(map(self._lexicon.is_never_a_name, words))
        return any(x not in PARTICLES for x in lower)

    def _is_a_known_status(self, value: str) -> bool:
        return all(map(self._lexicon.is_never_a_name, WORD.findall(value)))

    def kind_of(self, cell: Cell) -> Kind:
        text = cell.text.strip()
        if whole := self.hidden_whole.get(cell.column):
            return whole
        if cell.field_name and (whole := _kind_of_field(cell)):
            return whole
        if _names_a_known_field(cell):
            return Kind.PLAIN
        if cell.column in self._prose:
            return Kind.PROSE
        if is_code(text):
            return Kind.PLAIN
        if len(text.split()) > _SHORT or re.search(r"[@/\\]|\w\.\w", text):
            return Kind.PROSE
        recurs = self._uses[cell.column][text] >= _RECURRING
        is_category = kind_of(*cell.column) is Heading.CATEGORY
        if (recurs and is_category) or self._is_a_known_status(text):
            return Kind.PLAIN
        # The dictionary has some names too, so an ordinary phrase needs another sign of a status.
        is_a_status = recurs or is_category or text.isalpha()
        return Kind.PLAIN if is_a_status and not self._may_hold_a_name(text) else Kind.PROSE

    def _may_hold_a_name(self, value: str) -> bool:
        lexicon, words = self._lexicon, WORD.findall(value)
        in_a_phrase = words if len(words) > 1 else []  # A lone word is judged as a plain cell.
        return self._has_an_unusual_word(value) or any(
            lexicon.is_also_a_name(x) or lexicon.resembles_a_name(x) for x in in_a_phrase
        )
