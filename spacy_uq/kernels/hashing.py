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
    """As `zlib.crc32`."""
    crc = _ALL_BITS
    for at in range(start, end):
        crc = _CRC_TABLE[(crc ^ text[at]) & 0xFF] ^ (crc >> 8)
    return crc ^ _ALL_BITS


@inlined
def _character_starts(text: NDArray) -> NDArray:
    starts, count = np.empty(len(text) + 1, np.int64), 0
    for at in range(len(text)):
        starts[count] = at
        count += text[at] & 0xC0 != 0x80
    starts[count] = len(text)
    return starts


@kernel
def subwords(whole: NDArray, marked: NDArray, lengths: NDArray, width: int) -> NDArray:
    """One more than the CRC of each word, and of its 4-grams and 3-grams, and then zeros.

    `whole` has the words in UTF-8 with one character before each, and `marked` with one on either
    side. `lengths` counts the characters without those. Too many grams are thinned evenly.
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
    """Where `key` is, or would go, among a power of two of (key, value). 0 is no value."""
    last = len(table) - 1
    slot = np.int64(key * _SCATTER >> np.uint64(32)) & last
    while table[slot, 1] and table[slot, 0] != key:
        slot = (slot + 1) & last
    return slot


@kernel
def number_keys(table: NDArray, count: int, room: int, keys: NDArray) -> tuple[NDArray, NDArray]:
    """Each key's number, from 0, and the new keys, which `table` numbers on from `count`.

    It stops at the first new key that passes `room`.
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
    """Where each key first occurs between the same two bounds."""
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
    """For `number_keys`."""
    return np.zeros((2 << room.bit_length(), 2), np.uint64)
