"""A tokenizer setting that follows `nlp.lang`."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.util import registry

from ..sources.requirements import require

LANGUAGE_TOKENIZER = "spacy-uq.LanguageTokenizer.v1"
# The packages that each language's own tokenizer needs, where spaCy does not install them.
TOKENIZER_PACKAGES = {
    "ja": ["sudachipy", "sudachidict_core"],
    "ko": ["natto-py"],
    "th": ["pythainlp"],
    "vi": ["pyvi"],
}


def _language_tokenizer(nlp: Language) -> Any:
    require(nlp, TOKENIZER_PACKAGES.get(nlp.lang or "", ()))
    block = {"tokenizer": nlp.default_config["nlp"]["tokenizer"]}
    return registry.resolve(block)["tokenizer"](nlp)


@registry.tokenizers(LANGUAGE_TOKENIZER)
def make_language_tokenizer() -> Callable[[Language], Any]:
    """Use whichever tokenizer is the default for the pipeline's language.

    spaCy's debug commands need a config to name its tokenizer. Naming `spacy.Tokenizer.v1` would
    leave Chinese or Japanese text unsplit when a user overrides `--nlp.lang`.
    """
    return _language_tokenizer
