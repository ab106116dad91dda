"""Finding a dataset's language, and a tokenizer that suits its text."""

from functools import cache
from importlib.util import find_spec

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ..files.labelled.dataset import Dataset
from ..files.labelled.docs import blank_pipeline
from ..files.rows import DataError, Row, log
from ..files.spacing import is_unspaced
from ..pipeline.hooks.tokenizer import TOKENIZER_PACKAGES

_BY_CHARACTER = "zh"  # Its default tokenizer needs no other package, and suits any script.
_ANY_LANGUAGE = "xx"
# The detector's codes that differ from spaCy's. "zxx" is text in no language, such as serial
# numbers, for which the default stands.
_SPACY_CODES = {"no": "nb", "wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "zxx": "en"}
# A few English keywords can look like any language, but seldom with odds as long as these.
_ODDS_AGAINST_ENGLISH = 1000
_SAMPLED_ROWS, _SAMPLED_CHARACTERS = 300, 200
_MOST_MISSED = 1 / 3  # The share of entities whose edges may fall inside a token.
# A word of an unspaced script has one to three characters. Tokens this long on average are phrases.
_LONGEST_TOKENS = 6


def _sample(data: Dataset) -> list[Row]:
    return data.rows[:: len(data.rows) // _SAMPLED_ROWS + 1]


def _sample_text(data: Dataset) -> str:
    return "\n".join(row.text[:_SAMPLED_CHARACTERS] for row in _sample(data))


@cache
def _detector() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def detect_language(data: Dataset) -> str:
    """Return spaCy's code for the language of the texts, or "en" if no other language is clear.

    The code is "xx" if spaCy lacks the language, or needs another package to tokenise it.
    """
    ranking = _detector().rank(_sample_text(data).lower())
    code, probability = ranking[0]
    if probability < _ODDS_AGAINST_ENGLISH * dict(ranking)["en"]:
        return "en"
    code = _SPACY_CODES.get(code, code)
    if code in TOKENIZER_PACKAGES or find_spec(f"spacy.lang.{code}") is None:
        return _ANY_LANGUAGE
    return code


def _misfit(data: Dataset, lang: str) -> str | None:
    """Why the tokenizer of `lang` cannot suit the text, if it cannot."""
    nlp, rows = blank_pipeline(lang), _sample(data)
    docs = [nlp.make_doc(row.text) for row in rows]
    if is_unspaced(_sample_text(data)):
        words = [len(token) for doc in docs for token in doc if is_unspaced(token.text)]
        if sum(words) > _LONGEST_TOKENS * len(words):
            return "cannot find the words of a script that has no spaces"
    # Entities can also end inside words, as in Korean, where a name and its particle are one word.
    if data.task == "ner":
        missed = [
            doc.char_span(start, end) is None
            for row, doc in zip(rows, docs, strict=True)
            for start, end, _ in row.entities or ()
        ]
        if sum(missed) > _MOST_MISSED * len(missed) and detect_language(data) != "en":
            share = sum(missed) / len(missed)
            return f"does not cut the text where {share:.0%} of the entities start or end"
    return None


def choose_language(data: Dataset, named: str | None) -> str:
    """Return the language that the user `named`, or else the texts' own.

    If the detected language's tokenizer cannot suit the text, each character becomes a token. If a
    named one cannot, so that entities or tags could not be learnt, this raises DataError.
    """
    lang = named or detect_language(data)
    if (fault := _misfit(data, lang)) is None:
        if not named and lang != "en":
            log.info(f"The texts are not in English. Using --lang {lang}.")
        return lang
    problem = f"{data.name}: the tokenizer for {lang!r} {fault}."
    remedy = f"--lang {_BY_CHARACTER}, which makes a token of each character, in any script."
    if not named:
        log.warning(f"{problem} Using {remedy}")
        return _BY_CHARACTER
    if not data.task.startswith("textcat"):
        raise DataError(f"{problem} Name the text's own language, or try {remedy}")
    log.warning(f"{problem} The classifier may do better with {remedy}")
    return lang
