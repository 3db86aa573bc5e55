"""Run a part of a case under a time limit, and keep what it has found by then."""

import multiprocessing
from contextlib import suppress
from time import monotonic

import psutil


def within(seconds, function, *args):
    """Call ``function(send, *args)`` in a new interpreter.

    Return what it has sent, and why it did not finish, or None.
    """
    context, found = multiprocessing.get_context("spawn"), []
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(theirs, function, args))
    deadline = monotonic() + seconds
    process.start()
    theirs.close()
    try:
        while (left := deadline - monotonic()) > 0 and ours.poll(left):
            if (item := ours.recv()) is None:
                return found, None
            found.append(item)
        return found, f"stopped after {seconds} s"
    except (EOFError, BrokenPipeError):
        return found, "failed"
    finally:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.join(2)
        ours.close()


def _run(pipe, function, args):
    function(pipe.send, *args)
    pipe.send(None)
