"""Finding each node's best new partners: a fast retrieval, and then the full model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from skgraph._base.similar import largest
from skgraph._compiled.jit import frozen
from skgraph._compiled.nn.pairs import HUB
from skgraph._compiled.nn.ranking import shortlists
from skgraph._compiled.threads import limit_blas, limit_threads, map_blocks
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph.features._pairs.paths import weights_at
from skgraph.graph._operators import normalized
from skgraph.link._inputs import LinkInputs
from skgraph.link._links import edges_of

Scorer: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Returns the logits of some pairs, given their features too."""

_BLOCK_PAIRS = 2**18
_PAIR_COST = 2000  # in multiply-adds of a dense product
_BLOCK_SCORES = 2**21
_MIN_ROWS = 32
# A shortlist has this many nodes, and so many more for each that is wanted.
_SHORTLIST, _SHORTLIST_PER_NODE = 60, 5
_WIDER = 4  # where features or learned vectors matter, which retrieve less surely
_EXHAUSTIVE = 16  # up to so many shortlists of candidates, all are scored
_BY_WALKS = 0.65  # of a shortlist
_ONWARD = 300  # nodes from which walks take a third step
_RANK, _LONG_SHARE = 96, 0.15  # the columns and the rows of the factors that retrieve
# Beside the product of learned vectors, about what these add to a logit.
_PER_COSINE, _PER_LOW_PASS, _PER_LOG_DEGREE = 10, 10, 0.5


