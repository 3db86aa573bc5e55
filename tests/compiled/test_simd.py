"""SIMD loops on CPUs that have no masked loads, such as Apple's."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import generic_cpu
from tests.generic_cpu import MATRIX, PAIRS, WIDTHS, features


@pytest.fixture(scope="module")
def generic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generic")
    cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-m", "tests.generic_cpu", folder / "found"],
        cwd=Path(__file__).parents[2],
        env=os.environ | cpu | {"NUMBA_CACHE_DIR": str(folder)},
        check=True,
        timeout=600,
    )
    return pickle.loads((folder / "found").read_bytes())


def test_a_tail_is_moved_and_nothing_beyond_it(generic):
    assert len(generic["moves"]) == 4 * len(generic_cpu.COUNTS)
    for (_, _, count), (row, target) in generic["moves"].items():
        count = np.clip(count, 0, 16)
        expected = np.full(target.shape, -1)
        expected[0, :16] = 0
        expected[:, :count] = row[:count]
        assert_array_equal(target, expected)


def test_a_build_for_a_generic_cpu_equals_numpy(generic):
    for width in WIDTHS:
        x = features(width).astype(float)
        product, dots = MATRIX.toarray() @ x, (x @ x.T)[tuple(PAIRS.T)]
        expected = 2 * product + x, product, dots, dots
        for ours, theirs in zip(generic["products"][width], expected, strict=True):
            assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.fixture
def apple_m1(generic):
    if not generic["apple-m1"]:
        pytest.skip("this llvmlite has no arm64 target")
    return generic["apple-m1"]


def n_branches(assembly):
    return len(re.findall(r"^\s+(?:b\.\w+|[ct]bn?z)\s", assembly, re.MULTILINE))


def n_lane_moves(assembly):
    return len(re.findall(r"^\s+(?:ld1|st1)\.s\s.*\}\[\d\]", assembly, re.MULTILINE))


def test_apple_m1_gets_no_branch_for_each_lane(apple_m1):
    """A load and a store of 64 lanes take fewer branches than one masked load."""
    assert n_branches(apple_m1["copy_64"]) < 48
    assert n_branches(apple_m1["masked"]) >= 64


@pytest.mark.parametrize(
    "loop", ["sparse_product", "heads_product", "dense_dots", "dot_scores"]
)
def test_loops_on_apple_m1_move_whole_vectors(loop, apple_m1):
    assert re.search(r"(fmla|fmul)\.4s", apple_m1[loop])
    assert n_lane_moves(apple_m1[loop]) == 0 < n_lane_moves(apple_m1["masked"])


def test_masked_moves_are_kept_where_the_cpu_has_them():
    codegen = generic_cpu.move.targetctx.codegen()
    if "+avx" not in codegen.magic_tuple()[2].split(","):
        pytest.skip("needs a CPU with AVX")
    generic_cpu.moved("f4", 19, 3)
    (code,) = generic_cpu.move.inspect_llvm().values()
    assert "llvm.masked.load" in code
    assert "llvm.masked.store" in code
