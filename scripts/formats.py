"""Opening a corpus's files, and the two licensed formats that the package does not read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spacy_uq.files.read.streams import ByteStream
from spacy_uq.files.read.tags import Sentence
from spacy_uq.files.read.text import Text
from spacy_uq.files.rows import DataError

Article = list[Sentence]


def plain_or_gzipped(path: Path) -> Path:
    for candidate in (path, path.with_name(path.name + ".gz")):
        if candidate.is_file():
            return candidate
    raise DataError(f"{path}: no such file, plain or gzipped")


@contextmanager
def open_text(path: Path) -> Iterator[Text]:
    path = plain_or_gzipped(path)
    with path.open("rb") as stream:
        yield Text(ByteStream(str(path), stream))


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return "".join(text.chunks())


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    with open_text(path) as text:
        for number, line in text.lines():
            yield f"{path}, line {number}", line


def _without_empties(articles: list[Article]) -> list[Article]:
    kept = ([sentence for sentence in article if sentence.words] for article in articles)
    return [article for article in kept if article]


def read_ontonotes(path: Path) -> list[Article]:
    """A CoNLL-2012 `*_conll` file: the word in column 4, bracketed entities in column 11."""
    articles = [[Sentence(str(path))]]
    inside = None
    for place, line in _lines(path):
        columns = line.split()
        if line.startswith("#begin document"):
            articles.append([Sentence(place)])
        elif not columns or line.startswith("#"):
            articles[-1].append(Sentence(place))
            inside = None
        elif len(columns) < 12:
            raise DataError(f"{place}: expected 12 or more CoNLL-2012 columns")
        else:
            bracket = columns[10]
            if bracket.startswith("("):
                inside = bracket.strip("()*")
                tag = f"B-{inside}"
            else:
                tag = f"I-{inside}" if inside else "O"
            articles[-1][-1].add(columns[3], tag)
            if bracket.endswith(")"):
                inside = None
    return _without_empties(articles)


def read_treebank(path: Path) -> list[Article]:
    """The tagged leaves of a Penn Treebank `.mrg` file, without its empty elements."""
    article: Article = []
    depth = 0
    for place, line in _lines(path):
        for match in re.finditer(r"\(([^\s()]+) ([^\s()]+)\)|[()]", line):
            if depth == 0 and match[0] != ")":
                article.append(Sentence(place))
            if match[1] is None:
                depth += 1 if match[0] == "(" else -1
                if depth < 0:
                    raise DataError(f"{place}: a bracket closes that never opened")
            elif match[1] != "-NONE-":
                article[-1].add(match[2], tag=match[1])
    if depth:
        raise DataError(f"{place}: the file ends inside a tree")
    return _without_empties([article])
