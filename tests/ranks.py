"""The script that `test_distributed` runs in several processes.

``python -m tests.ranks FOLDER fits`` is one process of torchrun's. With ``jobs`` it
forks plain processes for one job after another, so that imports are paid for once.
Each process leaves what its scenarios returned or raised in the folder.
"""

import io
import itertools
import os
import pickle
import signal
import socket
import sys
import time
from contextlib import redirect_stderr
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

if __name__ == "__main__":  # skorch would import PyG, and that torch's compiler
    sys.modules["torch_geometric"] = None

import numpy as np
import torch.distributed as dist
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection
from skorch.callbacks import (
    BatchScoring,
    Callback,
    EarlyStopping,
    EpochScoring,
    GradientNormClipping,
)

from skgraph import (
    GATClassifier,
    GCNClassifier,
    GNNRegressor,
    NeighborsGraph,
    SAGEClassifier,
    SAGEEmbedder,
)
from skgraph._training.checkpoint import file as _checkpoint
from skgraph._training.loaders.batcher import Batcher
from skgraph.datasets import make_block_model

DATA = make_block_model(400, n_features=8, class_sep=2, random_state=0)
GRAPH, Y = DATA.graph, DATA.target
IDS = GRAPH.ids()
TRAIN = {"X": IDS[:101], "y": Y[:101]}
VALID = {"X_val": IDS[101:200], "y_val": Y[101:200]}
WEIGHTS = {"sample_weight": np.arange(101) % 4}
NUMBERS = {"X": IDS[:101], "y": GRAPH.features[:101, :2]}
LABELS = {"X": IDS[:101], "y": GRAPH.features[:101, :3] > 0}
WHOLE = {"batch_size": 32, "fanout": -1}
SMALL = {"n_components": 8, "hidden_units": 8, "max_epochs": 2}

# Without sampled neighbours, these take the very steps of one process.
SAME_STEPS = {
    "one batch": (GCNClassifier, {"class_weight": "balanced"}, TRAIN | WEIGHTS),
    "mini-batches": (SAGEClassifier, WHOLE, TRAIN | WEIGHTS | VALID),
    "empty shares": (SAGEClassifier, WHOLE | {"batch_size": 2, "max_epochs": 1}, TRAIN),
    "consistency": (GCNClassifier, {"consistency": 1}, TRAIN),
    # That loss is a mean over each share, so only equal shares add up exactly.
    "sampled consistency": (
        GCNClassifier,
        WHOLE | {"consistency": 1, "batch_size": 24},
        {"X": IDS[:96], "y": Y[:96]},
    ),
    "labels": (GCNClassifier, WHOLE | {"class_weight": "balanced"}, LABELS),
    "numbers": (GNNRegressor, WHOLE, NUMBERS),
    "clipping": (GCNClassifier, {"callbacks": [GradientNormClipping(0.01)]}, TRAIN),
    "walks": (SAGEEmbedder, SMALL | {"supervised_weight": 1}, TRAIN),
    "sampled walks": (SAGEEmbedder, SMALL | WHOLE | {"batch_size": 99}, TRAIN),
    "decorrelation": (
        SAGEEmbedder,
        SMALL | {"objective": "decorrelation", "edge_dropout": 0, "input_dropout": 0},
        TRAIN,
    ),
}


def rank():
    return int(os.environ.get("RANK", 0))


def model_of(kind=SAGEClassifier, **params):
    usual = {"graph": GRAPH, "max_epochs": 5, "random_state": 0, "device": "cpu"}
    return kind(**usual | {"distributed": True} | params)


def same_steps():
    return {
        name: model_of(kind, **params).fit(**data)
        for name, (kind, params, data) in SAME_STEPS.items()
    }


class Noise(Callback):
    """Records a score that each process sees differently."""

    def on_epoch_end(self, net, **kwargs):
        net.history.record("noise", len(net.history) * (-1) ** rank())


TROUBLE = SimpleNamespace(action=None, epochs=set())


class Trouble(Callback):
    """Notes its epochs, and calls ``TROUBLE.action`` in the middle of the fourth."""

    def on_batch_end(self, net, **kwargs):
        TROUBLE.epochs.add(len(net.history))
        if len(net.history) == 4 and TROUBLE.action:
            TROUBLE.action()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fail():
    raise ZeroDivisionError("trouble")


def troubled(**params):
    return model_of(batch_size=32, max_epochs=6, callbacks=[Trouble()], **params)


def sampled(**params):
    return model_of(batch_size=32, fanout=5, max_epochs=10, **params).fit(**TRAIN)


def unseeded():
    projection = GaussianRandomProjection(6)
    settings = {"norm": "batch", "early_stopping": True, "patience": 2, "lr": 0.1}
    return sampled(random_state=None, preprocessor=projection, **settings)


