"""Tells which names the manual documents."""

import functools
import re

from ..support import ROOT

_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
_NOT_FOR_USERS = {"architecture.md"}


def words_in_code(text):
    """Collect the words inside backticks. A flag counts as itself, and as its keyword."""
    words = set(re.findall(r"[\w-]+", " ".join(_CODE.findall(text))))
    return words | {word[2:].replace("-", "_") for word in words if word.startswith("--")}


@functools.cache
def manual_words():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    texts = (page.read_text("utf-8") for page in pages if page.name not in _NOT_FOR_USERS)
    return set().union(*map(words_in_code, texts))


def name_in(line):
    """Pick the word that the manual must show, from a line of surface.txt."""
    if line.startswith("factory "):  # Its default may be any JSON.
        line = line.partition("=")[0]
    owner, _, argument = line.partition("(")
    if owner.startswith("spacy-uq "):  # The manual refers to --help for each command's flags.
        return owner.split()[1]
    # An argument is documented with its function if it is passed by position, or is a flag.
    if argument and not re.search(r"\) at \d+$", line) and ".commands." not in owner:
        return re.split(r"[=)]", argument)[0]
    return re.split(r"[ ./]", re.sub(r"\.v\d+$", "", owner))[-1]


def documented(lines, words=None):
    """Keep the lines whose name the manual shows as code."""
    words = manual_words() if words is None else words
    return {line for line in lines if name_in(line) in words}
