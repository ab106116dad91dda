"""Which texts are copies or near-copies of each other.

A text's *message* is its words, without the packaging of mail (a tag such as "Re:", a greeting and
a signature) and with every long number made alike. Two texts are near-copies if they have the same
message, or if one quotes or contains the other's message word for word.

Overlap measures such as MinHash do not suit this. Two short messages above one long signature
overlap almost wholly, and a reply overlaps little with the short ticket that it quotes.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import accumulate, product
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

# A passage that turns up in more different messages than this is a stock phrase or a signature,
# and joins none of them. Likewise, a message with very many replies is an automatic one.
MOST_CONTAINING, MOST_QUOTING = 4, 20
# A short passage can be in another message by chance. It counts if it has this many words, or
# fewer with punctuation around them, or if the same words were added to several messages.
_LONG, _LONG_WHEN_SET_APART, _SEVERAL_MESSAGES = 10, 3, 5
_CONVINCING = 0  # In place of a hash of the added words, for a passage that counts by itself.
_CUTS_AT_EACH_END = 6  # This bounds the passages of a text, and so the time and memory.

_TAGS = re.compile(r"(?:\s*(?:[^\W\d]{1,12} ?(?:#?\d+ ?)?:(?!\S*/)|\[[^\]\n]{1,30}\]))+\s*")
_GREETING = re.compile(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|bonjour|hola)"
    r"(?: [\w.]{1,20}){0,2} ?[,!\n]\s*"
)
_CLOSING = (
    r"--+|__+|(?:many )?thanks|thank you|cheers|(?:yours )?sincerely|best(?: wishes)?"
    r"|(?:best |kind |warm )?regards|(?:mit freundlichen|viele) grüssen?|cordialement|saludos"
)
_SIGNATURE = re.compile(
    rf"(?:\n|[.!?] ) {{0,8}}(?:{_CLOSING})(?:[,.! ]{{1,3}}(?<!\w )[^\n]{{0,25}}| ?)(?:\n|\Z)"
    r"|\bsent from my\b"
)
_QUOTE_HEADING = re.compile(
    r"\b(?:on|am|le|el) [^\n]{0,120}\b(?:wrote|schrieb[^\n:]{0,60}|écrit|escribió) ?:"
    r"|-- ?(?:original|forwarded) message ?-+|^from: [^\n]*\n(?=(?:sent|date|to): )",
    re.MULTILINE,
)
_MAIL_HEADERS = re.compile(r"(?:\s*(?:from|sent|date|to|cc|subject): [^\n]*\n)*")
_QUOTE_MARKS = re.compile(r"^(?: ?>)+ ?", re.MULTILINE)
_NUMBER = re.compile(r"(?<![a-z\d])[a-z]{0,10}\d[a-z\d]*(?:[-./:,]\d[a-z\d]*)*")
_TWO_WORDS = re.compile(r"[^\W\d][\W\d]+[^\W\d]|[^\W\d\0-\u2e7f]{3}")  # Or Chinese, unspaced.
_MEASUREMENT = re.compile(r"[a-z]*\d+\.\d{3,}[a-z]*")
_PAUSE = re.compile(r"[\n.!?:;,()\[\]\"“”«»<>|。、]+|(?<=\s)[-–—]+(?=\s)")
_WORD = re.compile(r"[^\s\-'’_*#]+")


def normalised(text: str) -> str:
    """What two exact copies of a text share, whatever their case and spacing."""
    return "".join(_folded(text).split())


def text_hashes(texts: Iterable[str]) -> NDArray:
    """A number for each text, which only its exact copies share."""
    return _hashes(normalised(text) for text in texts)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _hashes(strings: Iterable[str]) -> NDArray:
    digests = (blake2b(string.encode(), digest_size=8).digest() for string in strings)
    return np.frombuffer(b"".join(digests), "<i8")


def _own_and_quoted(text: str) -> tuple[str, str]:
    """Split a reply into its own words and the oldest message that it quotes, if any."""
    lines = text.split("\n")
    depths = [marks[0].count(">") if (marks := _QUOTE_MARKS.match(x)) else 0 for x in lines]
    own, oldest = (
        "\n".join(line for line, depth in zip(lines, depths, strict=True) if depth == wanted)
        for wanted in (0, max(depths))
    )
    *later, oldest = _QUOTE_HEADING.split(_QUOTE_MARKS.sub("", oldest))
    if not later and not max(depths):
        return text, ""
    headers = _MAIL_HEADERS.match(oldest)
    return _QUOTE_HEADING.split(own, 1)[0], oldest[headers.end() if headers else 0 :]


def _without_packaging(text: str) -> str:
    text = text.strip()
    for opening in (_TAGS, _GREETING, _TAGS):
        if (found := opening.match(text)) and found.end() < len(text):
            text = text[found.end() :]
    signature = _SIGNATURE.search(text, 1)
    return text[: signature.start()] if signature else text


def _masked(number: re.Match) -> str:
    """Make order numbers, dates and amounts alike.

    A number of one or two digits is a word like any other, and so is a measurement such as 0.125.
    """
    is_a_word = sum(map(str.isdigit, number[0])) < 3 or _MEASUREMENT.fullmatch(number[0])
    return number[0] if is_a_word else "0"


def _clauses(text: str) -> list[list[str]]:
    """The words of a text's message, divided at its punctuation."""
    message = _without_packaging(text)
    if not any(map(str.isalpha, message)):
        return [[text.strip()]] if text.strip() else []
    if _TWO_WORDS.search(message):  # Beside a single word, a number is what the text says.
        message = _NUMBER.sub(_masked, message)
    return [words for clause in _PAUSE.split(message) if (words := _WORD.findall(clause))]


