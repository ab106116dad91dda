"""Parsers for the native formats of token-level corpora."""

import gzip
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spacy.tokens import Doc
from spacy.vocab import Vocab


class CorpusError(ValueError):
    """A corpus file is missing or malformed."""


@dataclass
class Sentence:
    words: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    spaces: list[bool] = field(default_factory=list)

    def add(self, word: str, label: str, space: bool = True) -> None:
        self.words.append(word)
        self.labels.append(label)
        self.spaces.append(space)


Article = list[Sentence]


def read_bytes(path: Path) -> bytes:
    """The content of `path`, or of `path.gz` where only that exists."""
    for candidate in (path, path.with_name(path.name + ".gz")):
        if candidate.is_file():
            content = candidate.read_bytes()
            try:
                return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
            except (EOFError, OSError) as error:
                raise CorpusError(f"{candidate}: damaged gzip file ({error})") from None
    raise CorpusError(f"{path}: no such file, plain or gzipped")


def read_text(path: Path) -> str:
    content = read_bytes(path)
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return re.sub(r"\r\n?", "\n", content.decode(encoding))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CorpusError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return enumerate(read_text(path).split("\n"), start=1)


def _without_empties(articles: list[Article]) -> list[Article]:
    kept = ([sentence for sentence in article if sentence.words] for article in articles)
    return [article for article in kept if article]


def read_conll(path: Path) -> list[Article]:
    """A token a line, its IOB1 or IOB2 tag last; `-DOCSTART-` separates articles."""
    articles = [[Sentence()]]
    for number, line in numbered_lines(path):
        columns = re.findall(r"[^ \t]+", line)
        if not columns:
            articles[-1].append(Sentence())
        elif columns[0] == "-DOCSTART-":
            articles.append([Sentence()])
        elif len(columns) < 2 or not re.fullmatch(r"O|[BI]-.+", columns[-1]):
            raise CorpusError(f"{path}, line {number}: expected a token and an IOB tag: {line!r}")
        else:
            articles[-1][-1].add(columns[0], columns[-1])
    return _without_empties(articles)


def read_conllu(path: Path) -> list[Article]:
    """CoNLL-U words with their XPOS tags; `# newdoc` separates articles."""
    articles = [[Sentence()]]
    joined_until, space_after_joined = 0, True
    for number, line in numbered_lines(path):
        columns = line.split("\t")
        if line.startswith("# newdoc"):
            articles.append([Sentence()])
        elif not line.strip():
            articles[-1].append(Sentence())
            joined_until = 0
        elif line.startswith("#"):
            continue
        elif len(columns) != 10 or not re.fullmatch(r"\d+([-.]\d+)?", columns[0]):
            raise CorpusError(f"{path}, line {number}: expected 10 tab-separated CoNLL-U columns")
        elif "-" in columns[0]:
            # A multiword token such as "don't": its parts follow, with no space between them.
            joined_until = int(columns[0].split("-")[1])
            space_after_joined = "SpaceAfter=No" not in columns[9]
        elif "." not in columns[0]:
            position, space = int(columns[0]), "SpaceAfter=No" not in columns[9]
            if position <= joined_until:
                space = position == joined_until and space_after_joined
            articles[-1][-1].add(columns[1], columns[4], space)
    return _without_empties(articles)


def read_ontonotes(path: Path) -> list[Article]:
    """A CoNLL-2012 `*_conll` file: the word in column 4, bracketed entities in column 11."""
    articles = [[Sentence()]]
    inside = None
    for number, line in numbered_lines(path):
        columns = line.split()
        if line.startswith("#begin document"):
            articles.append([Sentence()])
        elif not columns or line.startswith("#"):
            articles[-1].append(Sentence())
            inside = None
        elif len(columns) < 12:
            raise CorpusError(f"{path}, line {number}: expected 12 or more CoNLL-2012 columns")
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
    for number, line in numbered_lines(path):
        for match in re.finditer(r"\(([^\s()]+) ([^\s()]+)\)|[()]", line):
            if depth == 0 and match[0] != ")":
                article.append(Sentence())
            if match[1] is None:
                depth += 1 if match[0] == "(" else -1
                if depth < 0:
                    raise CorpusError(f"{path}, line {number}: a bracket closes that never opened")
            elif match[1] != "-NONE-":
                article[-1].add(match[2], match[1])
    if depth:
        raise CorpusError(f"{path}, line {number}: the file ends inside a tree")
    return _without_empties([article])


def _iob2(tags: list[str]) -> Iterator[str]:
    previous = "O"
    for tag in tags:
        yield "B" + tag[1:] if tag[0] == "I" and previous[1:] != tag[1:] else tag
        previous = tag


def to_docs(vocab: Vocab, articles: Iterable[Article], *, entities: bool) -> list[Doc]:
    """A Doc an article, with its sentence starts, and its labels as entities or as tags."""
    docs = []
    for article in articles:
        docs.append(
            Doc(
                vocab,
                words=[word for s in article for word in s.words],
                spaces=[space for s in article for space in (*s.spaces[:-1], True)],
                sent_starts=[i == 0 for s in article for i in range(len(s.words))],
                ents=[tag for s in article for tag in _iob2(s.labels)] if entities else None,
                tags=None if entities else [tag for s in article for tag in s.labels],
            )
        )
    return docs
