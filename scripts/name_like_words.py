"""Print the dictionary words whose static vectors lie near those of names.

    python -m scripts.name_like_words > spacy_uq/redaction/names/name_like_words.txt

It needs en_core_web_lg. The list lets a pipeline that has no vectors, such as en_core_web_sm, tell
"dana" from "data". Saved redactors weigh words by it, so the list that is shipped must not change.
"""

import textwrap

import spacy

from spacy_uq.redaction.names.lexicon import Lexicon

LEAST_COSINE = 0.35


def main() -> None:
    nlp = spacy.load("en_core_web_lg")
    lexicon, words = Lexicon(nlp), (nlp.vocab.strings[key] for key in nlp.vocab.vectors.key2row)
    capitalised = (x for x in words if x.istitle() and x.isalpha() and x.isascii() and len(x) > 1)
    listed = (x for x in capitalised if lexicon.is_in_dictionary(x))
    found = (x for x in listed if lexicon.name_cosine(x) > LEAST_COSINE)
    names = sorted(x.lower() for x in found if not lexicon.is_never_a_name(x))
    print(textwrap.fill(" ".join(names), 100))


if __name__ == "__main__":
    main()
