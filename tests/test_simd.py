"""SIMD loops on CPUs that have no masked loads, such as Apple's."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests import generic_cpu
from tests.generic_cpu import MATRIX, PAIRS, WIDTHS, features

MASKED_LOAD = """
declare <16 x float> @llvm.masked.load.v16f32.p0(ptr, i32, <16 x i1>, <16 x float>)
define <16 x float> @load(ptr %at, <16 x i1> %mask, <16 x float> %rest) {
  %x = call <16 x float> @llvm.masked.load.v16f32.p0(
    ptr %at, i32 1, <16 x i1> %mask, <16 x float> %rest)
  ret <16 x float> %x
}
"""


@pytest.fixture(scope="module")
def generic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generic")
    cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-m", "tests.generic_cpu", folder / "found"],
        cwd=Path(__file__).parents[1],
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


def branches_on_apple_m1(code):
    """Compile LLVM's portable code; count the branches of the first function."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple("arm64-apple-darwin")
    except RuntimeError:
        pytest.skip("this llvmlite has no arm64 target")
    machine = target.create_target_machine(cpu="apple-m1", opt=3)
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    function = machine.emit_assembly(module).split("End function")[0]
    return len(re.findall(r"^\s+(?:b\.\w+|[ct]bn?z)\s", function, re.MULTILINE))


def test_apple_m1_gets_no_branch_for_each_lane(generic):
    """Two loads or stores of 16 lanes take fewer branches than one masked load."""
    emulated = branches_on_apple_m1(MASKED_LOAD)
    assert branches_on_apple_m1(generic["code"]["move"]) < 16 <= emulated


@pytest.mark.parametrize(
    "loop", ["sparse_product", "heads_product", "dense_dots", "dot_scores"]
)
def test_loops_compile_for_apple_m1_without_masked_moves(loop, generic):
    assert not re.search(r"llvm\.masked\.(load|store)", generic["code"][loop])
    assert branches_on_apple_m1(generic["code"][loop]) > 0


def test_masked_moves_are_kept_where_the_cpu_has_them():
    codegen = generic_cpu.move.targetctx.codegen()
    if "+avx" not in codegen.magic_tuple()[2].split(","):
        pytest.skip("needs a CPU with AVX")
    generic_cpu.moved("f4", 19, 3)
    (code,) = generic_cpu.move.inspect_llvm().values()
    assert "llvm.masked.load" in code
    assert "llvm.masked.store" in code