def attention():
    return sampled(kind=GATClassifier)


def table():
    projection = GaussianRandomProjection(6)
    model = model_of(graph=NeighborsGraph(), preprocessor=projection, random_state=None)
    return model.fit(GRAPH.features, Y)


def thinned():
    settings = {"objective": "decorrelation", "batch_size": 99, "random_state": None}
    return model_of(SAGEEmbedder, **SMALL, **settings).fit(IDS)


def continued():
    return sampled(random_state=None, warm_start=True).fit(**TRAIN)


def stopped():
    return sampled(callbacks=[Noise(), EarlyStopping("noise", patience=2)])


def shown():
    with redirect_stderr(io.StringIO()) as screen:
        sampled(verbose=1)
    return screen.getvalue()


def other_labels():
    return model_of().fit(IDS[:101], np.roll(Y[:101], rank()))


def other_rate():
    return model_of(lr=0.01 + rank()).fit(**TRAIN)


def other_preprocessing():
    scaler = FunctionTransformer(lambda X: X * (1 + rank()))
    return model_of(preprocessor=scaler).fit(**TRAIN)


def apart():
    return model_of(distributed=False, random_state=rank()).fit(**TRAIN)


def compiler_is_loaded():
    return "torch._dynamo" in sys.modules


def uninterrupted():
    return troubled().fit(**TRAIN)


def one_raises():
    """Process 1 lives on, until process 0 has got out of the fit."""
    TROUBLE.action, sign = fail if rank() else None, FOLDER / "out"
    try:
        troubled(checkpoint=FOLDER / f"kept-{rank()}").fit(**TRAIN)
    finally:
        TROUBLE.action, deadline = None, time.monotonic() + 60
        while rank() and not sign.exists():
            assert time.monotonic() < deadline, "process 0 hangs"
            time.sleep(0.01)
        sign.touch()


def resumed():
    TROUBLE.action = None
    return troubled(checkpoint=FOLDER / f"kept-{rank()}").fit(**TRAIN)


def validated_rows():
    exact = Batcher.exact
    with patch.object(Batcher, "exact", autospec=True, side_effect=exact) as spy:
        scoring = [EpochScoring("accuracy"), BatchScoring("accuracy", name="batchwise")]
        model_of(batch_size=64, max_epochs=1, callbacks=scoring).fit(**TRAIN, **VALID)
    return len(spy.call_args.args[1])


def sampling_raises():
    def third_fails(*args, usual=Batcher.sampled):
        if next(calls) == 2 and rank():
            raise RuntimeError("trouble")
        return usual(*args)

    calls = itertools.count()
    with patch.object(Batcher, "sampled", third_fails):
        sampled()


def own_group():
    store = dist.FileStore(str(FOLDER / "store"), 3)
    dist.init_process_group("gloo", store=store, rank=rank(), world_size=3)
    del os.environ["WORLD_SIZE"], os.environ["MASTER_ADDR"]


def one_is_killed():
    TROUBLE.action = die if rank() else None
    return troubled().fit(**TRAIN)


def killed_alone():
    TROUBLE.action = die
    troubled(checkpoint=FOLDER / "killed").fit(**TRAIN)


FITS = [
    *(same_steps, sampled, unseeded, attention, table, thinned, continued, stopped),
    *(shown, other_labels, other_rate, other_preprocessing, apart, uninterrupted),
    *(one_raises, resumed, validated_rows, sampling_raises, compiler_is_loaded),
]
JOBS = {
    "three": (3, [own_group, same_steps]),
    "killed": (2, [one_is_killed, sampled]),
    "alone": (1, [killed_alone]),
}


def run(job, scenarios):
    results = {}
    for scenario in scenarios:
        try:
            results[scenario.__name__] = scenario()
        except Exception as error:
            results[scenario.__name__] = error
    (FOLDER / f"{job}-{rank()}.pkl").write_bytes(pickle.dumps(results))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def fork(job, size, scenarios):
    os.environ.update(
        MASTER_ADDR="127.0.0.1", MASTER_PORT=free_port(), WORLD_SIZE=str(size)
    )
    children = []
    for number in range(size):
        if not (pid := os.fork()):
            os.environ["RANK"] = str(number)
            signal.alarm(120)  # a hang must not outlive the test
            run(job, scenarios)
            os._exit(0)
        children.append(pid)
    codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children]
    print(job, *codes, flush=True)


if __name__ == "__main__":
    from tests import ranks  # pickles must not name __main__

    ranks.FOLDER = FOLDER = Path(sys.argv[1])
    _checkpoint._WORK_PER_WRITE = -1
    if sys.argv[2] == "fits":
        ranks.run("fits", ranks.FITS)
    else:
        ranks.sampled()  # loads the compiled loops
        for job, settings in ranks.JOBS.items():
            ranks.fork(job, *settings)
