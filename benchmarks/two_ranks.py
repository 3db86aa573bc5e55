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

from benchmarks.harness import Skip, table, verdict

SPEEDUP = 1.6
TIMED_STEPS = 20  # where an epoch takes minutes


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


def epoch_seconds(model, data):
    model.fit(data.graph.ids(data.train_mask), data.target[data.train_mask])
    return median(model.history_[:, "dur"])


def step_seconds(model, data):
    from skorch.callbacks import Callback

    class Clock(Callback):
        def initialize(self):
            self.times_ = []

        def on_batch_end(self, net, **kwargs):
            self.times_.append(perf_counter())
            if len(self.times_) > TIMED_STEPS + 2:
                raise Enough

    clock = Clock()
    with suppress(Enough):
        epoch_seconds(model.set_params(callbacks=[clock]), data)
    return (clock.times_[-1] - clock.times_[2]) / TIMED_STEPS


def compare(model, data, device, seconds=epoch_seconds):
    """Fit alone and then together. The first process prints a row."""
    import torch.distributed as dist
    from sklearn.base import clone

    from skgraph.neural._fingerprint import fingerprint

    settings = {"max_epochs": 3, "n_jobs": 1, "random_state": 0, "device": device}
    one = model.set_params(graph=data.graph, **settings)
    two, is_first = clone(one).set_params(distributed=True), not dist.get_rank()
    alone, together = is_first and seconds(one, data), seconds(two, data)
    ratio, marks = alone / together, [None, None]
    row = {
        "model": f"{type(model).__name__}, {model.hidden_units} units",
        "nodes": f"{data.graph.n_nodes:,}",
        "batch in all": str(model.batch_size),
        "timed": "epoch" if seconds is epoch_seconds else "step",
        "one": f"{alone:.3f} s",
        "two": f"{together:.3f} s",
        "speed-up": f"{ratio:.2f}x",
        "target": verdict(f"{SPEEDUP}x", ratio >= SPEEDUP),
    }
    if seconds is epoch_seconds:
        dist.all_gather_object(marks, fingerprint(two.net_.weights()))
        row["weights"] = "identical" if marks[0] == marks[1] else "**differ**"
        scores = [None, None]
        dist.all_gather_object(scores, accuracy(one if is_first else two, data))
        row["accuracy, one and two"] = "{:.4f}, {:.4f}".format(*scores)
    if is_first:
        print(json.dumps(row), flush=True)


def main(device):
    import torch.distributed as dist

    from skgraph import SAGEClassifier, SAGEEmbedder

    dist.init_process_group("gloo")
    data = make_data(1_000_000)
    compare(SAGEClassifier(hidden_units=128, batch_size=512), data, device)
    compare(SAGEEmbedder(batch_size=512), data, device, step_seconds)
    # On smaller graphs the two shares sample many of the same nodes.
    data = make_data(200_000)
    compare(SAGEClassifier(hidden_units=128, batch_size=512), data, device)
    compare(SAGEEmbedder(batch_size=512), make_data(20_000), device)
    dist.destroy_process_group()


@dataclass(frozen=True)
class TwoRanks:
    name = "two-ranks"
    title = "GraphSAGE in one process and in two, with one thread each"

    def report(self, options):
        import torch

        if options.device != "cpu" and torch.cuda.device_count() < 2:
            raise Skip("Two processes need two GPUs.")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        command += ["-m", __name__, options.device]
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        variables = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
        return table([json.loads(row) for row in output.splitlines() if row[:1] == "{"])


CASES = [TwoRanks()]

if __name__ == "__main__":
    main(*sys.argv[1:])