@dataclass(eq=False)
class Ranker:
    """Ranks the candidates of some nodes by a model's logits."""

    inputs: LinkInputs
    embedding: np.ndarray
    directed: bool

    @cached_property
    def linked(self) -> sparse.csr_array:
        """Has an entry where the relation has an edge either way."""
        edges = edges_of(self.inputs.graph, self.inputs.edge_type)
        return sparse.csr_array(edges + edges.T)

    def lists(
        self,
        score: Scorer,
        asked: np.ndarray,
        k: Any,
        candidates: np.ndarray | None,
        may_be_short: bool,
        verbose: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions and the logits of the best partners; -1 for none."""
        groups = self._groups(asked, candidates)
        n_left = np.empty(len(asked), np.int64)
        for rows, partners in groups:
            n_left[rows] = self._n_left(asked[rows], partners)
        k = self._length(k, asked, n_left, may_be_short)
        require_memory(
            32 * len(asked) * k,
            f"A list of {k:,} partners for each of {len(asked):,} nodes",
            "Lower k, or ask about fewer nodes at a time.",
        )
        found, logits = np.full((len(asked), k), -1), np.zeros((len(asked), k))
        with ProgressBar(total=len(asked), unit="node", disable=not verbose) as bar:
            for rows, partners in groups:
                if count := min(k, len(partners)):
                    best = self._best(score, asked[rows], partners, count, bar)
                    found[rows, :count], logits[rows, :count] = best
        return found, logits

    def _length(
        self, k: Any, asked: np.ndarray, n_left: np.ndarray, may_be_short: bool
    ) -> int:
        """Return the length of the lists, or refuse one that some node cannot fill."""
        graph, types = self.inputs.graph, self.inputs.links.relation.edge_type[::2]
        sources, targets = map(graph._node_set, types)
        most = int(n_left.min(initial=targets.size))
        k = min(max(most, 1), 10) if k is None else k
        limit = np.inf if may_be_short else most
        if not isinstance(k, Integral) or not 1 <= int(k) <= limit:
            busiest = sources.ids[asked[n_left.argsort()[:1]] - sources.start].tolist()
            raise ValueError(
                f"k={k!r} must be a positive integer, at most the number of nodes left "
                f"to link to, which is {most} for {busiest}. "
                + ("Change k, or leave that node out." if most else "Leave it out.")
            )
        return min(int(k), graph.n_nodes)

    def _groups(
        self, asked: np.ndarray, candidates: np.ndarray | None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the rows of ``asked`` on each side, and the nodes they can join."""
        links, found = self.inputs.links, []
        for role, partners in enumerate((links.sides or [links.nodes])[::-1]):
            if len(rows := np.flatnonzero(links.roles[asked] == role)):
                if candidates is not None:
                    partners = np.intersect1d(partners, candidates)
                found.append((rows, partners))
        return found

    def _n_left(self, asked: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Count for each node the candidates that it could still be linked to."""
        is_candidate = np.zeros(self.inputs.graph.n_nodes, np.int64)
        is_candidate[candidates] = 1
        is_self = is_candidate[asked] * (weights_at(self.linked, asked, asked) == 0)
        return len(candidates) - (self.linked[asked] != 0) @ is_candidate - is_self

    def _best(
        self,
        score: Scorer,
        asked: np.ndarray,
        candidates: np.ndarray,
        k: int,
        bar: ProgressBar,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best candidates not linked to each node, and their scores."""
        width = _SHORTLIST + _SHORTLIST_PER_NODE * k
        width *= 1 if self._goes_by_factors else _WIDER
        retrieve: Callable[[np.ndarray], np.ndarray]
        if len(candidates) <= _EXHAUSTIVE * width:
            width, retrieve = len(candidates), partial(self._all, candidates)
        else:
            retrieve = self._retrieval(candidates, width)

        def describe(nodes: np.ndarray, start: int, stop: int) -> list[np.ndarray]:
            with limit_threads(1 if stop - start < len(nodes) else None):
                partners = retrieve(nodes := nodes[start:stop])
                is_open = partners >= 0
                firsts = np.repeat(nodes, is_open.sum(axis=1))
                pairs = np.column_stack([firsts, partners[is_open]])
                return [partners, pairs, self.inputs.for_scoring(pairs, grouped=True)]

        found, scores = np.empty((len(asked), k), np.intp), np.empty((len(asked), k))
        size = max(_BLOCK_PAIRS // width, 1)
        self.inputs.for_scoring(np.empty((0, 2), np.int64))  # or each thread prepares
        for start in range(0, len(asked), size):
            nodes = asked[block := slice(start, start + size)]
            task, work = partial(describe, nodes), len(nodes) * width * _PAIR_COST
            with limit_blas(1):
                parts = map_blocks(task, len(nodes), work, _MIN_ROWS)
            partners, *described = map(np.concatenate, zip(*parts, strict=True))
            values = np.full(partners.shape, -np.inf)
            values[partners >= 0] = score(*described)
            places, scores[block] = largest(values, k)
            found[block] = np.take_along_axis(partners, places, axis=1)
            bar.update(len(nodes))
        return found, scores

    def _all(self, candidates: np.ndarray, asked: np.ndarray) -> np.ndarray:
        partners = np.where(candidates == asked[:, None], -1, candidates)
        partners[self.linked[asked][:, candidates].nonzero()] = -1
        return partners

    def _retrieval(
        self, candidates: np.ndarray, width: int
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return what gives nodes their shortlists, by walks and by vectors."""
        (sources, targets, order), linked = self._vectors, self.linked
        columns = np.full(len(order), -1)
        columns[candidates] = 0
        candidates = order[columns[order] == 0]
        columns[candidates] = np.arange(len(candidates))
        n_scored = len(candidates)
        if self._goes_by_factors:  # short factors give no high score
            n_scored = (
                int(_LONG_SHARE * n_scored) + width + np.diff(linked.indptr).max()
            )
        targets, features = targets[candidates[:n_scored]], self._unit_features
        if features is not None:
            by_feature = (features[candidates[:n_scored]] * _PER_COSINE).T
            by_feature = by_feature.tocsr() if sparse.issparse(features) else by_feature
        fixed = *self._edges, HUB, _ONWARD, columns, frozen(candidates, np.int32)
        size, n_by_walks = max(_BLOCK_SCORES // len(targets), 1), int(_BY_WALKS * width)

        def retrieve(asked: np.ndarray) -> np.ndarray:
            out = np.empty((len(asked), width), np.int64)
            for block in gen_batches(len(asked), size):
                nodes = frozen(asked[block], np.int64)
                scores = sources[nodes] @ targets.T
                if features is not None:
                    scores += _dense(features[nodes] @ by_feature)
                shortlists(*fixed, nodes, scores, n_by_walks, out[block])
            return out

        return retrieve

    @cached_property
    def _goes_by_factors(self) -> bool:
        """Whether there is a low-pass filter, and no end has features to add to it."""
        graph, types = self.inputs.graph, self.inputs.links.relation.edge_type[::2]
        is_bare = all(graph.features_of(name) is None for name in types)
        return is_bare and self.inputs.pair_encoder.has_low_pass

    @cached_property
    def _edges(self) -> tuple[tuple[np.ndarray, ...], ...]:
        """The arrays of the steps that walks take, and those of the links."""
        steps = normalized(self.inputs.weights, np.float32)
        walks, linked = (
            (frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32))
            for matrix in (steps, self.linked)
        )
        return (*walks, frozen(steps.data)), linked

    @cached_property
    def _unit_features(self) -> Any:
        if (features := self.inputs.compared_features) is None:
            return None
        features = normalize(features).astype(np.float32)
        is_full = sparse.issparse(features) and 8 * features.nnz > np.prod(
            features.shape
        )
        return features.toarray() if is_full else features

    @cached_property
    def _vectors(self) -> tuple[np.ndarray, ...]:
        """Rows for sources and for targets, and the targets from the longest down."""
        first, second, popularity = self.embedding, self.embedding, _PER_LOG_DEGREE
        if self.directed:
            first, second = np.hsplit(self.embedding, 2)
        if (factors := self.inputs.pair_encoder.factors) is not None:
            factors = factors[:, :_RANK]
            if self._goes_by_factors:  # degrees decide only where factors say nothing
                first, second, popularity = factors, factors, 0.01 / len(factors)
            else:
                first = np.hstack([first, _PER_LOW_PASS * factors])
                second = np.hstack([second, factors])
        degrees = np.log1p(np.diff(self.inputs.weights.indptr), dtype=np.float32)
        order = np.einsum("ij,ij->i", second, -second).argsort(kind="stable")
        first = np.column_stack([first, np.full_like(degrees, popularity)])
        return first, np.column_stack([second, degrees]), order


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
