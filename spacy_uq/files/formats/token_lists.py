"""A list of tokens and a list of their tags in each record, as Hugging Face datasets have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from spacy.util import get_words_and_spaces

from ...core.tag_schemes import TagScheme, scheme_of
from ..read.annotation import are_spans, as_text, parsed, read_labels
from ..read.class_names import UNLABELLED, is_number, name_of
from ..read.column_roles import intent_among
from ..read.columns import LABEL_NAMES, SUGGESTION, TEXT_NAMES, Columns, is_blank, plain_name
from ..read.protocol import Format, ReadContext, Sureness
from ..read.records import Records
from ..read.tags import Sentence, to_row, wrong_tag
from ..read.token_columns import ENTITY_TAG_NAMES, TAG_NAMES, TOKEN_LIST_NAMES
from ..rows import DataError, Record, Row, quoted
from ..spacing import as_written

_SAMPLED = 200


def _list(value: Any) -> list[str] | None:
    value = parsed(value)
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ["" if item is None else str(item) for item in value]
    return None


def _words(value: Any) -> list[str]:
    if (words := _list(value)) is not None:
        return words
    return value.split() if isinstance(value, str) else []


def _tags(value: Any) -> list[str]:
    if isinstance(value, str) and _list(value) is None:
        has_commas = "," in value.strip(",") and " , " not in value
        return [tag.strip() for tag in value.split(",")] if has_commas else value.split()
    return _list(value) or ([] if value is None or isinstance(value, list | dict) else [str(value)])


@dataclass(frozen=True)
class _ListLayout:
    tokens: str
    tags: str | None
    text: str | None  # The column with the text as it was written, if there is one.
    names: Sequence[str] = ()
    scheme: TagScheme | None = None

    def __str__(self) -> str:
        tokens = f"tokens from {quoted(self.tokens)}"
        if not self.tags:
            return tokens
        kind = "entity tags" if self.scheme else "tags"
        return f"{tokens}, {kind} from {quoted(self.tags)}"


def _layouts(records: Records, context: ReadContext) -> Iterator[_ListLayout]:
    """Yield a layout for each pair of columns whose lists are as long as each other."""
    sample = records.start(_SAMPLED)
    columns = list(dict.fromkeys(name for fields in sample for name in fields))
    given = [x for x in columns if plain_name(x) in map(plain_name, context.label_columns)]
    texts = [
        x
        for x in columns
        if plain_name(x) in (*TEXT_NAMES, "sentences", *map(plain_name, context.text_columns))
    ]
    tokens = [x for x in columns if TOKEN_LIST_NAMES.fullmatch(plain_name(x))]
    text = next(
        (
            x
            for x in texts
            if all(isinstance(f.get(x), str) and _list(f[x]) is None for f in sample[:5])
        ),
        None,
    )
    unnamed = columns[:1] if not tokens and not texts else []
    for tokens_name in (*tokens, *texts, *unnamed):
        lengths = [len(_words(fields.get(tokens_name))) for fields in sample]
        for name in given if context.label_columns else columns:
            if name in (*tokens, *texts, *unnamed, SUGGESTION) or max(lengths) < 2:
                continue
            tags = [_tags(fields.get(name)) for fields in sample]
            pairs = [
                (len(some), n) for some, n in zip(tags, lengths, strict=True) if some and n > 1
            ]
            if sum(a == b for a, b in pairs) > len(pairs) / 2:
                names = context.label_names or records.class_names.get(name, ())
                flat = names or [tag for some in tags for tag in some]
                scheme = scheme_of(flat) or (TagScheme("bare") if "O" in names else None)
                if not unnamed or (scheme and scheme.style == "prefixed"):
                    yield _ListLayout(tokens_name, name, text, names, scheme)
    for name in tokens if not context.annotated and text is None else ():
        if _list(records.first.get(name)):
            yield _ListLayout(name, None, None)


def _layout(records: Records, context: ReadContext) -> _ListLayout | None:
    def rank(layout: _ListLayout) -> tuple[bool, ...]:
        name = plain_name(layout.tags or "")
        is_chunks = "chunk" in name
        return (
            not is_chunks,
            bool(ENTITY_TAG_NAMES.fullmatch(name)),
            bool(layout.scheme),
            bool(TAG_NAMES.fullmatch(name)),
        )

    return max(_layouts(records, context), key=rank, default=None) if records.sample else None


def sureness(records: Records, context: ReadContext) -> Sureness:
    if (layout := _layout(records, context)) is None:
        return Sureness.NO
    if layout.text is None:
        return Sureness.LIKELY
    sample = records.start(_SAMPLED)
    if not context.annotated or any(are_spans(value) for x in sample for value in x.values()):
        return Sureness.NO  # The text or its spans can be read directly.
    if layout.scheme:
        return Sureness.LIKELY
    # Tags that mark no entities lose to a label for the whole text, since a label can have as many
    # words as its text by chance.
    name = plain_name(layout.tags or "")
    has_label = any(plain_name(x) in LABEL_NAMES for x in records.first if x != layout.tags)
    lengths = {len(_tags(fields.get(layout.tags or ""))) for fields in sample}
    is_listed = layout.tokens != layout.text or (len(lengths) > 2 and max(lengths) > 4)
    is_named = context.label_columns or ENTITY_TAG_NAMES.fullmatch(name)
    return Sureness.LIKELY.when(
        is_listed and (is_named or TAG_NAMES.fullmatch(name) and not has_label)
    )


def _named(tags: list[str], layout: _ListLayout, place: str) -> list[str]:
    if layout.names:
        return [name_of(tag, layout.names, place) for tag in tags]
    are_numbers = tags and all(map(is_number, tags)) and not layout.scheme
    # A tagger can use numbers as its tags.
    if are_numbers and "pos" not in (layout.tags or "").lower():
        raise DataError(
            f"{place}: the tags in {quoted(layout.tags)} are numbers, and the file does not name "
            "them. Give their names in order, as in --label-names O,B-PER,I-PER."
        )
    return ["" if tag in UNLABELLED else tag for tag in tags]


def _spaced_as(text: str, sentence: Sentence) -> Sentence | None:
    """Give the tokens the spacing of the text. Returns None if they are not its tokens."""
    try:
        words, spaces = get_words_and_spaces(sentence.words, text)
    except ValueError:
        return None
    spaced, own = Sentence(sentence.place), zip(sentence.labels, sentence.tags, strict=True)
    following = [*sentence.labels, "O"]
    count, outside = 0, "O" if any(sentence.labels) else ""
    for word, space in zip(words, spaces, strict=True):
        if word.isspace():  # A space is inside an entity only if the entity goes on after it.
            label = following[count]
            goes_on = (
                count
                and label[:1] in ("I", "M", "E", "L")
                and following[count - 1][2:] == label[2:]
            )
            spaced.add(word, f"I-{label[2:]}" if goes_on else outside, "", space)
        else:
            spaced.add(word, *next(own), space)
            count += 1
    return spaced


def _row(record: Record, layout: _ListLayout, context: ReadContext) -> Row:
    place, other = record.place, dict(record.fields)
    text = other.pop(layout.text, None) if layout.text else None
    words = _words(other.pop(layout.tokens, text))
    tags = _tags(other.pop(layout.tags, None)) if layout.tags and context.annotated else []
    if tags and len(tags) != len(words):
        raise DataError(
            f"{place}: {len(words)} tokens but {len(tags)} tags, in {quoted(layout.tokens)} and "
            f"{quoted(layout.tags)}: {quoted(words)}."
        )
    sentence, scheme = Sentence(place), layout.scheme
    for word, tag in zip(words, _named(tags, layout, place) or [""] * len(words), strict=True):
        label = scheme.normal(tag) if scheme and (tag or tags and not scheme.outside) else ""
        if scheme and label is None:
            raise wrong_tag(scheme, place, tag, word)
        if word := as_text(word, "a token", place).strip():
            sentence.add(word, label or "", "" if scheme else tag)
    if not sentence.words:
        return Row(place, "", other=other)
    if isinstance(text, str) and (spaced := _spaced_as(as_text(text, "the text", place), sentence)):
        row = to_row([spaced])
    else:
        row = as_written(to_row([sentence]))
    row.other = other
    return row


def read(records: Records, context: ReadContext) -> Iterator[Row]:
    if (layout := _layout(records, context)) is None:
        advice = (
            f"The column {quoted(context.label_columns[0])} does not have a tag for each token."
            if context.label_columns
            else "Name their columns with --text-column and --label-column."
        )
        raise DataError(
            f"{records.name}: expected a list of tokens and as many tags in each row. {advice}"
        )
    taken = [layout.tokens, layout.tags or ""]
    intents = intent_among(Columns(records.sample), taken, "label") if context.annotated else []
    context.say(
        records.name,
        f"{records.kind}; {layout}" + "".join(f", labels from {quoted(x)}" for x in intents),
    )
    for record in records:
        row = _row(record, layout, context)
        for name in intents:
            if not is_blank(value := row.other.pop(name, None)):
                read_labels(row, value)
        yield row


FORMAT = Format(("token-lists",), Records, sureness, read)
