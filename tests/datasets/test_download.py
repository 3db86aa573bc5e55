"""Downloads from a server on loopback that cuts them, stalls or is busy."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from skgraph.datasets import _download

CONTENT = bytes(range(256)) * 100
SHA256 = hashlib.sha256(CONTENT).hexdigest()
FAULTS = [
    "cut",
    "cut chunk",
    "cut unannounced",
    "stall",
    "silence",
    "hang up",
    429,
    503,
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault, half = self.server.faults.pop(0), CONTENT[: len(CONTENT) // 2]
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault not in ("silence", "hang up"):
            self.send_response(200)
            if fault == "cut chunk":
                self.send_header("Transfer-Encoding", "chunked")
                half = b"%x\r\n%b" % (len(CONTENT), half)
            elif fault != "cut unannounced":
                self.send_header("Content-Length", len(CONTENT))
            self.end_headers()
            self.wfile.write(half if fault else CONTENT)
        if fault in ("stall", "silence"):
            self.server.is_over.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A server that commits the ``faults`` in turn; None is a sound answer."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_download, "_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(_download, "_PAUSE_SECONDS", 0)

    def read(n_retries, sha256=SHA256):
        url = f"http://127.0.0.1:{server.server_port}"
        return _download.read_verified(
            tmp_path / "a", sha256, "f", True, url, n_retries
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.is_over = [], threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield SimpleNamespace(faults=server.faults, read=read)
        server.is_over.set()
        server.shutdown()
        thread.join()


def test_every_fault_is_retried(source, tmp_path):
    source.faults += [*FAULTS, None]
    with pytest.warns(UserWarning, match="Retry downloading") as retries:
        assert source.read(len(FAULTS)) == CONTENT
    assert len(retries) == len(FAULTS)
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_last_fault_names_the_remedies_and_leaves_no_file(fault, source, tmp_path):
    source.faults += ["cut", fault, None]
    with (
        pytest.warns(UserWarning, match="Retry downloading"),
        pytest.raises(OSError, match="(?s)Could not get.*base_url=.*copy the files"),
    ):
        source.read(1)
    assert source.faults == [None]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", ["cut", "cut chunk"])
def test_a_cut_is_noticed_without_a_checksum(fault, source):
    source.faults += [fault, None]
    with pytest.warns(UserWarning, match="IncompleteRead"):
        assert source.read(1, sha256=None) == CONTENT


def test_a_missing_file_is_asked_for_once(source):
    source.faults += [404, None]
    with pytest.raises(OSError, match="Could not get.*404"):
        source.read(3)
    assert source.faults == [None]
