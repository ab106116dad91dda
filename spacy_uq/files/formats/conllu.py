"""CoNLL-U: words with their tags, and entities if the last column marks them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import conllu
from conllu.exceptions import ParseException

from ...core.tag_schemes import TagScheme
from ..limits import MAX_ROW, row_too_long
from ..read.protocol import Format, ReadContext, Sureness
from ..read.tags import Sentence, rows_of, wrong_tag
from ..read.text import Text
from ..rows import DataError, Row, quoted

_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_UNPARSED = dict.fromkeys(("feats", "head", "deps"), lambda cells, at: None)
_OWN_COLUMNS = re.compile(r"^# global\.columns = (.+)", re.MULTILINE)
# NER=B-PER in MISC, under any key or none.
_ENTITY = re.compile(r"[\t|](?:(\w+)=)?[BU]-[A-Z][^\t|\n]*(?=[^\t\n]*$)", re.MULTILINE)
_USUAL_KEY = re.compile(r"[\t|](NER?|ner?|name|Tag)=O(?=\||$)", re.MULTILINE)


def sureness(text: Text, context: ReadContext) -> Sureness:
    cells = next((x for x in text.first_filled(5000) if x[0] not in "#`"), "").split("\t")
    is_first_word = cells[0] == "1" or cells[0].startswith("1-")
    if is_first_word and _OWN_COLUMNS.search(text.head[:1000]):
        return Sureness.CERTAIN
    is_whole = len(cells) >= 10 and "\t_" in text.head and re.match(r"\d|_", cells[6])
    return Sureness.CERTAIN.when(is_first_word and is_whole)


@dataclass(frozen=True)
class _WordColumns:
    fields: list[str]
    tag: str
    # The key of the entity tags in MISC. It is empty if they stand alone in the last column.
    entity_key: str | None

    @classmethod
    def of(cls, text: Text, context: ReadContext) -> "_WordColumns":
        own = _OWN_COLUMNS.search(text.head[:1000])
        fields = own[1].lower().split() if own else list(_FIELDS)
        rows = [line.split("\t") for line in text.head.split("\n") if line[:1].isdecimal()]
        if not own and rows and len(rows[0]) == 11 and rows[0][10].strip():
            fields.append("ner")
        wanted = {name.lower() for name in context.label_columns} & {"upos", "xpos"}
        at = fields.index("xpos") if "xpos" in fields else len(fields)
        has_xpos = any(row[at : at + 1] not in (["_"], []) for row in rows)
        found = None if wanted else _ENTITY.search(text.head) or _USUAL_KEY.search(text.head)
        tag = "xpos" if has_xpos and "upos" not in wanted else "upos"
        return cls(fields, tag, found and (found[1] or ""))

    def label(self, word: Any, place: str) -> str:
        if self.entity_key is None:
            return ""
        cell = word.get(self.fields[-1])
        if self.entity_key:
            tag = (word.get("misc") or {}).get(self.entity_key)
        else:
            tag = (
                next((k for k, v in cell.items() if v == ""), None)
                if isinstance(cell, dict)
                else cell
            )
        if tag in (None, "_", "*"):
            return "O"
        if (label := TagScheme("prefixed").normal(tag)) is None:
            raise wrong_tag(TagScheme("prefixed"), place, tag, word["form"])
        return label


def _parsed(
    name: str, lines: list[tuple[int, str]], fields: list[str]
) -> Iterator[tuple[str, Any]]:
    for number, line in lines:
        place = f"{name}, line {number}"
        try:
            (word,) = conllu.parse_token_and_metadata(line, fields, _UNPARSED)
        except (ParseException, ValueError):
            word = None
        if not word or not word.get("id") or line.rstrip().count("\t") != len(fields) - 1:
            raise DataError(
                f"{place}: expected {len(fields)} tab-separated CoNLL-U columns: {quoted(line)}."
            )
        yield place, word


def _has_space_after(word: Any) -> bool:
    return (word.get("misc") or {}).get("SpaceAfter") != "No"


def _sentence(words: list[tuple[str, Any]], columns: _WordColumns) -> Sentence:
    sentence, joined_until = Sentence(words[0][0]), 0
    by_id = {word["id"]: word for _, word in words}

    def tag_of(word: Any) -> str:
        return "" if word.get(columns.tag) in (None, "_") else word[columns.tag]

    for place, word in words:
        if isinstance(word["id"], int):
            parts = [word] if word["id"] > joined_until else []
        elif word["id"][1] == "-":
            first, _, joined_until = word["id"]
            parts = [
                by_id[i]
                for i in range(first, first + len(words))
                if i <= joined_until and i in by_id
            ]
        else:
            continue  # This is an empty node, which is not in the text.
        if not (form := word.get("form")):
            raise DataError(f"{place}: the word is missing.")
        labels, space = [columns.label(part, place) for part in parts], _has_space_after(word)
        # The parts spell the word, as "do" and "n't" do.
        if "".join(part["form"] for part in parts) == form:
            for part, label in zip(parts, labels, strict=True):
                sentence.add(part["form"], label, tag_of(part), space and part is parts[-1])
        elif parts:  # The parts are not in the text, as "à" and "le" are not in "au".
            label = next((label for label in labels if label != "O"), labels[0])
            if label == "O":
                label = columns.label(word, place)
            sentence.add(form, label, "_".join(filter(None, map(tag_of, parts))), space)
    return sentence


def _sentences(text: Text, columns: _WordColumns) -> Iterator[Sentence | None]:
    """Yield the sentences, with a None between two articles."""
    for is_filled, group in groupby(text.lines(), lambda line: bool(line[1].strip())):
        lines: list[tuple[int, str]] = []
        size = 0
        for number, line in group if is_filled else ():
            if (size := size + len(line)) > MAX_ROW:
                raise row_too_long(f"{text.name}, line {number}")
            if line.startswith("# newdoc") and not lines:
                yield None
            elif not line.startswith(("#", "```")):
                lines.append((number, line))
        if lines:
            sentence = _sentence(list(_parsed(text.name, lines, columns.fields)), columns)
            yield from [sentence] if sentence.words else ()


def read(text: Text, context: ReadContext) -> Iterator[Row]:
    columns = _WordColumns.of(text, context)
    entities = "" if columns.entity_key is None else " and entities"
    context.say(text.name, f"CoNLL-U, with {columns.tag.upper()} tags{entities}")
    return rows_of(_sentences(text, columns))


FORMAT = Format(("conllu",), Text, sureness, read)
