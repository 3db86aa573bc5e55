"""Drawing some entries from rows of a sparse matrix, and numbering their columns."""

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.draws import below, random_bits, uniform
from skgraph._compiled.jit import inline, kernel

_ROWS_AHEAD, _LINE = 12, 16  # a cache line holds so many entries


def sample_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    is_even: np.ndarray,
    rows: np.ndarray,
    fanout: int,
    seed: int,
    keeps_sums: bool,
    by_entry: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return CSR values, columns and bounds for ``fanout`` entries of sorted rows.

    The diagonal is kept besides. The others, which have one sign, are drawn in
    proportion to their size. With ``keeps_sums`` they share their row's sum, so each
    keeps its expected value. A row's sample depends on the seed and the row alone.
    ``is_even`` remembers the rows of equal entries, whose length then costs no time.
    With ``by_entry`` there is no diagonal, and entries' numbers stand for the columns.
    """
    # Each kind of array that a kernel allocates takes a tenth of a second to compile.
    size, longest = _room(indptr, rows, fanout)
    kept, columns = np.empty(size, values.dtype), np.empty(size, np.int32)
    bounds = np.zeros(len(rows) + 1, np.int64)
    is_taken = np.zeros(longest if longest > fanout else 0, np.bool_)
    picks = np.empty(min(fanout, longest), np.int64)
    matrix, draw = (indptr, indices, values, is_even), (rows, fanout, seed)
    _sample(
        *matrix, *draw, keeps_sums, by_entry, picks, is_taken, kept, columns, bounds
    )
    return kept[: bounds[-1]], columns[: bounds[-1]], bounds


@kernel
def _room(indptr: np.ndarray, rows: np.ndarray, fanout: int) -> tuple[int, int]:
    """Return the most entries that a sample can have, and those of the longest row."""
    size = longest = 0
    for row in rows:
        length = indptr[row + 1] - indptr[row]
        size, longest = size + min(length, fanout + 1), max(longest, length)
    return size, longest


@kernel
def _sample(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    is_even: np.ndarray,
    rows: np.ndarray,
    fanout: int,
    seed: int,
    keeps_sums: bool,
    by_entry: bool,
    picks: np.ndarray,
    is_taken: np.ndarray,
    kept: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> None:
    def column(entry: int) -> int:
        return entry if by_entry else indices[entry]

    end = 0
    for i, row in enumerate(rows):
        coming = indptr[rows[min(i + _ROWS_AHEAD, len(rows) - 1)]]
        for entry in range(coming, coming + 2 * _LINE, _LINE):
            simd.prefetch_item(indices, entry)
            simd.prefetch_item(values, entry)
        start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
        loop, count = stop, stop - start
        if count > fanout and not by_entry:
            place = _first_from(indices, start, stop, row)
            if place < stop and indices[place] == row:
                loop, count = place, count - 1
        if count <= fanout:
            for entry in range(start, stop):
                kept[end], columns[end], end = values[entry], column(entry), end + 1
            bounds[i + 1] = end
            continue

        key, first = random_bits(seed, row), values[start + (start == loop)]
        total = first * np.float64(count)
        if not is_even[row]:
            excess, n_other = 0.0, 0
            for entry in range(start, stop):
                if entry != loop:
                    excess += np.float64(values[entry]) - first
                    n_other += values[entry] != first
            total, is_even[row] = total + excess, n_other == 0
        if loop < stop:
            kept[end], columns[end], end = values[loop], row, end + 1
        if is_even[row]:
            _draw_distinct(key, count, picks, is_taken)
            value = total / fanout if keeps_sums else first
            for pick in picks:
                entry = int(start + pick + (start + pick >= loop))
                kept[end], columns[end], end = value, column(entry), end + 1
        else:
            # Lay the entries end to end, and cut at evenly spaced points.
            reach, n_drawn = uniform(key), 0
            for entry in range(start, stop):
                if entry != loop:
                    reach += values[entry] / total * fanout
                    hits = min(int(reach), fanout) - n_drawn
                    if hits:
                        value = hits * total / fanout if keeps_sums else values[entry]
                        kept[end], columns[end] = value, column(entry)
                        end, n_drawn = end + 1, n_drawn + hits
        bounds[i + 1] = end


@inline
def _first_from(indices: np.ndarray, start: int, stop: int, wanted: int) -> int:
    """Search a sorted range. NumPy's function is much slower to compile."""
    while start < stop:
        middle = (start + stop) >> 1
        if indices[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def _draw_distinct(
    key: np.uint64, count: int, picks: np.ndarray, is_taken: np.ndarray
) -> None:
    """Fill ``picks`` from ``range(count)`` by Floyd's method."""
    for i in range(len(picks)):
        top = count - len(picks) + i
        pick = below(random_bits(key, i), top + 1)
        picks[i] = top if is_taken[pick] else pick
        is_taken[picks[i]] = True
    for pick in picks:
        is_taken[pick] = False


@kernel
def thin_rows(
    values: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    rate: float,
    seed: int,
    keeps_sums: bool,
) -> int:
    """Drop a share of the entries off the diagonal, in place; return how many stay.

    With ``keeps_sums``, those that stay in a row make up its sum.
    """
    start = end = 0
    for i, row in enumerate(rows):
        key, before, after = random_bits(~seed, row), 0.0, 0.0
        for entry in range(start, bounds[i + 1]):
            value, column = values[entry], columns[entry]
            before += value
            if column == row or uniform(random_bits(key, column)) >= rate:
                values[end], columns[end], end = value, column, end + 1
                after += value
        for entry in range(bounds[i], end):
            values[entry] *= before / after if after and keeps_sums else 1.0
        start, bounds[i + 1] = bounds[i + 1], end
    return end


@kernel
def mark_new(columns: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return the distinct columns whose number is still 0, and set it to 1."""
    new, count = np.empty(min(len(columns), len(numbers)), np.int64), 0
    for column in columns:
        if not numbers[column]:
            numbers[column], new[count], count = 1, column, count + 1
    return new[:count]


@kernel
def renumber(columns: np.ndarray, numbers: np.ndarray) -> None:
    """Replace each column by its place, which is one less than its number."""
    for i in range(len(columns)):
        columns[i] = numbers[columns[i]] - 1
