"""A Dask cluster on loopback, and the bytes that its processes receive."""

from contextlib import contextmanager

from distributed import Client, LocalCluster, WorkerPlugin
from distributed.comm import tcp


class Meter(WorkerPlugin):
    """Counts the bytes of all messages that a worker reads from its sockets."""

    name = "meter"

    def setup(self, worker):
        read, worker.bytes_read = tcp.from_frames, 0

        def counting(frames, *args, **kwargs):
            worker.bytes_read += sum(memoryview(frame).nbytes for frame in frames)
            return read(frames, *args, **kwargs)

        tcp.from_frames = counting


@contextmanager
def local_client(n_workers=2, threads_per_worker=1):
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            n_workers=n_workers,
            threads_per_worker=threads_per_worker,
            # Even without a dashboard, a scheduler wants port 8787 for itself.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        client.register_plugin(Meter())
        yield client


def bytes_read(client):
    """Return what each worker has received since the last look."""

    def take(dask_worker):
        count, dask_worker.bytes_read = dask_worker.bytes_read, 0
        return count

    return list(client.run(take).values())
