"""What a model sees depends on the tokenizer and on some earlier components. This identifies them.

A calibration records these inputs beside the model's own weights, and is withdrawn if they change.
"""

import json
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from spacy.attrs import IDS
from spacy.language import Language
from spacy.pipeline import AttributeRuler, EntityRuler, Sentencizer, SpanRuler
from spacy.tokenizer import Tokenizer
from thinc.api import Model

from .fingerprint import WeightsChecksum, layers_to_checksum
from .host import Host, name_in
from .reads_and_writes import is_entity_model, is_users_own, module_of, read_by, written_by
from .rulers import pattern_hashes

TOKENIZER, RULER = "the tokenizer", "the patterns of"
_PATTERNS = attrgetter(
    "prefix_search", "suffix_search", "infix_finditer", "token_match", "url_match"
)
# Saved calibrations hold how other tokenizers cut this text, so it must never change.
_PROBE = (
    "Dr. O'Neil (ex-CEO, Acme & Co.) didn't pay $1,200.50/yr...  \"Why?\" a.b@example.com\n"
    "#42 :) l'Italie 我们今天在北京大学上课。東京で寿司を食べました。 서울에서 만나요 สวัสดีครับ"
)


def _checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=repr).encode())


def _pattern_of(function: Any) -> str | None:
    pattern = getattr(getattr(function, "__self__", None), "pattern", None)
    return pattern or getattr(function, "__qualname__", None)


def _tokenizer_checksum(tokenizer: Any) -> int:
    """Identify spaCy's tokenizer by its rules, and any other by its name and how it cuts a text."""
    parts: list[Any] = []
    if isinstance(tokenizer, Tokenizer):
        rules = {
            word: [{IDS.get(str(key).upper(), key): x for key, x in row.items()} for row in tokens]
            for word, tokens in (tokenizer.rules or {}).items()
        }
        parts += [list(map(_pattern_of, _PATTERNS(tokenizer))), rules]
    if type(tokenizer) is not Tokenizer:
        parts.append(type(tokenizer).__name__)
        try:
            parts.append([(token.text, token.norm_) for token in tokenizer(_PROBE)])
        except Exception as error:  # It may accept only text that is prepared for it.
            parts.append(type(error).__name__)
    return _checksum(parts)


def _norms(nlp: Language) -> Any:
    lookups = nlp.vocab.lookups
    return lookups.get_table("lexeme_norm") if "lexeme_norm" in lookups else ()


def _nothing_to_watch() -> None:
    """Stand in for the watcher of an input whose changes are noticed in another way."""


def _weights_checksum(checksum: WeightsChecksum, model: Model) -> int:
    return checksum.of(layers_to_checksum(model))


def _patterns_checksum(ruler: Any) -> int | None:
    """Checksum a ruler's patterns. A ruler with no patterns does nothing, so it gives None."""
    return sum(pattern_hashes(ruler)) if len(ruler) else None


