"""An order of elimination that keeps a Cholesky factor sparse.

This is approximate minimum degree (Amestoy, Davis and Duff, 1996). Eliminating a
node links all its neighbours. That clique is kept as a list of its members, under
the name of the node, in place of its edges. Nodes that come to have the same
neighbours merge into one, whose weight counts them.
"""

import numpy as np

from skgraph._compiled.jit import inline, kernel

# One record for each node, so that a visit costs one cache line.
RECORD = np.dtype(
    [
        ("start", np.int64),  # of its list: in `links` as a node, in `members` after
        ("length", np.int32),
        ("n_cliques", np.int32),  # a node lists its cliques, then its neighbours
        ("weight", np.int32),  # 0 once it is merged or eliminated
        ("degree", np.int32),
        ("size", np.int32),  # as a clique, its members' weight; 0 once absorbed
        ("outside", np.int32),  # as a clique, that weight outside the newest clique
        ("seen", np.int32),  # the last pivot that came across it
        ("before", np.int32),  # its links in the queue of its degree
        ("after", np.int32),
        ("next_twin", np.int32),  # the ring of the nodes that merged with it
        ("checksum", np.int64),
        ("compared", np.int64),
    ]
)


@kernel
def minimum_degree(
    indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """Order the rows of a symmetric matrix, given a zeroed `RECORD` for each."""
    n_nodes, links = len(nodes), indices.astype(np.int32)
    order, queues = np.empty(n_nodes, np.intp), np.full(n_nodes + 1, -1, np.int32)
    members, chains = np.empty(2 * len(links), np.int32), np.full(1024, -1, np.int32)
    n_done = n_members = degree = 0
    n_ordinary = n_nodes
    for i in range(n_nodes):
        node = nodes[i]
        node.start, node.length = indptr[i], indptr[i + 1] - indptr[i]
        node.seen, node.next_twin, node.degree = -1, i, node.length
        if node.length > 10 * np.sqrt(n_nodes):  # a hub would be scanned all the time
            n_ordinary -= 1
            order[n_ordinary] = i
        else:
            node.weight = 1
            _enqueue(nodes, queues, i)

    while n_done < n_ordinary:
        while queues[degree] < 0:
            degree += 1
        pivot = queues[degree]
        if n_members + n_nodes > len(members):
            members = np.concatenate((members, members))
        clique = _eliminate(nodes, queues, links, members, n_members, pivot)
        n_members += len(clique)
        _measure_other_cliques(nodes, links, clique, pivot)
        for i in clique:
            _prune(nodes, links, i, pivot)
        _merge_twins(nodes, links, chains, clique)

        twin = nodes[pivot].next_twin
        while twin != pivot:
            order[n_done], twin = twin, nodes[twin].next_twin
            n_done += 1
        order[n_done] = pivot
        n_done += 1
        for i in clique:
            nodes[pivot].size += nodes[i].weight
        for i in clique:
            if nodes[i].weight:
                reach = min(nodes[i].degree + nodes[pivot].size, n_ordinary - n_done)
                nodes[i].degree = reach - nodes[i].weight
                _enqueue(nodes, queues, i)
                degree = min(degree, nodes[i].degree)
    return order


@inline
def _eliminate(
    nodes: np.ndarray,
    queues: np.ndarray,
    links: np.ndarray,
    members: np.ndarray,
    start: int,
    pivot: int,
) -> np.ndarray:
    """Turn the pivot into the clique of all it reaches, which absorbs its cliques."""
    node, stop = nodes[pivot], start
    _dequeue(nodes, queues, pivot)
    node.weight = 0
    for entry in range(node.start, node.start + node.length):
        source, first, last = links, entry, entry + 1
        if entry < node.start + node.n_cliques:
            old = nodes[links[entry]]
            source, first, last = members, old.start, old.start + old.length
            old.size = old.length = 0
        for at in range(first, last):
            i = source[at]
            if nodes[i].weight and nodes[i].seen != pivot:
                nodes[i].seen, members[stop] = pivot, i
                stop += 1
                _dequeue(nodes, queues, i)
    node.start, node.length = start, stop - start
    return members[start:stop]


@inline
def _measure_other_cliques(
    nodes: np.ndarray, links: np.ndarray, clique: np.ndarray, pivot: int
) -> None:
    for i in clique:
        for entry in range(nodes[i].start, nodes[i].start + nodes[i].n_cliques):
            other = nodes[links[entry]]
            if other.seen != pivot:
                other.seen, other.outside = pivot, other.size
            other.outside -= nodes[i].weight


@inline
def _prune(nodes: np.ndarray, links: np.ndarray, i: int, pivot: int) -> None:
    """Let the new clique replace what it covers in the list of one of its members."""
    node = nodes[i]
    first_neighbor, stop = node.start + node.n_cliques, node.start
    degree = checksum = n_cliques = 0
    for entry in range(node.start, node.start + node.length):
        other = nodes[links[entry]]
        if entry < first_neighbor:
            gain = other.outside
            n_cliques += gain > 0
        else:
            gain = other.weight if other.seen != pivot else 0
        if gain > 0:
            degree, checksum = degree + gain, checksum + links[entry]
            links[stop] = links[entry]
            stop += 1
    # There is room, since the pivot or one of its cliques has just left the list.
    links[stop] = links[node.start + n_cliques]
    links[node.start + n_cliques] = pivot
    node.n_cliques, node.length = n_cliques + 1, stop + 1 - node.start
    node.degree, node.checksum = min(node.degree, degree), checksum
    if not degree:  # nothing is lost by eliminating it together with the pivot
        _merge(nodes, i, pivot)
        nodes[pivot].weight = 0


@inline
def _merge_twins(
    nodes: np.ndarray, links: np.ndarray, chains: np.ndarray, clique: np.ndarray
) -> None:
    """Merge members with equal lists. Out of the queues, `after` chains checksums."""
    for i in clique:
        node, chain = nodes[i], nodes[i].checksum % len(chains)
        j = chains[chain]
        while node.weight and j >= 0:
            if nodes[j].checksum == node.checksum and _are_twins(nodes, links, i, j):
                _merge(nodes, i, j)
            j = nodes[j].after
        if node.weight:
            node.after, chains[chain] = chains[chain], i
    for i in clique:
        chains[nodes[i].checksum % len(chains)] = -1


@inline
def _are_twins(nodes: np.ndarray, links: np.ndarray, i: int, j: int) -> bool:
    one, other = nodes[i], nodes[j]
    # The newest clique is the last of them, and makes the mark unique.
    mark = (links[one.start + one.n_cliques - 1] + 1) * len(nodes) + i
    for entry in range(one.start, one.start + one.length):
        nodes[links[entry]].compared = mark
    n_shared = 0
    for entry in range(other.start, other.start + other.length):
        n_shared += nodes[links[entry]].compared == mark
    return n_shared == one.length == other.length


@inline
def _merge(nodes: np.ndarray, i: int, into: int) -> None:
    node, host = nodes[i], nodes[into]
    host.weight, node.weight = host.weight + node.weight, 0
    host.next_twin, node.next_twin = node.next_twin, host.next_twin


@inline
def _enqueue(nodes: np.ndarray, queues: np.ndarray, i: int) -> None:
    node = nodes[i]
    node.before, node.after, queues[node.degree] = -1, queues[node.degree], i
    if node.after >= 0:
        nodes[node.after].before = i


@inline
def _dequeue(nodes: np.ndarray, queues: np.ndarray, i: int) -> None:
    node = nodes[i]
    if node.after >= 0:
        nodes[node.after].before = node.before
    if node.before >= 0:
        nodes[node.before].after = node.after
    else:
        queues[node.degree] = node.after
