"""What `test_simd.py` runs in a process that compiles for a CPU without extensions."""

import ctypes
import mmap
import os
import pickle
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numba
import numpy as np
from scipy import sparse

from skgraph._compiled import simd
from skgraph._compiled.linalg.product import sparse_product
from skgraph._compiled.nn.attention import dot_scores, heads_product
from skgraph._compiled.nn.pairs import dense_dots

WIDTHS = [*range(1, 19), 31, 33, 47, 64, 127]
MATRIX = sparse.csr_array(np.random.default_rng(0).poisson(1, (9, 9)), dtype="f4")
PAIRS = np.column_stack(MATRIX.tocoo().coords)
COUNTS = range(-2, 20)
MASKED_LOAD = """
declare <64 x float> @llvm.masked.load.v64f32.p0(ptr, i32, <64 x i1>, <64 x float>)
define <64 x float> @load(ptr %at, <64 x i1> %mask, <64 x float> %rest) {
  %x = call <64 x float> @llvm.masked.load.v64f32.p0(
    ptr %at, i32 1, <64 x i1> %mask, <64 x float> %rest)
  ret <64 x float> %x
}
"""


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


@numba.njit
def copy_64(source, count, target):
    vector = simd.load(source, 0, 0, count, simd.zeros(source, 64))
    simd.store(target, 0, 0, count, vector)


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


def for_apple_m1(loops):
    """Return the assembly of each compiled loop, and that of a masked load."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple("arm64-apple-darwin")
    except RuntimeError:
        return {}
    machine = target.create_target_machine("apple-m1", codemodel="default")
    codes = {f.__name__: f.inspect_llvm(f.signatures[0]) for f in loops}
    found = {}
    for name, code in (codes | {"masked": MASKED_LOAD}).items():
        # numba's reference counts have been turned into an x86 instruction by now.
        module = llvm.parse_assembly(code.replace("@llvm.x86.", "@x86."))
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        found[name] = machine.emit_assembly(module).split("End function")[0]
    return found


if __name__ == "__main__":
    cases = [(t, row, n) for t in ("f4", "f8") for row in (0, 19) for n in COUNTS]
    found = {
        "moves": {case: moved(*case) for case in cases},
        "products": {width: products(width) for width in WIDTHS},
    }
    copy_64(features(3), 3, features(3))
    loops = copy_64, sparse_product, heads_product, dense_dots, dot_scores
    found["apple-m1"] = for_apple_m1(loops)
    Path(sys.argv[1]).write_bytes(pickle.dumps(found))
