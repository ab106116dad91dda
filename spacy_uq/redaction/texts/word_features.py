"""Building the table of words: each token's scores from the model, its shape and its vectors."""

import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from spacy.attrs import IS_STOP, LIKE_EMAIL, LIKE_NUM, LIKE_URL, LOWER, SHAPE, SPACY
from spacy.language import Language
from spacy.strings import get_string_id
from spacy.vocab import Vocab
from thinc.api import to_numpy

from ...core.spans import Spans
from ...core.word_table import PipelineSurroundings, WordTable, highest_in_group
from ...models.words import static_vectors
from ...pipeline.sources.scores.entities import EntityScores
from ...pipeline.sources.tokens import Tokens, column
from ...pipeline.sources.validity.rulers import found_by_rules, pattern_hashes, rulers_of
from ..names.lexicon import Lexicon, dictionary_size, lexicon_of
from ..scoring.whole_names import in_spans

_LEAST_CHANCE = 1e-6
_IS_WORD, _IS_LOWER, _CAPITALISED, _HYPHEN, _ENDS_SENTENCE, _TITLE_CASE = range(6)  # of `_of_shape`
# The small words inside names such as "Maria de la Vega".
_PARTICLES = "al bin da de del della den der di dos du el ibn la le ten ter van von"
_PLACE_LABELS = ("GPE", "LOC", "NORP")
_TITLES = "mr mr. mrs mrs. ms ms. mx dr dr. prof prof."
_TITLE_HASHES = np.array(list(map(get_string_id, _TITLES.split())), np.uint64)
_PARTICLE_HASHES = np.array(list(map(get_string_id, _PARTICLES.split())), np.uint64)


@lru_cache(maxsize=4096)
def _of_shape(shape: str) -> tuple[bool, ...]:
    """Describe a spaCy shape, which has X for a capital, x for another letter and d for a digit.

    Saved calibrations weigh these features by position, so the list must never change.
    """
    return (
        any(character.isalnum() for character in shape),
        "x" in shape and "X" not in shape and "d" not in shape,
        shape[:1] == "X",
        shape in "-‐‑",
        shape in ".!?。",
        shape[:2] == "Xx",
        "X" in shape and "x" not in shape,
        "d" in shape,
        set(shape) == {"d"},
        shape == "dddd",
        len(shape) == 1,
        "." in shape[1:],
        shape == ",",
        shape in ("(", ")"),
        shape.isspace(),
    )


def _log_scale(probs: NDArray) -> NDArray:
    """Put probabilities on a log scale from 0 to 1, since small ones matter to redaction."""
    return np.log1p(probs * (1 / _LEAST_CHANCE)) * (1 / np.log1p(1 / _LEAST_CHANCE)).item()


def _by_type(tag_probs: NDArray, n_types: int) -> NDArray:
    return np.einsum("ntp->nt", tag_probs[:, 1 : 1 + 4 * n_types].reshape(len(tag_probs), -1, 4))


def _by_label(scores: EntityScores) -> NDArray:
    """What the model says of each token, with the shape (tokens, labels, LABEL_WIDTH)."""
    n_types = len(scores.labels)
    own = _by_type(scores.probs, n_types)
    # A second opinion comes from the step that would open an entity here, or from the draft tagger.
    other = scores.draft.probs if scores.transitions is None else scores.transitions[0]
    anywhere = highest_in_group(own, scores.tokens.word)
    parts = (
        own,
        _log_scale(own),
        _log_scale(_by_type(other, n_types)),
        anywhere,
        _log_scale(anywhere),
    )
    return np.stack(parts, axis=2, dtype=np.float32)


def _unit_vectors(vocab: Vocab, orth: NDArray) -> NDArray:
    """Each token's static vector, scaled to length one. A word with no vector gets zeros."""
    if not vocab.vectors.size:
        return np.zeros((len(orth), 0), np.float16)
    distinct, index = np.unique(orth, return_inverse=True)
    words = [vocab.strings[key] for key in distinct.tolist()]
    vectors = static_vectors(words, vocab, vocab.vectors.shape[1])
    length = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return (vectors / length).astype(np.float16)[index]


