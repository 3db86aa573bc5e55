import gc
import os
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("SKGRAPH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKGRAPH_TEST_DATA does not name a folder of real data sets")
    return Path(folder)


def pytest_configure(config):
    """Hide any GPU, also from subprocesses: other tests expect the CPU's results."""
    if not re.match(r"gpu($| and )", config.option.markexpr):
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # Windows would drop an empty value
    # Idle threads of OpenMP and OpenBLAS would spin on the core of the other worker.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # 2**18 cycles
    gc.set_threshold(50_000)  # imports and numba make many objects, and few cycles


def pytest_collection_modifyitems(items):
    """Begin with the longest test, so that no worker waits for it at the end."""
    items.sort(key=lambda item: not item.name.startswith("test_the_site_builds"))


def pytest_collection_finish():
    """Spare the garbage collector the libraries and the tests, which stay anyway."""
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device, and -m gpu")


@pytest.fixture
def torch_path(monkeypatch):
    """Make the CPU run the code that other devices run."""
    monkeypatch.setattr("skgraph.nn._ops.backend.uses_numba", lambda device: False)


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Make small jobs take the threaded paths of large ones."""
    monkeypatch.setattr("skgraph._compiled.threads.BLOCK_WORK", 500)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An empty mirror on loopback, and the arguments that point a fetcher at it."""
    folder, requests = tmp_path / "mirror", []
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        url = f"http://127.0.0.1:{server.server_port}/"
        yield SimpleNamespace(
            folder=folder,
            cache=tmp_path / "home" / "planetoid",
            requests=requests,
            options={"data_home": tmp_path / "home", "base_url": url, "n_retries": 0},
        )
        server.shutdown()
        thread.join()
