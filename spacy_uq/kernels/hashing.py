"""Hashes of spellings, and tables that are keyed by spaCy's hashes."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .compiling import inlined, kernel

_ALL_BITS = 0xFFFFFFFF
_CRC_TABLE = np.array([crc32(bytes([byte]), _ALL_BITS) ^ _ALL_BITS for byte in range(256)])
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _crc(text: NDArray, start: int, end: int) -> int:
    """Return the same checksum as `zlib.crc32(text[start:end])`."""
    crc = _ALL_BITS
    for at in range(start, end):
        crc = _CRC_TABLE[(crc ^ text[at]) & 0xFF] ^ (crc >> 8)
    return crc ^ _ALL_BITS


@inlined
def _character_starts(text: NDArray) -> NDArray:
    """Return the byte offset of each character in UTF-8 `text`, followed by its length."""
    starts, count = np.empty(len(text) + 1, np.int64), 0
    for at in range(len(text)):
        starts[count] = at
        count += text[at] & 0xC0 != 0x80
    starts[count] = len(text)
    return starts


@kernel
def subwords(whole: NDArray, marked: NDArray, lengths: NDArray, width: int) -> NDArray:
    """Hash each word, its 4-grams and its 3-grams into a row of `width` numbers.

    A hash is the CRC plus one, so that 0 can pad the row. If a word has more n-grams than fit, an
    evenly spaced subset is kept.

    `whole` holds the words in UTF-8, with a marker character before each. `marked` holds them with
    a marker on both sides. `lengths` counts each word's characters without the markers.
    """
    hashes, room = np.zeros((len(lengths), width), np.int64), width - 1
    in_whole, in_marked = _character_starts(whole), _character_starts(marked)
    for word in range(len(lengths)):
        length = lengths[word]
        hashes[word, 0] = _crc(whole, in_whole[0], in_whole[length + 1]) + 1
        fours = max(length - 1, 0)
        grams = fours + length
        for i in range(min(grams, room)):
            gram = i if grams <= room else i * (grams - 1) // (room - 1)
            start, size = (gram, 4) if gram < fours else (gram - fours, 3)
            hashes[word, 1 + i] = _crc(marked, in_marked[start], in_marked[start + size]) + 1
        in_whole, in_marked = in_whole[length + 1 :], in_marked[length + 2 :]
    return hashes


@inlined
def _slot_of(table: NDArray, key: np.uint64) -> np.int64:
    """Find the row of a hash table that holds `key`, or the empty row where it would go.

    `table` has (key, value) rows, and its length is a power of two. A value of 0 marks an empty
    row.
    """
    last = len(table) - 1
    slot = np.int64(key * _SCATTER >> np.uint64(32)) & last
    while table[slot, 1] and table[slot, 0] != key:
        slot = (slot + 1) & last
    return slot


@kernel
def number_keys(table: NDArray, count: int, room: int, keys: NDArray) -> tuple[NDArray, NDArray]:
    """Look up each key's number in `table`, and give unseen keys the next free numbers.

    Returns the numbers and the unseen keys. `count` is how many keys the table already holds. If
    the total would exceed `room`, the function stops early and the numbers are incomplete.
    """
    numbers, new, n_new = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint64), 0
    for i in range(len(keys)):
        slot = _slot_of(table, keys[i])
        if not table[slot, 1]:
            new[n_new] = keys[i]
            n_new += 1
            if count + n_new > room:
                break
            table[slot, 0], table[slot, 1] = keys[i], count + n_new
        numbers[i] = np.int64(table[slot, 1]) - 1
    return numbers, new[:n_new]


@kernel
def first_mentions(keys: NDArray, bounds: NDArray) -> NDArray:
    """For each key, return the position of its first occurrence in the same segment.

    `bounds` has the start of each segment, followed by the end of the last.
    """
    first = np.empty(len(keys), np.int64)
    for part in range(len(bounds) - 1):
        size = 2
        while size < 2 * (bounds[part + 1] - bounds[part]):
            size *= 2
        table = np.zeros((size, 2), np.uint64)
        for i in range(bounds[part], bounds[part + 1]):
            slot = _slot_of(table, keys[i])
            if not table[slot, 1]:
                table[slot, 0], table[slot, 1] = keys[i], i + 1
            first[i] = np.int64(table[slot, 1]) - 1
    return first


def empty_table(room: int) -> NDArray:
    """Make a hash table in which `number_keys` can store `room` keys."""
    return np.zeros((2 << room.bit_length(), 2), np.uint64)
