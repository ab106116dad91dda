"""Hashes of the training texts, to tell later whether a text is a copy or near-copy of one."""

from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from thinc.api import Model

from ...core.copies import MOST_CONTAINING, MOST_QUOTING, Outline, contained_messages, normalised

_MOST_HASHES = 1_000_000
# The model keeps three sorted arrays of hashes: of whole texts, of their own messages, and of the
# messages that they quote. A quoted message is stored once for each different reply to it.
_TEXTS, _MESSAGES, _QUOTED = "training_texts", "training_messages", "training_quotes"
_WEAK = "weak_texts"  # A fourth array has the whole texts whose only label came from another model.
# A fifth has the passages of each message, since one may be the true message beside a signature
# that was not recognised. These are many, so only half of each hash is kept.
_PASSAGES, _LOW_HALF = "training_passages", 0xFFFFFFFF
_TYPES = {_TEXTS: "<u4", _MESSAGES: "<i8", _QUOTED: "<i8", _WEAK: "<u4", _PASSAGES: "<u4"}


def _stored(model: Model, name: str) -> NDArray:
    return np.frombuffer(model.attrs.get(name, b""), _TYPES[name])


def _times_stored(model: Model, name: str, hashes: Iterable[int]) -> NDArray:
    stored, wanted = _stored(model, name), np.fromiter(hashes, _TYPES[name])
    return stored.searchsorted(wanted, "right") - stored.searchsorted(wanted)


def _store(model: Model, name: str, hashes: Iterable[int]) -> None:
    stored = _stored(model, name)
    if len(new := np.sort(np.fromiter(hashes, _TYPES[name]))[: _MOST_HASHES - len(stored)]):
        model.attrs[name] = np.insert(stored, stored.searchsorted(new), new).tobytes()


def _short_hash(text: str) -> int:
    return crc32(normalised(text).encode())


def _unknown(model: Model, name: str, hashes: Iterable[int]) -> set[int]:
    distinct = list(set(hashes))
    counts = _times_stored(model, name, distinct)
    return {each for each, count in zip(distinct, counts, strict=True) if not count}


def forget_all(model: Model) -> None:
    model.attrs.update(dict.fromkeys(_TYPES, b""))


def remember(model: Model, texts: Iterable[str]) -> None:
    """Add the hashes of these texts to the model's attributes, which are saved with it."""
    by_hash = {_short_hash(text): text for text in texts}
    new_texts = _unknown(model, _TEXTS, by_hash)
    outlines = [Outline.of(by_hash[each]) for each in new_texts]
    messages = _unknown(model, _MESSAGES, (outline.message for outline in outlines))
    replies = {(each.message, each.quoted) for each in outlines}
    _store(model, _TEXTS, new_texts)
    _store(model, _MESSAGES, messages)
    passages = {each.message: each.convincing_passages & _LOW_HALF for each in outlines}
    _store(model, _PASSAGES, (part for each in messages for part in set(passages[each].tolist())))
    _store(model, _QUOTED, (quoted for _, quoted in replies if quoted is not None))


def remember_weak(model: Model, texts: Sequence[str]) -> None:
    """Remember texts with weak labels. Those can flatter the model as much as true ones do."""
    remember(model, texts)
    _store(model, _WEAK, _unknown(model, _WEAK, map(_short_hash, texts)))


def inherit(student: Model, teacher: Model) -> None:
    """Count the teacher's training texts as the student's. They flatter the student too."""
    for name in _TYPES:
        theirs = _stored(teacher, name)
        _store(student, name, theirs[~np.isin(theirs, _stored(student, name))].tolist())


def has_weak_label(model: Model, texts: Iterable[str]) -> NDArray:
    """Tell which texts the model was trained on with a weak label, and so still lack a true one."""
    return _times_stored(model, _WEAK, map(_short_hash, texts)) > 0


def remembered(model: Model, texts: Iterable[str]) -> NDArray:
    """Tell whether each text is a copy or near-copy of one that the model was trained on."""
    texts = list(texts)
    is_copy = _times_stored(model, _TEXTS, map(_short_hash, texts)) > 0
    if not len(messages := _stored(model, _MESSAGES)):
        return is_copy
    outlines = [Outline.of(text) for text in texts]
    # As in `copy_groups`, a reply is identified by the message that it quotes, unless very many
    # replies quote that same message.
    quoted = [outline.quoted or 0 for outline in outlines]
    is_reply = (np.array(quoted) != 0) & (_times_stored(model, _QUOTED, quoted) <= MOST_QUOTING)
    known_by = np.where(is_reply, quoted, [outline.message for outline in outlines]).tolist()
    inside = contained_messages(outlines, messages)
    n_containing = _times_stored(model, _PASSAGES, (each & _LOW_HALF for each in known_by))
    return (
        is_copy
        | ((n_containing > 0) & (n_containing <= MOST_CONTAINING))
        | (_times_stored(model, _MESSAGES, known_by) > 0)
        | (_times_stored(model, _QUOTED, known_by) > 0)
        | np.array([outline.message in inside for outline in outlines], bool)
    )
