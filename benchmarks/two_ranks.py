"""An epoch in two processes beside one in a single process, with one thread each.

torchrun starts this module twice. While the first process fits alone, the other waits.
"""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Skip, table, verdict

SPEEDUP = 1.6
N_ROUNDS = 3


def models(name):
    """Return the data, and the estimators to time on it."""
    from skgraph import SAGEClassifier, SAGEEmbedder
    from skgraph.datasets import make_block_model

    shape = {"n_classes": 20, "n_features": 100, "mean_degree": 25, "random_state": 0}
    if name == "classifier":
        data = make_block_model(200_000, **shape, train_fraction=0.1)
        sizes = [(128, 512), (256, 1024)]
        return data, [SAGEClassifier(hidden_units=h, batch_size=b) for h, b in sizes]
    data = make_block_model(20_000, **shape)
    return data, [SAGEEmbedder(batch_size=512)]


def accuracy(model, data):
    from sklearn.base import is_classifier
    from sklearn.linear_model import LogisticRegression

    X, y, train, test = data.graph.ids(), data.target, data.train_mask, data.test_mask
    if not is_classifier(model):
        X = model.transform(X)
        model = LogisticRegression(C=10, max_iter=300).fit(X[train], y[train])
    return model.score(X[test], y[test])


def compare(model, data):
    """Fit in turns, alone and together. The first process returns a row."""
    import torch.distributed as dist
    from sklearn.base import clone

    from skgraph.neural._fingerprint import fingerprint

    X, y = data.graph.ids(data.train_mask), data.target[data.train_mask]
    one, two = clone(model), clone(model).set_params(distributed=True)
    for _ in range(N_ROUNDS):
        if not dist.get_rank():
            one.fit(X, y)
        two.fit(X, y)
    marks = [None, None]
    dist.all_gather_object(marks, fingerprint(two.net_.weights()))
    if dist.get_rank():
        return None
    times = [median(fitted.history_[:, "dur"]) for fitted in (one, two)]
    ratio, name = times[0] / times[1], type(model).__name__
    return {
        "model": f"{name}, {model.hidden_units} units",
        "nodes": f"{data.graph.n_nodes:,}",
        "batch of both": str(model.batch_size),
        "epoch, one": f"{times[0]:.2f} s",
        "epoch, two": f"{times[1]:.2f} s",
        "speed-up": f"{ratio:.2f}x",
        "target": verdict(f"{SPEEDUP}x", ratio >= SPEEDUP),
        "accuracy, one": f"{accuracy(one, data):.4f}",
        "accuracy, two": f"{accuracy(two, data):.4f}",
        "weights": "identical" if marks[0] == marks[1] else "**differ**",
    }


def main(name, device):
    import torch.distributed as dist

    dist.init_process_group("gloo")
    data, estimators = models(name)
    settings = {"max_epochs": 1, "warm_start": True, "n_jobs": 1, "random_state": 0}
    for model in estimators:
        model.set_params(graph=data.graph, device=device, **settings)
        if row := compare(model, data):
            print(json.dumps(row), flush=True)
    dist.destroy_process_group()


@dataclass(frozen=True)
class TwoRanks:
    kind: str

    @property
    def name(self):
        return f"two-ranks-{self.kind}"

    @property
    def title(self):
        return f"GraphSAGE {self.kind}: an epoch in one process and in two"

    def report(self, options):
        import torch

        if options.device != "cpu" and torch.cuda.device_count() < 2:
            raise Skip("Two processes need two GPUs.")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        command += ["-m", __name__, self.kind, options.device]
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        variables = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
        return table([json.loads(row) for row in output.splitlines() if row[:1] == "{"])


CASES = [TwoRanks("classifier"), TwoRanks("embedder")]

if __name__ == "__main__":
    main(*sys.argv[1:])
