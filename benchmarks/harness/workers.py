"""Call functions in other interpreters, which may have other libraries."""

import atexit
import os
import pickle
import sys
from functools import cache
from subprocess import PIPE, Popen


class Worker:
    """An interpreter that answers calls. ``python`` is a variable that names it."""

    def __init__(self, python=None):
        path = os.environ[python] if python else sys.executable
        self.process = Popen([path, "-m", __name__], stdin=PIPE, stdout=PIPE)

    def __call__(self, function, *args):
        pickle.dump((function, args), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def close(self):
        self.process.communicate()


@cache
def shared_worker(python, is_skgraph):
    """Return a worker that lasts, since imports take longer than most jobs."""
    worker = Worker(python)
    atexit.register(worker.close)
    return worker


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a library prints must not get among the answers
        while sys.stdin.buffer.peek(1):
            function, args = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*args), answers)
            answers.flush()
