"""Numbering the distinct ones among millions of texts.

A hash table that compares the texts waits for memory several times for each. This one
holds 96 bits of a hash in their place, and asks for its slots ahead. Two of a billion
distinct texts share those bits with a probability of 1e-11.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.draws import random_bits
from skgraph._compiled.jit import kernel

_LOOK_AHEAD = 32
_NUMBER = np.uint64(2**32 - 1)


@kernel
def hash_texts(letters: np.ndarray, keys: np.ndarray) -> int:
    """Give a row of ``keys`` to each text, which a zero byte ends. Count the texts."""
    word: Any = 0
    count = n_bits = 0
    first, second = np.uint64(1), np.uint64(2)
    for letter in letters:
        word, n_bits = word | np.int64(letter) << n_bits, n_bits + 8
        if n_bits == 64 or not letter:
            first, second = random_bits(first, word), random_bits(second ^ first, word)
            word = n_bits = 0
        if not letter:
            if count < len(keys):
                keys[count, 0], keys[count, 1] = first, second & ~_NUMBER
            count, first, second = count + 1, np.uint64(1), np.uint64(2)
    return count


@kernel
def number_keys(
    keys: np.ndarray, table: np.ndarray, count: int, codes: np.ndarray
) -> int:
    """Look the keys up in a table that holds ``count``, and return its new count.

    A key that is new gets the next number, unless it is a row of a smaller table. Such
    a row has its number plus 1 in its lowest bits, and an empty one is all zeros. The
    table's length is a power of two, and it never fills up.
    """
    mask = np.uint64(len(table) - 1)
    for row in range(len(keys)):
        ahead = keys[min(row + _LOOK_AHEAD, len(keys) - 1), 0] & mask
        simd.prefetch_item(table, ahead)
        first, second = keys[row, 0], keys[row, 1]
        slot = first & mask
        while table[slot, 1] and (
            table[slot, 0] != first or table[slot, 1] ^ second > _NUMBER
        ):
            slot = (slot + np.uint64(1)) & mask
        if not table[slot, 1]:
            count += 1
            number = np.uint64(0 if second & _NUMBER else count)
            table[slot, 0], table[slot, 1] = first, second | number
        codes[row] = np.int64(table[slot, 1] & _NUMBER) - 1
    return count
