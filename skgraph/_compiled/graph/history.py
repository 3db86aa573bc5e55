"""Loops over runs of events in order of time: sorting, searching and aggregating.

Aggregates come from a tree of blocks that are counted from the start of each run.
Nothing is ever subtracted, so no value outside a range has a bearing on its result,
not even by rounding.
"""

from typing import Any

import numpy as np

from skgraph._compiled import simd
from skgraph._compiled.jit import inline, kernel

COUNT, SUM, MAX, MIN, MEAN = range(5)
BLOCK_BITS = 5
_SHORT_RUN = 16
_N_MARKS = 8192


@inline
def _bisect(ordered: np.ndarray, start: int, stop: int, value: Any) -> Any:
    """Return the first place in a range that holds no less than ``value``."""
    place, size = np.int64(start), np.int64(stop - start)
    while size > 1:
        half = size >> 1
        place += half * (ordered[np.uint64(place + half - 1)] < value)
        size -= half
    return place + (size > 0 and ordered[np.uint64(place)] < value)


@kernel
def search_runs(
    ordered: np.ndarray, starts: np.ndarray, stops: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Look each row of values up in its own sorted range."""
    out = np.empty(values.shape, np.int64)
    for row in range(len(values)):
        for i in range(values.shape[1]):
            out[row, i] = _bisect(ordered, starts[row], stops[row], values[row, i])
    return out


@inline
def _spread(given: np.ndarray, counts: np.ndarray, times: Any, order: Any) -> None:
    """Sort stably into as many buckets of time, which leaves little to do."""
    size, low = len(given), np.float64(given.min())
    scale = (size - 1) / (np.float64(given.max()) - low)
    counts[: size + 1] = 0

    def bucket(i: int) -> Any:
        place = (np.float64(given[i]) - low) * scale
        return np.int64(min(place, size - 1) if place > 0 else 0.0)

    for i in range(size):
        counts[bucket(i) + 1] += 1
    for i in range(size):
        counts[i + 1] += counts[i]
    for i in range(size):
        own = bucket(i)
        place = counts[own]
        times[place], order[place], counts[own] = given[i], i, place + 1


@kernel
def sort_runs(
    indptr: np.ndarray,
    neighbors: np.ndarray,
    rows: np.ndarray,
    row_times: np.ndarray,
    keys: np.ndarray,
    out: tuple[np.ndarray, ...],
    start: int,
    stop: int,
) -> None:
    """Sort runs that are in order of neighbour by time, and ties by neighbours' keys.

    ``out`` gets the times, the neighbours, the rows, and the number of distinct
    neighbours in the run so far. Without ``row_times``, all are of one instant.
    """
    longest = 0
    for run in range(start, stop):
        longest = max(longest, indptr[run + 1] - indptr[run])
    times, order = np.empty(longest, row_times.dtype), np.empty(longest + 1, np.int64)
    spare_times, spare = np.empty_like(times), np.empty_like(order)

    def precedes(time: Any, i: int, other_time: Any, j: int, first: Any) -> bool:
        if time != other_time:
            return time < other_time
        return keys[neighbors[first + i]] < keys[neighbors[first + j]]

    for run in range(start, stop):
        first, count = indptr[run], indptr[run + 1] - indptr[run]
        for i in range(count):
            spare_times[i] = row_times[rows[first + i]] if len(row_times) else 0
        if count:
            _spread(spare_times[:count], spare, times, order)
        for low in range(0, count, _SHORT_RUN):
            for i in range(low + 1, min(low + _SHORT_RUN, count)):
                time, entry, j = times[i], order[i], i
                while j > low and precedes(
                    time, entry, times[j - 1], order[j - 1], first
                ):
                    times[j], order[j] = times[j - 1], order[j - 1]
                    j -= 1
                times[j], order[j] = time, entry
        size = _SHORT_RUN
        while size < count:
            for middle in range(size, count, 2 * size):
                low, j, high = middle, middle, min(middle + size, count)
                while low > middle - size and precedes(
                    times[j], order[j], times[low - 1], order[low - 1], first
                ):
                    low -= 1
                    spare_times[low], spare[low] = times[low], order[low]
                while low < middle:
                    place = low + j - middle
                    if j < high and precedes(
                        times[j], order[j], spare_times[low], spare[low], first
                    ):
                        times[place], order[place] = times[j], order[j]
                        j += 1
                    else:
                        times[place], order[place] = spare_times[low], spare[low]
                        low += 1
            size *= 2
        n_met = 0
        for i in range(count):
            place, entry = first + i, first + order[i]
            n_met += (entry == first) | (neighbors[entry] != neighbors[entry - 1])
            if len(row_times):
                out[0][place] = times[i]
            out[1][place], out[2][place] = neighbors[entry], rows[entry]
            out[3][place] = n_met


@inline
def _clear(total: np.ndarray) -> None:
    for j in range(total.shape[1]):
        total[COUNT, j] = total[SUM, j] = 0
        total[MAX, j], total[MIN, j] = -np.inf, np.inf


@inline
def _add_events(
    total: np.ndarray, values: np.ndarray, index: np.ndarray, start: int, stop: int
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        row = np.uint64(index[i])
        for j in range(np.uint64(total.shape[1])):
            value = np.float64(values[row, j])
            total[COUNT, j] += value == value
            total[SUM, j] += value if value == value else 0.0
            total[MAX, j] = value if value > total[MAX, j] else total[MAX, j]
            total[MIN, j] = value if value < total[MIN, j] else total[MIN, j]


@inline
def _add_blocks(total: np.ndarray, tree: np.ndarray, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        for j in range(np.uint64(total.shape[1])):
            total[COUNT, j] += tree[i, COUNT, j]
            total[SUM, j] += tree[i, SUM, j]
            total[MAX, j] = max(total[MAX, j], tree[i, MAX, j])
            total[MIN, j] = min(total[MIN, j], tree[i, MIN, j])


@kernel
def build_tree(
    indptr: np.ndarray,
    index: np.ndarray,
    values: np.ndarray,
    tree: np.ndarray,
    levels: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Aggregate the whole blocks of each run, and the blocks of those.

    ``levels`` says where each level begins. Event i has ``values[index[i]]``.
    """
    total, size = np.empty(tree.shape[1:]), 1 << BLOCK_BITS
    for run in range(start, stop):
        below, count = np.int64(indptr[run]), indptr[run + 1] - indptr[run]
        for level in range(len(levels)):
            shift = BLOCK_BITS * (level + 1)
            first = levels[level] + (indptr[run] >> shift)
            for block in range(count >> shift):
                low = below + block * size
                _clear(total)
                if level:
                    _add_blocks(total, tree, low, low + size)
                else:
                    _add_events(total, values, index, low, low + size)
                for i in range(tree.shape[1]):
                    for j in range(tree.shape[2]):
                        tree[first + block, i, j] = total[i, j]
            below = first


@kernel
def aggregate(
    index: np.ndarray,
    values: np.ndarray,
    tree: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    gaps: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
    offset: int,
) -> None:
    """Aggregate from each of a row's starts to its stop, leaving out its gap.

    The first start is that of the run. A row of ``wanted`` has the number of a start,
    a function and a column, and those with one start stand together.
    """
    total = np.empty(tree.shape[1:])
    for row in range(len(stops)):
        near, far = min(row + 2, len(stops) - 1), min(row + 6, len(stops) - 1)
        for back in 1, 17, 33:  # ask for the last events of later rows
            simd.prefetch_item(index, stops[far] - back)
        for i in range(max(starts[near, 0], stops[near] - 2**BLOCK_BITS), stops[near]):
            simd.prefetch_item(values, index[i])
        origin, done = starts[row, 0], -1
        for place in range(len(wanted)):
            span, function, j = wanted[place, 0], wanted[place, 1], wanted[place, 2]
            if span != done:
                _clear(total)
                done = span
                for side in range(1 + (gaps[row, 1] < stops[row])):
                    low = max(starts[row, span], gaps[row, 1] * side) - origin
                    high = (stops[row] if side else gaps[row, 0]) - origin
                    level, first = 0, origin
                    while low < high:
                        inner, outer = -(-low >> BLOCK_BITS), high >> BLOCK_BITS
                        left, right = inner << BLOCK_BITS, outer << BLOCK_BITS
                        if inner >= outer or level == len(levels):
                            left = right = high
                        for a, b in (low, left), (right, high):
                            if level:
                                _add_blocks(total, tree, first + a, first + b)
                            else:
                                _add_events(total, values, index, first + a, first + b)
                        if left == right:
                            break
                        first = levels[level] + (origin >> BLOCK_BITS * (level + 1))
                        low, high, level = inner, outer, level + 1
            if function > SUM and not total[COUNT, j]:
                out[row, offset + place] = np.nan
            elif function == MEAN:
                out[row, offset + place] = total[SUM, j] / total[COUNT, j]
            else:
                out[row, offset + place] = total[function, j]


@kernel
def timed_path_sums(
    indptr: np.ndarray,
    by_position: tuple[np.ndarray, np.ndarray],
    by_time: tuple[np.ndarray, np.ndarray],
    limits: tuple[int, int],
    pairs: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """Return the columns of `path_sums` as of a time, and both ends' other neighbours.

    The tuples hold each node's neighbours and the times when they met, in two orders.
    Paths of two steps and of three follow only so many of a node's newest neighbours.
    """
    (neighbors, met), (newest, newest_met) = by_position, by_time
    out, marks = np.zeros((len(pairs), 7)), np.full(_N_MARKS, -1, np.int32)

    def degree(node: Any, time: Any) -> int:
        return _bisect(newest_met, indptr[node], indptr[node + 1], time) - indptr[node]

    def are_linked(node: Any, other: Any, time: Any) -> bool:
        place = _bisect(neighbors, indptr[node], indptr[node + 1], other)
        return (
            place < indptr[node + 1] and neighbors[place] == other and met[place] < time
        )

    for row in range(len(pairs)):
        first, second, time = pairs[row, 0], pairs[row, 1], times[row]
        n_first, n_second = degree(first, time), degree(second, time)
        own = are_linked(first, second, time)
        out[row, 5], out[row, 6] = n_first - own, n_second - own
        if n_second < n_first:
            first, second, n_first, n_second = second, first, n_second, n_first
        # Marks on the second end's neighbours spare most searches among them.
        is_hub = n_second > limits[0]
        for i in range(indptr[second], indptr[second] + n_second * (not is_hub)):
            marks[newest[i] % _N_MARKS] = row
        n_seen = 0
        for i in range(indptr[first] + n_first - 1, indptr[first] - 1, -1):
            near = np.int64(newest[i])
            if near == second:
                continue
            if (n_seen := n_seen + 1) > limits[0]:
                break
            may_be = is_hub or marks[near % _N_MARKS] == row
            if may_be and are_linked(second, near, time):
                n_near = degree(near, time)
                out[row, 0] += 1
                out[row, 1] += 1 / np.log(max(n_near, 2))
                out[row, 2] += 1 / n_near
            if n_seen <= limits[1]:
                n_near = degree(near, time)
                for j in range(max(n_near - limits[1], 0), n_near):
                    far = np.int64(newest[indptr[near] + j])
                    may_be = is_hub or marks[far % _N_MARKS] == row
                    if may_be and far != first and are_linked(second, far, time):
                        out[row, 3] += 1
                        out[row, 4] += 1 / (n_near * degree(far, time))
    return out
