"""Work that spaCy repeats for every pipeline, which the suite does once. No result changes."""

import functools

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


def take_shortcuts():
    # A registry searches every entry point at each look-up, and srsly lists one at each message.
    catalogue.Registry.get_all = lambda self: dict(_listed(self, len(catalogue.REGISTRY)))
    catalogue.Registry._get_entry_points = functools.cache(catalogue.Registry._get_entry_points)
    # This reads the metadata of every installed package, twice for each cascade that is made.
    spacy.util.packages_distributions = functools.cache(spacy.util.packages_distributions)
    # The search for deprecated names takes almost half of the time that making a tokenizer takes.
    spacy.tokenizer.intify_attrs = spacy.vocab.intify_attrs = _intify_attrs
