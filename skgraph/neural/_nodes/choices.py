"""What ``"auto"`` comes to for a network on nodes, by the evidence of linear probes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from skgraph._encoding.inputs import NodeInputs
from skgraph._validation.targets import Targets
from skgraph.graph._cache import digest
from skgraph.graph._operators import gcn_operator
from skgraph.neural._nodes.probes import MIN_LABELS, Probes, advantage, recall

# From here on, a needless self term costs little accuracy.
_MANY_LABELS = 300
_SIGNIFICANT = 2.0  # standard errors
_NOISY = 0.8  # of the variance of the targets is left by the best probe
_FOLLOWED, _HOMOPHILY = 0.92, 0.25  # slopes on the neighbours' vote
_MILD_SMOOTHING = 0.5
_NOISE_FACTOR, _NOISE_DECAY = 16, 5e-3
_MESSAGE_FACTOR = 30.0


def base_decay(n_labels: int, n_outputs: int, needs_large_weights: bool) -> float:
    """Return a prior that labels outweigh as they grow in number.

    With few labels or many classes, one that strong would drive all weights to zero.
    """
    decay = min(0.5 / n_labels, 5e-5 * n_labels, 0.03 / n_outputs)
    return decay / 10 if needs_large_weights else decay


@dataclass(frozen=True)
class Choices:
    """The answers of the probes. Each is worked out only if it is asked for."""

    probes: Probes
    n_features: int

    @classmethod
    def of(cls, training: Targets, inputs: NodeInputs, n_hops: int) -> Self | None:
        """Return the choices for a network, unless there are too few labels."""
        rows, first = np.unique(training.samples.rows, return_index=True)
        if len(rows) < MIN_LABELS:
            return None
        operator = partial(gcn_operator, inputs.graph, inputs.direction, True)
        values, n_hops = training.values[first], min(n_hops, 2)
        probes = Probes(operator, inputs.rows, rows, values, n_hops)
        if len(inputs.graph.node_types) > 1:
            probes.own_type = inputs.graph._node_set(training.samples.node_type)
        if inputs.is_plain:  # the candidates of a search share the errors
            key = digest((inputs.direction, inputs.scaling, rows, values, n_hops))
            probes.found = recall(inputs.graph, key)
        return cls(probes, inputs.features.shape[1])

    @property
    def needs_self_term(self) -> bool:
        """Whether message passing would drown what a node's own features say."""
        probes = self.probes
        margin = not self.has_few_labels
        # With far more labels than the probes see, a node's own features catch up.
        own, aggregated = 1 - probes.own.mean(), 1 - probes.aggregated.mean()
        catches_up = (
            len(probes.labelled) > 4 * len(probes.rows) and 2 * own > aggregated
        )
        return (
            catches_up
            or advantage(probes.aggregated, probes.own) < margin
            or advantage(probes.both, probes.aggregated) > _SIGNIFICANT
        )

    def decay(self, base: float, is_timed: bool, has_relations: bool) -> float:
        """Raise the weight decay where a network would memorise noisy targets.

        It can always tell timed rows apart, by their counts and ages. With weights for
        each relation, it memorises even targets that are not noisy.
        """
        overfits = self._can_memorize and (has_relations or self._is_noisy)
        if is_timed or overfits:
            return max(base, min(_NOISE_FACTOR * base, _NOISE_DECAY))
        return base

    @property
    def message_decay_factor(self) -> float:
        """How much more the weights on messages decay than those on the node itself."""
        probes = self.probes
        if not probes.n_hops:
            return 1.0
        do_harm = advantage(probes.own, probes.both) > _SIGNIFICANT
        return _MESSAGE_FACTOR if do_harm else 1.0

    @property
    def has_few_labels(self) -> bool:
        return len(self.probes.labelled) < _MANY_LABELS

    @property
    def self_term_overfits(self) -> bool:
        """Whether it could memorise features that say less than messages."""
        probes = self.probes
        if not (probes.n_hops and self._can_memorize):
            return False
        return advantage(probes.aggregated, probes.own) > _SIGNIFICANT

    def smoothing(
        self, predict: Callable[[np.ndarray], np.ndarray], memorizes: bool
    ) -> bool | float:
        """Return True if a network misses what the labelled neighbours of a node say.

        A network that knew it would follow their vote on unlabelled nodes as closely
        as the true targets do on labelled ones. One that ``memorizes`` gets a little
        smoothing in any case, under homophily. ``predict`` takes positions.
        """
        probes = self.probes
        is_vote_best = (
            probes.n_hops and advantage(probes.vote, self._best) > _SIGNIFICANT
        )
        if not (is_vote_best or memorizes):
            return False
        found, wanted = probes.slopes_on_vote(predict)
        if is_vote_best and found < _FOLLOWED * wanted:
            return True
        return _MILD_SMOOTHING if memorizes and found > _HOMOPHILY else False

    @property
    def _can_memorize(self) -> bool:
        return 10 * self.n_features > len(self.probes.labelled)

    @property
    def _is_noisy(self) -> bool:
        """Whether all probes fail; the first that does not saves the others."""
        names = ("own", "both", "aggregated") if self.probes.n_hops else ("own",)
        return all(getattr(self.probes, name).mean() > _NOISY for name in names)

    @property
    def _best(self) -> np.ndarray:
        probes = self.probes
        if not probes.n_hops:
            return probes.own
        return min(probes.own, probes.aggregated, probes.both, key=np.mean)
