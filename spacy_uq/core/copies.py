"""Which texts are copies or near-copies of each other.

A text's *message* is its words, without the packaging of mail (HTML, a tag such as "Re:", a
greeting and a signature), without links and e-mail addresses, and with every long number made
alike. Two texts are near-copies if they have the same message, or if one quotes or contains the
other's message word for word.

Overlap measures such as MinHash do not suit this. Two short messages above one long signature
overlap almost wholly, and a reply overlaps little with the short ticket that it quotes.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from itertools import accumulate, chain, product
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
# A passage that counts by itself has this in place of the hash of the words around it.
_CONVINCING = 0
_CUTS_AT_EACH_END = 6  # This bounds the passages of a text, and so the time and memory.

_HTML_BREAK = re.compile(r"<(?:/?(?:p|div|li|tr)|br)\b[^<>]{0,500}>|\r\n?|\\n")
_HTML_QUOTE = re.compile(r"<blockquote\b[^<>]{0,500}>")
_UNSEEN = re.compile(
    r"</?(?:html|body|blockquote|span|font|strong|em|[abiu])(?: [^<>]{0,500})?>"
    r"|[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
)
_TAGS = re.compile(
    r"(?:\s*(?:[^\W\d]{1,12} ?(?:#?\d+ ?)?:(?!\S*/)|\[[^\]\n]{1,30}\]:?|(?:@\w{1,30}|#\d+)\b))+\s*"
)
_GREETING = re.compile(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|bonjour|hola)"
    r"(?: [\w.]{1,20}){0,2} ?[,!\n]\s*"
)
# Two dashes open a signature. A longer rule does not, since forms put one above the message.
_CLOSING = (
    r"--|(?:many )?thanks|thank you|cheers|(?:yours )?sincerely|best(?: wishes)?"
    r"|(?:best |kind |warm )?regards|(?:mit freundlichen|viele|liebe|beste) grüssen?|mfg"
    r"|cordialement|saludos|cordiali saluti|atenciosamente|met vriendelijke groet(?:en)?"
    r"|с уважением"
)
_SIGNATURE = re.compile(
    rf"(?:\n|[.!?] ) {{0,8}}(?:{_CLOSING})(?:[,.! ]{{1,3}}(?<!\w )[^\n]{{0,25}}| ?)(?:\n|\Z)"
    r"|\nsent from my\b|\bsent from my (?:i?phone|ipad|android|mobile|samsung|galaxy)\b"
    r"| (?:thanks|thank you)(?:, \w{1,20})?\W{0,8}\Z"
)
# Mail programs translate the line, or the block of headers, that they put above a quoted message.
_WROTE = "|".join(
    rf"\b{on} [^\n]{{0,120}}(?:<\n[^\n]{{0,60}}|\n)?\b{wrote} ?:"
    for on, wrote in [
        ("on", "wrote"),
        ("am", r"schrieb[^\n:]{0,60}"),
        ("op", r"schreef[^\n:]{0,60}"),
        ("le", "écrit"),
        ("el", "escribió"),
        ("il", "scritto"),
        ("em", "escreveu"),
    ]
)
_FROM = "from|von|de|da|van|от|发件人|差出人"
_SENT = "sent|gesendet|envoyé|enviado(?: el)?|inviato|verzonden|отправлено|发送时间|送信日時"
_SUBJECT = "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|тема|主题|件名"
_OTHER_HEADERS = "date|datum|fecha|data|to|an|à|a|para|aan|кому|收件人|宛先|cc|reply-to"
_QUOTE_HEADING = re.compile(
    rf"{_WROTE}|^在[^\n]{{0,120}}写道:|-- ?(?:original|forwarded) message ?-+"
    rf"|^(?:{_FROM}) ?:(?:[^\n]*\n(?=(?:{_SENT}|{_SUBJECT}|date) ?:)"
    rf"|[^\n@]*@[^\n]*\n(?=(?:{_OTHER_HEADERS}) ?:))",
    re.MULTILINE,
)
_MAIL_HEADERS = re.compile(rf"(?:\s*(?:{_FROM}|{_SENT}|{_SUBJECT}|{_OTHER_HEADERS}) ?:[^\n]*\n)*")
_ADDRESS = re.compile(r"\bhttps?://[^\s<>\"]+|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_QUOTE_MARKS = re.compile(r"^(?: ?>)+ ?", re.MULTILINE)
_NUMBER = re.compile(
    r"\b[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}\b"  # This is a UUID.
    r"|(?<![a-z\d])[a-z]{0,10}\d[a-z\d]*(?:[-./:,]\d[a-z\d]*)*"
)
_TWO_WORDS = re.compile(r"[^\W\d][\W\d]+[^\W\d]|[^\W\d\0-\u2e7f]{3}")  # Or Chinese, unspaced.
_MEASUREMENT = re.compile(r"[a-z]*\d+\.\d{3,}[a-z]*")
_PAUSE = re.compile(r"[\n.!?:;,()\[\]\"“”«»<>|。、]+|(?<=\s)[-–—]+(?=\s)")
# These scripts put no spaces between words, so a run of a word's usual length counts as one.
_CHINESE_AND_KANA = r"\u3040-\u30ff\u3400-\u9fff"
_THAI_AND_OTHERS = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_WORD = re.compile(
    rf"[^\s\-'’_*#{_CHINESE_AND_KANA}{_THAI_AND_OTHERS}]+"
    rf"|[{_CHINESE_AND_KANA}]{{1,2}}|[{_THAI_AND_OTHERS}]{{1,4}}"
)


def normalised(text: str) -> str:
    """Fold the case and remove the spacing, so that exact copies of a text become equal."""
    return "".join(_folded(text).split())


def text_hashes(texts: Iterable[str]) -> NDArray:
    """Give each text a number that only its exact copies share."""
    return _hashes(normalised(text) for text in texts)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _hashes(strings: Iterable[str]) -> NDArray:
    digests = (blake2b(string.encode(), digest_size=8).digest() for string in strings)
    return np.frombuffer(b"".join(digests), "<i8")


def _without_markup(text: str) -> str:
    """Turn HTML and every kind of line break into plain text, and drop invisible characters."""
    text = _HTML_QUOTE.sub("\n-- original message --\n", _HTML_BREAK.sub("\n", text))
    return _UNSEEN.sub("", _folded(html.unescape(text)) if "&" in text else text)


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
    """Split a text's message at its punctuation, and each part into words."""
    message = _without_packaging(text)
    if not any(map(str.isalpha, message)):
        return [[text.strip()]] if text.strip() else []
    # If the message has only one word, its number or link is what tells it apart, so keep those.
    if _TWO_WORDS.search(words := _ADDRESS.sub(" ", message)):
        message = _NUMBER.sub(_masked, words)
    return [found for clause in _PAUSE.split(message) if (found := _WORD.findall(clause))]


