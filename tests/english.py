"""Two English tokenizers: spaCy's own, and a quick one for tests that do not depend on it.

Loading the 1,300 special cases takes 0.1 seconds, which is nearly all the time that making a
pipeline takes. The quick tokenizer keeps only the cases that occur in the sample messages.
"""

import functools
from pathlib import Path
from unittest import mock

from spacy.lang.en import English
from spacy.lang.en.tokenizer_exceptions import TOKENIZER_EXCEPTIONS

_MESSAGES = (Path(__file__).parent.parent / "assets/support.jsonl").read_text("utf-8")
_FEW_EXCEPTIONS = {
    text: tokens
    for text, tokens in TOKENIZER_EXCEPTIONS.items()
    if text in _MESSAGES or text.isspace()
}


def use_tokenizer(*, real):
    """Choose the tokenizer of every English pipeline that is made from now on."""
    English.Defaults.tokenizer_exceptions = TOKENIZER_EXCEPTIONS if real else _FEW_EXCEPTIONS


def without_special_cases():
    """A block in which tokenizers are quick to make, for pipelines that will not use their own."""
    return mock.patch.object(English.Defaults, "tokenizer_exceptions", {})


def cached_per_tokenizer(function):
    """Like `functools.cache`, but a pipeline is shared only among tests with the same tokenizer."""
    cached = functools.cache(lambda _is_real, *arguments: function(*arguments))

    @functools.wraps(function)
    def look_up(*arguments):
        return cached(English.Defaults.tokenizer_exceptions is TOKENIZER_EXCEPTIONS, *arguments)

    return look_up
