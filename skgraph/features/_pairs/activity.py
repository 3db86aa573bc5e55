"""How busy the ends of a timed pair and their neighbours are, on any time scale."""

from collections.abc import Iterator

import numpy as np

from skgraph.features._history.plan import named_from
from skgraph.features._history.reader import Reader, Rows
from skgraph.features._history.timeline import by_owner, means
from skgraph.features._metapaths import MetaPath

_RANKS = 5, 20


def activity_names(end: str, path: MetaPath) -> list[str]:
    """Return the names of the columns of `activity`."""
    name = named_from(end, path).edge_name
    if len(path.steps) > 1:
        return [f"mean({name('log_count')})"]
    if end == "pair":
        return [name("events_since_last")]
    return [name(f"time_since_{rank}th_last") for rank in _RANKS]


def activity(
    reader: Reader, rows: Rows, end: str, path: MetaPath
) -> Iterator[np.ndarray]:
    """Yield the columns of a path whose last step has times."""
    events = reader.events(path.steps[-1])
    line = events.by_node
    if len(path.steps) > 1:
        owners, near = reader.latest(end, path.steps[0], rows)
        starts, stops = line.past(near.ends[:, 0], near.times)
        logs = np.log1p(stops - starts)[:, None]
        yield by_owner(owners, logs, len(rows.ends), means(1))
        return
    starts, stops = line.past(rows.from_end(end)[0], rows.times)
    if end != "pair":
        for rank in _RANKS:
            yield reader.ages(line, stops - rank, stops - rank >= starts, rows)
        return
    own = events.by_pair.before(*events.between(*rows.ends.T), rows.times)
    found, counts = np.flatnonzero(own.counts[:, 0]), np.full(len(stops), np.nan)
    if len(found):
        last = events.by_pair.times[own.stops[found] - 1]
        counts[found] = stops[found] - line.past(rows.ends[found, 0], last)[1]
    yield counts