def _passages(clauses: list[list[str]]) -> NDArray:
    """Hash each part of a message that could be another text's whole message, longest first.

    Each row holds a hash of the part, and a hash of the words around it.
    """
    words = [word for clause in clauses for word in clause]
    count, pauses = len(words), [0, *accumulate(map(len, clauses))]
    long_from = {}  # By start and end, the number of words from which a part counts by itself.
    for added in range(1, min(_CUTS_AT_EACH_END, count - 1) + 1):
        long_from[added, count] = long_from[0, count - added] = _LONG
    early, late = pauses[:_CUTS_AT_EACH_END], pauses[-_CUTS_AT_EACH_END:]
    # A signature or a heading may have many pauses, so the first and last few clauses count too.
    for start, end in chain(product(early, late), product([0], early), product(late, [count])):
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
        if (kept := _KEPT.get()) is None:
            return cls._worked_out(text)
        if text not in kept:
            kept[text] = cls._worked_out(text)
        return kept[text]

    @classmethod
    def _worked_out(cls, text: str) -> "Outline":
        own, quoted = map(_clauses, _own_and_quoted(_without_markup(_folded(text))))
        if not own:  # A forwarded message says only what it quotes.
            own, quoted = quoted or [[normalised(text)]], []
        return cls(_message(own), _message(quoted) if quoted else None, _passages(own))

    @property
    def convincing_passages(self) -> NDArray:
        """The hashes of the passages that would make a near-copy, if they were a whole message."""
        return self.passages[self.passages[:, 1] == _CONVINCING, 0]


_KEPT: ContextVar[dict[str, Outline] | None] = ContextVar("outlines", default=None)


@contextmanager
def reusing_outlines(kept: dict[str, Outline]) -> Iterator[None]:
    """Within this block, each text's outline is worked out once, and then looked up in `kept`."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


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
    """Give each text a number that its near-copies share.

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
    """Give each text a number that its copies and near-copies among `texts` share."""
    return groups_of_outlines([Outline.of(text) for text in texts])
