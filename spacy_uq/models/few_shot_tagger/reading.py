"""Reading Docs into what the few-shot tagger knows of each token."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from spacy.attrs import LOWER, ORTH, SPACY
from spacy.tokens import Doc
from thinc.api import Model
from torch import Tensor

from ... import kernels
from ..few_shot import encodings
from ..nn.few_shot_tagger import N_LAYERS, TokenInputs
from ..nn.tag_link import Surroundings
from ..pretrained.frozen import encoder_of
from ..pretrained.token_features import pooled_states

# Docs' states in half precision, by their tokens. Training reads each Doc many times.
StateCache = dict[bytes, Tensor]
_LONGEST_ACRONYM = 3
_SENTENCE_ENDS = frozenset(".!?。！？\n")


def _in_usual_case(word: str) -> str:
    """Turn LONDON into London. An encoder cuts a word in capitals into pieces that say little."""
    if len(word) > _LONGEST_ACRONYM and word.isupper() and len(word.title()) == len(word):
        return word.title()
    return word


def encode(model: Model, docs: Sequence[Doc]) -> list[Tensor]:
    """Run the encoder, and return each Doc's states as (tokens, layers, width)."""
    encoder = encoder_of(model)
    depth = encoder.checkpoint.depth
    # Take the middle of each third. The last layer is specialised for the encoder's own task.
    layers = [math.ceil(depth * (2 * i + 1) / (2 * N_LAYERS)) for i in range(N_LAYERS)]
    # RoBERTa knows most words only with a space before them, so the text starts with one.
    texts = [" " + "".join(_in_usual_case(t.text) + t.whitespace_ for t in doc) for doc in docs]
    window = model.attrs["scoring"].settings["window"]
    states = pooled_states(encoder, docs, texts, layers, window, shift=1)
    return [each.cpu().unflatten(1, (N_LAYERS, -1)) for each in states]


def _states(model: Model, docs: Sequence[Doc], cache: StateCache | None) -> Tensor:
    kept = cache if (shared := encodings.in_use()) is None else shared
    if kept is None:
        return torch.cat(encode(model, docs))
    reader = f"{encoder_of(model).name} {model.attrs['scoring'].settings['window']}"
    keys = [encodings.key(reader, doc.to_array([ORTH, SPACY]).tobytes().hex()) for doc in docs]
    states = encodings.looked_up(kept, keys, docs, lambda new: map(Tensor.half, encode(model, new)))
    return torch.cat(states).float()


def _shapes(doc: Doc) -> list[tuple[bool, ...]]:
    words = [token.text for token in doc]
    return [
        (
            word.istitle(),
            word.isupper(),
            word.islower(),
            word[0].isupper(),
            any(map(str.isdigit, word)),
            not any(map(str.isalnum, word)),
            before[-1] in _SENTENCE_ENDS,
        )
        for before, word in zip([".", *words], words, strict=False)
    ]


def read(model: Model, docs: Sequence[Doc], cache: StateCache | None = None) -> TokenInputs:
    """Read Docs, none of which is empty. A Doc that is in `cache` is not encoded again."""
    bounds = np.cumsum([0, *map(len, docs)])
    first = torch.zeros(bounds[-1], dtype=torch.bool)
    first[bounds[:-1]] = True
    lower = np.concatenate([doc.to_array(LOWER) for doc in docs])
    word = torch.from_numpy(kernels.hashing.first_mentions(lower, bounds)).long()
    shapes = torch.from_numpy(np.array([row for doc in docs for row in _shapes(doc)], np.float32))
    return TokenInputs(_states(model, docs, cache), 2 * shapes - 1, Surroundings(first, word))
