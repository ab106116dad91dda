"""The ways to write entities as a tag for each token, which files and models share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

PREFIXED = re.compile(r"([BIESLUM])[-_](.+)")
LOWER_CASE = re.compile(r"[biesul][-_].+")
_SUFFIXED = re.compile(r"(.+)[-_]([BIESLU])")
_PLAINLY_OUTSIDE = ("O", "o", "0")
# A model may have a label for padding, for a structural piece or for a word's later pieces.
_FILLER = re.compile(r"\[\w+\]|<\w+>|X|PAD|UNK|CLS|SEP")
_LOWER_CASE_ENDING = re.compile(r"(?<![^-_])[biesul]$")  # As in per-b, or a bare b.
_OUTSIDE_IN_WORDS = ("out", "outside", "other", "none")
_UNNAMED = "ENTITY"  # The label of every entity, where the tags are only B, I and O.


class TagScheme(NamedTuple):
    # These look like B-PER, PER-B, B and PER.
    style: Literal["prefixed", "suffixed", "unnamed", "bare"]
    outside: str = "O"
    is_lower_case: bool = False  # As in b-per.

    def normal(self, tag: str) -> str | None:
        """Rewrite a tag in the form O or B-PER. Returns None if it is not of this scheme."""
        if tag == self.outside:
            return "O"
        if self.style == "prefixed":
            is_tag = (LOWER_CASE if self.is_lower_case else PREFIXED).fullmatch(tag)
            return tag[0].upper() + tag[1:] if is_tag else None
        if self.style == "suffixed":
            return f"{match[2]}-{match[1]}" if (match := _SUFFIXED.fullmatch(tag)) else None
        if self.style == "unnamed":
            return f"{tag}-{_UNNAMED}" if tag in set("BIESLU") else None
        return f"I-{tag}" if tag else None


def scheme_of(tags: Iterable[str]) -> TagScheme | None:
    """Find the scheme of these tags, or None if they do not mark entities.

    A few malformed tags do not change the answer, so that they can be reported by their row.
    """
    counts = Counter(tags)
    total = counts.total()
    outside = "O" if counts["O"] else max(("O", "o", "0", "-", "_", ""), key=counts.__getitem__)
    prefixed = sum(count for tag, count in counts.items() if PREFIXED.fullmatch(tag))
    suffixed = sum(count for tag, count in counts.items() if _SUFFIXED.fullmatch(tag))
    lower = sum(count for tag, count in counts.items() if LOWER_CASE.fullmatch(tag))
    # With no O among them, lower-case tags are more likely words, such as e-mail.
    plain = counts[outside] if outside in _PLAINLY_OUTSIDE else 0
    if lower > prefixed and plain and lower + plain >= 0.95 * total:
        return TagScheme("prefixed", outside, is_lower_case=True)
    if suffixed > prefixed and suffixed + counts[outside] >= 0.95 * total:
        return TagScheme("suffixed", outside)
    if prefixed and prefixed + counts[outside] >= 0.7 * total:
        is_clear = outside == "O" or prefixed + counts[outside] >= 0.95 * total
        return TagScheme("prefixed", outside) if is_clear else None
    if counts["B"] and counts["I"] + plain and set(counts) <= {*"BIESLU", outside}:
        # Without O, these tags mark the parts of words, and not entities.
        return TagScheme("unnamed", outside) if plain else None
    if counts["O"] > total / 2:
        return TagScheme("prefixed" if prefixed or len(counts) == 1 else "bare")
    return None


def in_usual_scheme(labels: Sequence[str]) -> list[str]:
    """Rewrite a model's labels as O and B-PER, if they are entity tags in another scheme."""
    tags = [_LOWER_CASE_ENDING.sub(lambda letter: letter[0].upper(), x) for x in labels]
    if any(map(PREFIXED.fullmatch, labels)):
        tags = list(labels)  # The ending is then a part of the entity's type, as in B-drug_b.
    if "O" not in tags:
        tags = ["O" if tag.lower() in _OUTSIDE_IN_WORDS else tag for tag in tags]
    scheme = scheme_of(tag for tag in tags if not _FILLER.fullmatch(tag))
    if scheme is None or scheme.outside not in tags:
        return list(labels)
    return [scheme.normal(tag) or label for tag, label in zip(tags, labels, strict=True)]
