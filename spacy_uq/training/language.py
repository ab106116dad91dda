"""Whether a dataset's text is English, and which tokenizer can suit it."""

import re
import runpy
from importlib import resources

from ..files.labelled.dataset import Dataset
from ..files.labelled.docs import blank_pipeline
from ..files.rows import DataError, Row, log
from ..files.spacing import is_unspaced

_BY_CHARACTER = "zh"  # its default tokenizer needs no other package, and suits any script
_SAMPLED_ROWS, _SAMPLED_CHARACTERS = 300, 2000
_MOST_MISSED = 1 / 3
_LONGEST_TOKENS = 6  # characters on average, of which an unspaced script has one to three a word
_SURELY_ENGLISH = 0.3  # of the words, that are on English's stop list
_LATIN_SCRIPT = "cs da de es fi fr hu id it nl pl pt ro sv tl tr"


def _sample(data: Dataset) -> list[Row]:
    return data.rows[:: len(data.rows) // _SAMPLED_ROWS + 1]


def _sample_text(data: Dataset) -> str:
    return "\n".join(row.text[:_SAMPLED_CHARACTERS] for row in _sample(data))


def is_english(data: Dataset) -> bool:
    """By its letters and stop words. Text with no sign of another language counts as English."""
    words = re.findall(r"[^\W\d_]+", _sample_text(data).lower())
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > 0.1 * len(letters):
        return False

    def stop_words(lang: str) -> int:
        # Run alone, since importing a language's package builds its whole tokenizer.
        file = resources.files("spacy") / "lang" / lang / "stop_words.py"
        listed = runpy.run_path(str(file))["STOP_WORDS"]
        return sum(word in listed for word in words if len(word) > 1)

    english = stop_words("en")
    if english >= _SURELY_ENGLISH * len(words):
        return True
    return max(map(stop_words, _LATIN_SCRIPT.split())) <= max(english, 0.1 * len(words))


def _misfit(data: Dataset, lang: str) -> str | None:
    """Why the tokenizer of `lang` cannot suit the text, if it cannot."""
    nlp, rows = blank_pipeline(lang), _sample(data)
    docs = [nlp.make_doc(row.text) for row in rows]
    if is_unspaced(_sample_text(data)):
        words = [len(token) for doc in docs for token in doc if is_unspaced(token.text)]
        if sum(words) > _LONGEST_TOKENS * len(words):
            return "cannot find the words of a script that has no spaces"
    if data.task == "ner":  # as in Korean, where a name and its particle are one word
        missed = [
            doc.char_span(start, end) is None
            for row, doc in zip(rows, docs, strict=True)
            for start, end, _ in row.entities or ()
        ]
        if sum(missed) > _MOST_MISSED * len(missed) and not is_english(data):
            share = sum(missed) / len(missed)
            return f"does not cut the text where {share:.0%} of the entities start or end"
    return None


def suitable_language(data: Dataset, lang: str, *, named: bool) -> str:
    """`lang` or, if the user has not `named` it, one whose tokenizer suits the text better.

    Raises DataError where entities or tags could not be learnt.
    """
    if (fault := _misfit(data, lang)) is None:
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
