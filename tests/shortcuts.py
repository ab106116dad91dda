"""Work that spaCy repeats for every pipeline, which the suite does once. No result changes."""

import functools
import re
from types import SimpleNamespace

import catalogue
import spacy.tokenizer
import spacy.util
import spacy.vocab
from spacy.attrs import intify_attrs

_list_all = catalogue.Registry.get_all
_listed = functools.cache(lambda registry, _n_registered: _list_all(registry))


def _intify_attrs(attrs, strings_map=None, _do_deprecated=False):
    """Look for the deprecated names of attributes only if an attribute is given by name."""
    return intify_attrs(attrs, strings_map, _do_deprecated and str in map(type, attrs))


@functools.cache
def _found(pattern, method, text):
    found = getattr(re.compile(pattern), method)(text)
    return list(found) if method == "finditer" else found


class _RememberingPattern:
    """A tokenizer's regex, which is very long and meets the same words in every test."""

    def __init__(self, pattern):
        self.pattern = pattern

    def search(self, text):
        return _found(self.pattern, "search", text)

    def match(self, text):
        return _found(self.pattern, "match", text)

    def finditer(self, text):
        return iter(_found(self.pattern, "finditer", text))

    def __reduce__(self):
        return re.compile, (self.pattern,)


_remembering = functools.cache(_RememberingPattern)


def _with_remembering_pattern(compile_regex):
    return lambda entries: _remembering(compile_regex(entries).pattern)


def take_shortcuts():
    # The first three make a new tokenizer's regexes, and the last a saved tokenizer's.
    for name in ("compile_prefix_regex", "compile_suffix_regex", "compile_infix_regex"):
        setattr(spacy.util, name, _with_remembering_pattern(getattr(spacy.util, name)))
    spacy.tokenizer.re = SimpleNamespace(compile=_remembering)
    # A registry searches every entry point at each look-up, and srsly lists one at each message.
    catalogue.Registry.get_all = lambda self: dict(_listed(self, len(catalogue.REGISTRY)))
    catalogue.Registry._get_entry_points = functools.cache(catalogue.Registry._get_entry_points)
    # This reads the metadata of every installed package, twice for each cascade that is made.
    spacy.util.packages_distributions = functools.cache(spacy.util.packages_distributions)
    # The search for deprecated names takes almost half of the time that making a tokenizer takes.
    spacy.tokenizer.intify_attrs = spacy.vocab.intify_attrs = _intify_attrs