def _identity(host: Host, name: str) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Return a function that checksums a component, and a quick one that watches it for change."""
    pipe: Any = host.nlp.get_pipe(name)
    if isinstance(pipe, EntityRuler | SpanRuler):
        return partial(_patterns_checksum, pipe), partial(pattern_hashes, pipe)
    if isinstance(pipe, AttributeRuler):
        # `Inputs` watches every attribute ruler.
        return lambda: _checksum(pipe.patterns), _nothing_to_watch
    if isinstance(pipe, Sentencizer):
        return lambda: _checksum(sorted(pipe.punct_chars)), lambda: frozenset(pipe.punct_chars)
    if module_of(pipe).startswith("spacy_uq."):
        return (lambda: pipe.fingerprint().weights,) * 2
    if isinstance(getattr(pipe, "model", None), Model):
        return (partial(_weights_checksum, WeightsChecksum(host), pipe.model),) * 2
    return partial(_checksum, host.nlp.get_pipe_config(name)), _nothing_to_watch


class Inputs:
    """Checksums the inputs of one source, and does so again only when the pipeline has changed."""

    def __init__(self, source: Any) -> None:
        self._source = source
        # The pipeline's state, functions that watch its parts, their results, and the inputs.
        self._known: tuple[Any, list[Callable[[], Any]], list[Any], dict[str, int]]
        self._known = None, [], [], {}

    def __reduce__(self) -> tuple:
        return Inputs, (self._source,)

    def earlier_components(self) -> tuple[Language, list[str]]:
        """Return the source's pipeline, and the names of the enabled components before it."""
        nlp = self._source.host.running
        own = name_in(nlp, self._source)
        earlier = nlp.component_names[: nlp.component_names.index(own)] if own else []
        return nlp, [name for name in earlier if name not in nlp.disabled]

    def _overwrite_ents(self) -> bool | None:
        return getattr(self._source, "overwrite_ents", False)

    def _upstream_components(
        self, host: Host, disabled: Collection[str]
    ) -> tuple[list[str], set[str]]:
        """Find the earlier components that write what the model reads, directly or indirectly.

        Return their names, and all the attributes that they and the model read.
        """
        source, nlp = self._source, host.nlp
        if (own := name_in(nlp, self._source)) is None:
            return [], set()
        earlier = nlp.component_names[: nlp.component_names.index(own)]
        scored = getattr(source, "component", None)  # `uq_confidence` scores another component.
        scored = scored if scored in earlier else own
        read = read_by(host, scored)
        if source.task == "ner" or (source.task == "tagger" and scored == own):
            read.add("SENT_START")
        overwrite = self._overwrite_ents()
        sets_ents = source.task == "ner" and source.span_group is None
        found = []
        for name in reversed([*earlier, own]):
            if name == scored and sets_ents and overwrite is False:
                read.add("ENTS")  # It keeps the entities that it is given, and predicts the rest.
            if name in (scored, own) or name in disabled:
                continue
            written = written_by(nlp, name)
            # By default a model's entities give way, so they change nothing. A rule's stand, and
            # the rule may itself depend on the entities of a model before it.
            is_rule = "ENTS" in written and not is_entity_model(nlp, name)
            if sets_ents and overwrite is None and is_rule:
                read.add("ENTS")
            if written & read:
                found.append(name)
                read |= read_by(host, name)
        return found[::-1], read

    def _each_input(
        self, nlp: Language, disabled: Collection[str]
    ) -> Iterator[tuple[str, int | None, Callable[[], Any]]]:
        """Yield each input's description, its checksum, and a function that watches it."""
        host, uses = Host.of(nlp), Counter[str]()
        yield TOKENIZER, _tokenizer_checksum(nlp.tokenizer), _nothing_to_watch
        names, read = self._upstream_components(host, disabled)
        # An entity model that runs before a ruler is an input whether `overwrite_ents` is None or
        # False. The two settings give different answers, so the setting is an input too.
        gives_way = self._overwrite_ents() is None and any(is_entity_model(nlp, x) for x in names)
        yield "the setting overwrite_ents", 1 if gives_way else None, _nothing_to_watch
        if "NORM" in read:
            norms = _checksum(sorted(_norms(nlp).items())) if _norms(nlp) else None
            yield "the table of norms", norms, lambda: len(_norms(nlp))
        for name, pipe in nlp.components:
            if pipe is self._source:
                break
            if isinstance(pipe, AttributeRuler):  # A new rule may set what the model reads.
                yield name, None, lambda pipe=pipe: len(pipe.attrs)  # type: ignore[misc]
            if name == getattr(self._source, "component", None) and is_users_own(pipe):
                # Its weights cannot be read, but a setting may name its model or prompt.
                yield (
                    "the scored component's config",
                    _checksum(nlp.get_pipe_config(name)),
                    _nothing_to_watch,
                )
            if name in names:
                factory = nlp.get_pipe_meta(name).factory  # Renaming a component is harmless.
                uses[factory] += 1
                kind = RULER if isinstance(pipe, EntityRuler | SpanRuler) else "the component"
                number = f" number {uses[factory]}" if uses[factory] > 1 else ""
                identify, watch = _identity(host, name)
                yield f"{kind} {factory}{number}", identify(), watch

    def when_disabling(self, disabled: Collection[str]) -> dict[str, int]:
        """Checksum the inputs as they would be if exactly these components were disabled."""
        found = self._each_input(self._source.host.running, disabled)
        return {name: checksum for name, checksum, _ in found if checksum is not None}

    def now(self) -> dict[str, int]:
        """Return a checksum for each input, by its description. This is called for every batch."""
        nlp = self._source.host.running
        state: list[Any] = [tokenizer := nlp.tokenizer, nlp.pipeline, self._overwrite_ents()]
        if isinstance(tokenizer, Tokenizer):
            # The rules are changed in place, so only a copy shows that one was overwritten.
            rules = tokenizer.rules or {}
            state += _PATTERNS(tokenizer), rules, list(rules.values())
        known_state, watchers, seen, inputs = self._known
        if state == known_state and [watch() for watch in watchers] == seen:
            return inputs
        found = list(self._each_input(nlp, nlp.disabled))
        inputs = {name: checksum for name, checksum, _ in found if checksum is not None}
        watchers = [watch for _, _, watch in found if watch is not _nothing_to_watch]
        self._known = state, watchers, [watch() for watch in watchers], inputs
        return inputs
