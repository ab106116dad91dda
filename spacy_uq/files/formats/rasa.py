"""Rasa's examples in YAML or Markdown, where an entity is written `[Paris](city)`."""

import json
import re
from collections.abc import Iterator

import yaml

from ..read.offsets import refuse_overlap
from ..read.protocol import Format, Input, ReadContext, Sureness
from ..read.text import Text
from ..rows import DataError, Entity, Row, quoted
from . import json_values

_YAML = re.compile(r"^nlu:\s*(#.*)?$", re.MULTILINE)
_MARKDOWN = re.compile(r"^## *intent *:", re.MULTILINE)
# A project keeps these beside its examples.
_OTHER_YAML = re.compile(r"^(stories|rules|responses):\s*$", re.MULTILINE)
_OTHER_MARKDOWN = re.compile(r"^##.*\n\* *\w+.*\n[ \t]+- *(utter|action)_", re.MULTILINE)
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^:()]+)(?::[^()]*)?\)|(\{[^{}]+\}|\[\{[^\[\]]+\}\]))")
_Example = tuple[int, str, str]  # An example's line, intent and markup.


def sureness(text: Text, context: ReadContext) -> Sureness:
    start = text.head[:50_000]
    is_yaml = re.match(r"(#.*\n|---|```.*|\s)*(version|nlu|stories|rules|responses):", start)
    if is_yaml and (_YAML.search(text.head) or _OTHER_YAML.search(start)):
        return Sureness.CERTAIN
    is_markdown = start.lstrip().startswith(("#", "<!--"))
    return Sureness.CERTAIN.when(
        is_markdown and (_MARKDOWN.search(start) or _OTHER_MARKDOWN.search(start))
    )


def _entry(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _listed(name: str, intent: str, examples: yaml.Node) -> Iterator[_Example]:
    """Yield the examples of a block of lines that begin with dashes, or of a list with metadata."""
    if isinstance(examples, yaml.ScalarNode):
        for number, line in enumerate(examples.value.split("\n"), examples.start_mark.line + 2):
            if line.strip().startswith("-"):
                yield number, intent, line.strip()[1:]
            elif line.strip() and not line.strip().startswith("#"):
                raise DataError(f"{name}, line {number}: an example needs a dash: {quoted(line)}.")
        return
    for item in examples.value if isinstance(examples, yaml.SequenceNode) else [examples]:
        if not isinstance(text := _entry(item, "text") or item, yaml.ScalarNode):
            raise DataError(f"{name}, line {item.start_mark.line + 1}: the example has no text.")
        yield text.start_mark.line + 1, intent, text.value


def _from_yaml(text: Text) -> Iterator[_Example]:
    content = re.sub(r"^```.*", "", text.whole(), flags=re.MULTILINE)
    try:  # Parse to nodes, so that an intent called `no` or `007` stays a string.
        documents = list(yaml.compose_all(content, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f"{text.name}, line {mark.line + 1}" if mark else text.name
        raise DataError(
            f"{place}: not valid YAML ({quoted(cause or type(error).__name__, 200)})."
        ) from None
    for document in documents:
        blocks = _entry(document, "nlu")
        for block in blocks.value if isinstance(blocks, yaml.SequenceNode) else ():
            intent, examples = _entry(block, "intent"), _entry(block, "examples")
            # Synonyms and lookups have no intent.
            if isinstance(intent, yaml.ScalarNode) and examples:
                yield from _listed(text.name, intent.value, examples)


def _from_markdown(text: Text) -> Iterator[_Example]:
    content = re.sub(
        r"<!--.*?(-->|\Z)", lambda x: "\n" * x[0].count("\n"), text.whole(), flags=re.DOTALL
    )
    intent = None
    for number, line in enumerate(map(str.strip, content.split("\n")), start=1):
        if line.startswith("##"):
            intent = line.partition(":")[2].strip() if _MARKDOWN.match(line) else None
        elif intent and line.startswith(("-", "*", "+")):
            yield number, intent, line[1:]


def _labels(match: re.Match, place: str) -> set[str]:
    if match[2]:
        return {match[2]}
    try:
        found = json.loads(match[3])
        return {str(each["entity"]) for each in (found if isinstance(found, list) else [found])}
    except (ValueError, KeyError, TypeError):
        raise DataError(
            f'{place}: expected {{"entity": "name"}} after the brackets: {quoted(match[0])}.'
        ) from None


def _row(place: str, intent: str, markup: str) -> Row:
    text, entities, at = "", [], 0
    for match in _ENTITY.finditer(markup):
        text += markup[at : match.start()] + match[1]
        start, end = len(text) - len(match[1].lstrip()), len(text.rstrip())
        entities += [Entity(start, end, x) for x in sorted(_labels(match, place)) if start < end]
        at = match.end()
    row = Row(place, text + markup[at:], [intent] if intent.strip() else None, entities=entities)
    refuse_overlap(row)
    return row


def read(text: Text, context: ReadContext) -> Iterator[Row | Input]:
    if json_values.is_json(text.head):
        yield from json_values.read(text, context)
        return
    is_markdown = _MARKDOWN.search(text.head) or _OTHER_MARKDOWN.search(text.head[:50_000])
    context.say(text.name, "Rasa's examples, each with its intent and entities")
    for number, intent, markup in (_from_markdown if is_markdown else _from_yaml)(text):
        row = _row(f"{text.name}, line {number}", intent, markup.strip())
        yield row if context.annotated else Row(row.place, row.text, other={"intent": intent})


FORMAT = Format(("rasa",), Text, sureness, read)