def surroundings_of(nlp: Language) -> PipelineSurroundings:
    table = nlp.vocab.vectors
    sample = to_numpy(table.data[:: len(table.data) // 64 + 1, :4]).tobytes()
    return PipelineSurroundings(
        patterns=tuple(map(pattern_hashes, rulers_of(nlp))),
        vectors=zlib.crc32(repr(table.shape).encode() + sample) if table.size else 0,
        dictionary=dictionary_size(nlp),
    )


def _lexical(lexicon: Lexicon, vocab: Vocab, lower: NDArray) -> NDArray:
    distinct, index = np.unique(lower, return_inverse=True)
    hints = [lexicon.hints(vocab.strings[key]) for key in distinct.tolist()]
    return np.array(hints, np.float32)[index]


def _joins(tokens: Tokens, shape: NDArray, spaced: NDArray) -> tuple[NDArray, NDArray]:
    """Tell how each word is joined to the word before it, as two masks.

    The first marks a word that follows a hyphen with no spaces. The second marks a word in the same
    phrase: it is the next token, or only punctuation without spaces lies between the two.
    """
    at = np.flatnonzero(shape[:, _IS_WORD])
    before, at = at[:-1], at[1:]
    gaps = np.append(0, np.cumsum(spaced | tokens.is_space))
    tight = gaps[at] == gaps[before]
    together = (tokens.doc[at] == tokens.doc[before]) & ~tokens.breaks[at]
    hyphenated, in_phrase = np.zeros((2, len(shape)), bool)
    hyphenated[at] = together & tight & (at - before == 2) & shape[at - 1, _HYPHEN]
    in_phrase[at] = together & (tight | (at - before == 1))
    return hyphenated, in_phrase


def _in_capitals(
    tokens: Tokens,
    shape: NDArray,
    spaced: NDArray,
    is_common: NDArray,
    lower: NDArray,
    unusual: NDArray,
) -> NDArray:
    """For each token: whether it continues a run of capitalised words, as in "David R. Keller".

    The first word of a sentence or a line starts no run unless it is `unusual`, because any word
    there has a capital.
    """
    first = np.diff(tokens.doc, prepend=-1) > 0
    opens_sentence = first | np.roll(shape[:, _ENDS_SENTENCE] | tokens.is_space, 1)
    is_initial = shape[:, _CAPITALISED] & (tokens.end_char - tokens.start_char <= 2) & ~is_common
    capitalised = shape[:, _TITLE_CASE] | is_initial
    one_space_before = np.roll(spaced, 1) & ~first
    is_particle = np.isin(lower, _PARTICLE_HASHES) & one_space_before
    # Particles are stepped over, to the nearest other token on each side.
    rows = np.arange(len(lower))
    before = np.roll(np.maximum.accumulate(np.where(is_particle, 0, rows)), 1)
    after = np.minimum.accumulate(np.where(is_particle, len(rows) - 1, rows)[::-1])[::-1]
    continues = one_space_before & (capitalised & (unusual | ~opens_sentence))[before]
    return continues & (capitalised & one_space_before)[after]


def _in_full_name(words: WordTable, shape: NDArray, unusual: NDArray) -> NDArray:
    """For each token: whether it follows a title, or is one of two unusual capitalised words.

    A pair that the model took for a place does not count.
    """
    follows = words.in_phrase & shape[:, _CAPITALISED] & np.roll(shape[:, _TITLE_CASE], 1)
    after_a_title = follows & np.roll(np.isin(words.word_hash, _TITLE_HASHES), 1)
    is_second = follows & shape[:, _TITLE_CASE] & unusual & np.roll(unusual, 1)
    places = words.entities.take(np.isin(words.entities.name, _PLACE_LABELS))
    return after_a_title | ((is_second | np.roll(is_second, -1)) & ~in_spans(words, places))


def _is_any_name(words: WordTable, shape: NDArray, vocab: Vocab, lexicon: Lexicon) -> NDArray:
    """For each token: whether it may name anything. It needs a capital if its Doc uses them."""
    distinct, index = np.unique(words.word_hash, return_inverse=True)
    is_name = np.array([lexicon.is_mostly_a_name(vocab.strings[x]) for x in distinct.tolist()])
    uses_capitals = np.bincount(words.doc, shape[:, _TITLE_CASE])[words.doc] > 0
    return is_name[index] & (shape[:, _TITLE_CASE] | ~uses_capitals)


def _entities(scores: EntityScores) -> Spans:
    found = scores.proposed
    start, end = scores.tokens.characters(found)
    doc, name = scores.tokens.doc[found.start], np.array(scores.labels, object)[found.type]
    return Spans(doc=doc, start=start, end=end, name=name).take(np.lexsort((start, doc)))


def words_of(scores: EntityScores, nlp: Language) -> WordTable:
    tokens, vocab = scores.tokens, scores.docs[0].vocab
    attributes = column(tokens.docs, [SHAPE, SPACY, IS_STOP, LIKE_NUM, LIKE_EMAIL, LIKE_URL])
    distinct, index = np.unique(attributes[:, 0], return_inverse=True)
    shape = np.array([_of_shape(vocab.strings[key]) for key in distinct.tolist()])[index]
    spaced, is_common = attributes[:, 1] > 0, attributes[:, 2] > 0
    by_label, static = _by_label(scores), _unit_vectors(vocab, tokens.orth)
    in_any = by_label[:, :, 0].sum(axis=1)
    first = np.diff(tokens.doc, prepend=-1) > 0
    uses = np.bincount(tokens.word)[tokens.word]
    cases = shape[:, _IS_LOWER], shape[:, _CAPITALISED]
    traits = [
        shape,
        attributes[:, 1:] > 0,
        np.roll(spaced, 1) | first,
        np.minimum(tokens.end_char - tokens.start_char, 12) / 12,
        (np.roll(shape[:, _ENDS_SENTENCE], 1) | first) & shape[:, _CAPITALISED],
        np.log(uses) / 3,
        *(np.bincount(tokens.word, values)[tokens.word] / uses for values in cases),
        static[:, :2].any(axis=1),
        in_any,
        _log_scale(in_any),
    ]
    hyphenated, in_phrase = _joins(tokens, shape, spaced)
    lower, surroundings = column(tokens.docs, LOWER), surroundings_of(nlp)
    lexicon = lexicon_of(nlp, surroundings)
    lexical = _lexical(lexicon, vocab, lower)
    # With no dictionary, nearly every word would count as unusual.
    unusual = (lexical[:, 0] > 0) & lexicon.has_dictionary
    states = () if scores.states is None else (scores.states,)
    words = WordTable(
        doc=tokens.doc,
        start=tokens.start_char,
        end=tokens.end_char,
        is_word=shape[:, _IS_WORD],
        first_use=np.arange(len(uses)) - tokens.word,
        is_common=is_common,
        is_lower=shape[:, _IS_LOWER],
        hyphenated=hyphenated,
        in_phrase=in_phrase,
        in_capitals=_in_capitals(tokens, shape, spaced, is_common, lower, unusual),
        looks_like_name=np.zeros(len(uses), bool),
        word_hash=lower,
        caseless=np.zeros(len(uses), bool),
        by_label=by_label.reshape(len(uses), -1),
        traits=np.column_stack(traits).astype(np.float32),
        lexical=lexical,
        vectors=np.concatenate([*states, static], axis=1, dtype=np.float16),
        state_width=sum(state.shape[1] for state in states),
        entities=_entities(scores),
        rules=found_by_rules(nlp, scores.docs),
        surroundings=surroundings,
    )
    looks_like_name = _in_full_name(words, shape, unusual)
    if lexicon.has_dictionary and not vocab.vectors.size:
        # Without vectors, only its place in the sentence tells a person from a town or a product.
        looks_like_name |= _is_any_name(words, shape, vocab, lexicon)
    return replace(words, looks_like_name=looks_like_name)
