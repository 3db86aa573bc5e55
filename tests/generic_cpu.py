"""What `test_simd.py` runs in a process that compiles for a CPU without extensions."""

import ctypes
import mmap
import os
import pickle
import sys
from pathlib import Path

import numba
import numpy as np
from scipy import sparse

from skgraph._compiled import simd
from skgraph._compiled.attention import dot_scores, heads_product
from skgraph._compiled.pairs import dense_dots
from skgraph._compiled.product import sparse_product

WIDTHS = [*range(1, 19), 31, 33, 47, 64, 127]
MATRIX = sparse.csr_array(np.random.default_rng(0).poisson(1, (9, 9)), dtype="f4")
PAIRS = np.column_stack(MATRIX.tocoo().coords)
COUNTS = range(-2, 20)


def features(width):
    return np.random.default_rng(width).normal(size=(9, width)).astype("f4")


def before_a_guard_page(array):
    """Copy an array to where, except on Windows, touching what follows is a crash."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    if os.name == "posix":
        page = ctypes.c_void_p(memory.ctypes.data + size)
        assert not ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), 0)
    copy = np.ndarray(array.shape, array.dtype, memory, size - array.nbytes)
    copy[:] = array
    return copy


@numba.njit
def move(source, row, count, target):
    """Load ``count`` items, then store all lanes, and then ``count`` of them."""
    vector = simd.load(source, row, 0, count, simd.zeros(source, 16))
    simd.store(target, 0, 0, 16, vector)
    simd.store(target, 1, 0, count, vector)


def moved(dtype, row, count):
    source = np.arange(1, 1 + 20 * max(count, 1), dtype=dtype).reshape(20, -1)
    target = np.full((2, 24), -1, dtype)
    move(before_a_guard_page(source), row, count, target)
    return source[row], target


def products(width):
    x, product, heads = (before_a_guard_page(features(width)) for _ in range(3))
    dots, scores = np.empty(MATRIX.nnz, "f4"), np.empty((MATRIX.nnz, 1), "f4")
    edges = MATRIX.indptr, MATRIX.indices
    sparse_product(*edges, MATRIX.data, x, 2.0, x, product, 0, 9)
    heads_product(*edges, MATRIX.data.reshape(-1, 1), x, heads)
    dense_dots(x, PAIRS, dots, 0, len(PAIRS))
    dot_scores(*edges, x, x, scores)
    return product, heads, dots, scores.ravel()


if __name__ == "__main__":
    cases = [(t, row, n) for t in ("f4", "f8") for row in (0, 19) for n in COUNTS]
    found = {
        "moves": {case: moved(*case) for case in cases},
        "products": {width: products(width) for width in WIDTHS},
    }
    loops = move, sparse_product, heads_product, dense_dots, dot_scores
    found["code"] = {f.__name__: f.inspect_llvm(f.signatures[0]) for f in loops}
    Path(sys.argv[1]).write_bytes(pickle.dumps(found))
