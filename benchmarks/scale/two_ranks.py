"""An epoch in two processes beside one in a single process, with one thread each.

torchrun starts this module twice. While the first process fits alone, the other waits.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from time import perf_counter

from benchmarks.harness.measure import Skip
from benchmarks.harness.tables import Verdict

SPEEDUP = 1.6
ROUNDS = 3
TIMED_STEPS = 10  # where an epoch takes minutes


class Enough(Exception):
    """Ends a fit whose steps have been timed."""


def make_data(n_nodes):
    from skgraph.datasets import make_block_model

    shape = {"n_classes": 20, "n_features": 100, "mean_degree": 25, "random_state": 0}
    return make_block_model(n_nodes, **shape, train_fraction=min(20_000 / n_nodes, 0.1))


def accuracy(model, data):
    from sklearn.base import is_classifier
    from sklearn.linear_model import LogisticRegression

    X, y, train = data.graph.ids(), data.target, data.train_mask
    test = data.test_mask.nonzero()[0][:10_000]
    if not is_classifier(model):
        X = model.transform(X)
        model = LogisticRegression(C=10, max_iter=300).fit(X[train], y[train])
    return model.score(X[test], y[test])


def epoch_seconds(model, data, **validation):
    X, y = data.graph.ids(data.train_mask), data.target[data.train_mask]
    return median(model.fit(X, y, **validation).history_[1:, "dur"])


def validated_seconds(model, data):
    rows = data.test_mask.nonzero()[0][::200]
    X_val, y_val = data.graph.ids()[rows], data.target[rows]
    return epoch_seconds(model, data, X_val=X_val, y_val=y_val)


def seconds_from_steps(model, data):
    """Time some steps, and return what those of an epoch would take."""
    from skorch.callbacks import Callback

    class Clock(Callback):
        def initialize(self):
            self.times_ = []

        def on_batch_end(self, net, **kwargs):
            self.times_.append(perf_counter())
            if len(self.times_) > TIMED_STEPS + 1:
                raise Enough

    clock = Clock()
    with suppress(Enough):
        epoch_seconds(model.set_params(callbacks=[clock]), data)
    n_steps = data.graph.n_nodes / model.batch_size
    return (clock.times_[-1] - clock.times_[1]) / TIMED_STEPS * n_steps


def of_both(value):
    import torch.distributed as dist

    values = [None, None]
    dist.all_gather_object(values, value)
    return values


def compare(model, data, seconds=epoch_seconds, *, rounds=ROUNDS, ceiling=False):
    """Fit alone and together, in turn. The first process prints a row."""
    import torch.distributed as dist
    from sklearn.base import clone

    from skgraph._training.checkpoint.fingerprint import fingerprint

    one = clone(model).set_params(graph=data.graph)
    two, is_first = clone(one).set_params(distributed=True), not dist.get_rank()
    times = []
    for _ in range(rounds):
        times.append([of_both(is_first and seconds(one, data))[0], seconds(two, data)])
        if ceiling:  # two fits that share nothing but the machine
            times[-1].append(max(of_both(seconds(clone(one), data))))
    alone, together, *apart = map(median, zip(*times, strict=True))
    ratios = [first / second for first, second, *_ in times]
    row = {
        "model": f"{type(model).__name__}, {model.hidden_units} units"
        + ", validated" * (seconds is validated_seconds),
        "nodes": f"{data.graph.n_nodes:,}",
        "batch in all": f"{model.batch_size:,}",
        "one": f"{alone:.3f} s",
        "two": f"{together:.3f} s",
        "speed-up": f"{alone / together:.2f}x",
        "by round": ", ".join(f"{ratio:.2f}" for ratio in ratios),
        "ceiling": f"{2 * alone / apart[0]:.2f}x" if ceiling else "",
        "target": bool(alone / together >= SPEEDUP),
    }
    if seconds is epoch_seconds:
        marks = of_both(fingerprint(two.net_.weights()))
        row["weights"] = "identical" if marks[0] == marks[1] else "differ"
        scores = of_both(accuracy(one if is_first else two, data))
        row["accuracy, one and two"] = "{:.4f}, {:.4f}".format(*scores)
    if is_first:
        print(json.dumps(row), flush=True)


def main(name, device):
    import torch.distributed as dist

    from skgraph import SAGEClassifier, SAGEEmbedder

    dist.init_process_group("gloo")
    usual = {"max_epochs": 3, "n_jobs": 1, "random_state": 0, "device": device}
    classifier = SAGEClassifier(hidden_units=128, batch_size=512, **usual)
    embedder = SAGEEmbedder(batch_size=512, **usual)
    if name == "two-ranks-small":  # the two shares sample many of the same nodes
        compare(classifier, make_data(200_000), rounds=1)
        compare(embedder.set_params(max_epochs=2), make_data(20_000), rounds=1)
    else:
        data, model, seconds = make_data(1_000_000), classifier, epoch_seconds
        if name == "two-ranks-embedder":
            model, seconds = embedder, seconds_from_steps
        else:
            compare(model, data, validated_seconds, rounds=1)
        compare(model, data, seconds, ceiling=True)
        compare(model.set_params(batch_size=1024), data, seconds)
    dist.destroy_process_group()


@dataclass(frozen=True)
class TwoRanks:
    name: str
    subject: str

    @property
    def title(self):
        return f"{self.subject} in one process and in two, with one thread each"

    def report(self, options):
        import torch

        if options.device != "cpu" and torch.cuda.device_count() < 2:
            raise Skip("Two processes need two GPUs.")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        command += ["-m", __name__, self.name, options.device]
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        variables = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
        rows = [json.loads(row) for row in output.splitlines() if row[:1] == "{"]
        return [row | {"target": Verdict(f"{SPEEDUP}x", row["target"])} for row in rows]


CASES = [
    TwoRanks("two-ranks-classifier", "SAGEClassifier"),
    TwoRanks("two-ranks-embedder", "SAGEEmbedder"),
    TwoRanks("two-ranks-small", "GraphSAGE on small graphs"),
]

if __name__ == "__main__":
    main(*sys.argv[1:])