def _passages(clauses: list[list[str]]) -> NDArray:
    """Hash each part of a message that could be another text's whole message, longest first.

    Each row holds a hash of the part, and a hash of the words around it.
    """
    words = [word for clause in clauses for word in clause]
    count, pauses = len(words), [0, *accumulate(map(len, clauses))]
    long_from = {}  # By start and end, the number of words from which a part counts by itself.
    for added in range(1, min(_CUTS_AT_EACH_END, count - 1) + 1):
        long_from[added, count] = long_from[0, count - added] = _LONG
    for start, end in product(pauses[:_CUTS_AT_EACH_END], pauses[-_CUTS_AT_EACH_END:]):
        long_from[start, end] = _LONG_WHEN_SET_APART
    letters, offsets = "".join(words), [0, *accumulate(map(len, words))]
    parts, additions = [], []
    for start, end in sorted(long_from, key=lambda span: (span[0] - span[1], span)):
        is_set_apart = long_from[start, end] == _LONG_WHEN_SET_APART
        is_long = end - start >= long_from[start, end]
        if 0 < end - start < count and (is_long or count - (end - start) > 1 or is_set_apart):
            parts.append(letters[offsets[start] : offsets[end]])
            around = f"{letters[: offsets[start]]} {letters[offsets[end] :]}"
            additions.append(_CONVINCING if is_long else crc32(around.encode()))
    return np.column_stack([_hashes(parts), np.array(additions, "<i8")])


def _message(clauses: list[list[str]]) -> int:
    return int(_hashes(["".join(map("".join, clauses))])[0])


class Outline(NamedTuple):
    """The hashes from which near-copies of a text are found. They contain none of its words."""

    message: int
    quoted: int | None  # The oldest message that the text quotes.
    passages: NDArray  # See `_passages`.

    @classmethod
    def of(cls, text: str) -> "Outline":
        own, quoted = map(_clauses, _own_and_quoted(_folded(text).replace("\r\n", "\n")))
        if not own:  # A forwarded message says only what it quotes.
            own, quoted = quoted, []
        return cls(_message(own), _message(quoted) if quoted else None, _passages(own))


def contained_messages(outlines: Sequence[Outline], known: NDArray) -> dict[int, int]:
    """Map each message to the longest of the `known` ones that it contains, if it contains any.

    `known` is sorted. Stock phrases and signatures do not count.
    """
    passages = {outline.message: outline.passages for outline in outlines}
    if not passages or not len(known):
        return {}
    parts, additions = np.concatenate(list(passages.values())).T
    owners = np.repeat(list(passages), list(map(len, passages.values())))
    found = known[known.searchsorted(parts).clip(max=len(known) - 1)] == parts
    matches = list(zip(*(x[found].tolist() for x in (owners, parts, additions)), strict=True))
    times_added = Counter(added for _, _, added in matches)
    longest: dict[int, int] = {}
    for message, part, added in matches:
        if added == _CONVINCING or times_added[added] >= _SEVERAL_MESSAGES:
            longest.setdefault(message, part)
    uses = Counter(longest.values())
    return {message: part for message, part in longest.items() if uses[part] <= MOST_CONTAINING}


def groups_of_outlines(outlines: Sequence[Outline]) -> NDArray:
    """A number for each text, which its near-copies share.

    Every text of a group holds the group's shortest message, so groups do not chain.
    """
    replies = Counter(quoted for _, quoted in {outline[:2] for outline in outlines})
    messages = [
        message if quoted is None or replies[quoted] > MOST_QUOTING else quoted
        for message, quoted, _ in outlines
    ]
    inside = contained_messages(outlines, np.unique(np.array(messages, "<i8")))

    def shortest(message: int) -> int:
        while message in inside:
            message = inside[message]
        return message

    return np.array([shortest(message) for message in messages], "<i8")


def copy_groups(texts: Iterable[str]) -> NDArray:
    """A number for each text, which its copies and near-copies among `texts` share."""
    return groups_of_outlines([Outline.of(text) for text in texts])
