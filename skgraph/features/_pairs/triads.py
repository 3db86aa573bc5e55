"""The features of the edges by which two nodes reach their shared neighbours."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from skgraph.features._history.labels import N_NEWEST
from skgraph.features._history.plan import HistorySchema
from skgraph.features._history.reader import Reader, Rows
from skgraph.features._history.timeline import Spans, by_owner, means
from skgraph.features._metapaths import Step

_MOST_COLUMNS = 8
_LARGEST = np.finfo(np.float32).max


def triad_names(schema: HistorySchema, steps: list[Step]) -> Iterator[str]:
    """Yield the names of the columns of `triads`."""
    for first, second in product(steps, repeat=2):
        source, target = f"source.{first.to_edges}", f"target.{second.to_edges}"
        names = [schema.of_edges(first).names[i] for i in _numbers(schema, first)]
        yield from (f"mean({source}.{n}, shared with {target})" for n in names)
        yield from (f"mean({target}.{n}, shared with {source})" for n in names)
        yield from (f"mean({source}.{n} * {target}.{n})" for n in names)


def triads(reader: Reader, rows: Rows, steps: list[Step]) -> Iterator[np.ndarray]:
    """Yield means over the source's newest neighbours that the target has too.

    The steps are the directions of one relation within a node type.
    """
    if not steps or not len(numbers := _numbers(reader.schema, steps[0])):
        return
    wanted, size = np.array(means(numbers[-1] + 1))[numbers], len(rows.ends)

    def spans(step: Step, end: int, owners: np.ndarray, near: np.ndarray) -> Spans:
        events, times = reader.events(step), rows.times_of(owners)
        return events.by_pair.before(
            *events.between(rows.ends[owners, end], near), times
        )

    for first in steps:
        contacts = reader.events(first).first_contacts
        owners, near = contacts.latest(rows.ends[:, 0], rows.times, N_NEWEST + 1)
        # The pair's own edge must not take the place of another.
        is_other = near != rows.ends[owners, 1]
        owners, near = owners[is_other], near[is_other]
        kept = np.bincount(owners).cumsum()[owners] - np.arange(len(owners)) <= N_NEWEST
        for second in steps:
            shared = np.flatnonzero(
                kept & (spans(second, 1, owners, near).counts[:, 0] > 0)
            )
            ours, theirs = (
                reader.aggregator("edges", step, is_pair=True).of(
                    spans(step, end, owners[shared], near[shared]), wanted
                )
                for end, step in enumerate((first, second))
            )
            products = (ours.astype(np.float64) * theirs).clip(-_LARGEST, _LARGEST)
            values = np.hstack([ours, theirs, products])
            yield by_owner(owners[shared], values, size, means(values.shape[1]))


def _numbers(schema: HistorySchema, step: Step) -> np.ndarray:
    return np.flatnonzero(schema.of_edges(step).is_number)[:_MOST_COLUMNS]
