import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.testing import assert_close

from skgraph._compiled.threads import limit_threads, map_blocks
from skgraph._training.optimizer import Adam
from skgraph.nn import SparseMatrix, propagate
from skgraph.nn._ops import backend
from skgraph.nn._ops.csr import CompiledCSR, TorchCSR
from skgraph.nn._ops.dropout import Activation
from skgraph.nn._ops.sparse import on_device

CPU = torch.device("cpu")
PATHS = pytest.mark.parametrize("numba", [True, False], ids=["numba", "torch"])


def random_matrix(shape, seed=0, density=0.3):
    return sparse.random_array(shape, density=density, rng=seed, dtype="f4").tocsr()


def value_and_gradients(function, *inputs):
    inputs = [x.clone().requires_grad_() for x in inputs]
    out = function(*inputs)
    upstream = torch.arange(out.numel(), dtype=out.dtype).view_as(out).cos()
    return out, *torch.autograd.grad(out, inputs, upstream)


@pytest.mark.parametrize("width", [1, 7, 16, 17, 64, 83, 150])
@given(
    st.integers(1, 12),
    st.integers(1, 12),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([torch.float32, torch.float64]),
    st.booleans(),
)
def test_both_paths_equal_dense_torch(
    width, n_rows, n_columns, density, dtype, one_row
):
    matrix = random_matrix((n_rows, n_columns), width, density)
    generator = torch.Generator().manual_seed(width)
    x = torch.randn(width, n_columns, dtype=dtype, generator=generator).T
    plus = torch.randn(n_rows, width, dtype=dtype, generator=generator)
    plus = plus[0] if one_row else plus
    dense = torch.tensor(matrix.toarray(), dtype=dtype)
    expected = value_and_gradients(lambda x, b: 2 * dense @ x + b, x, plus)
    for kind in CompiledCSR, TorchCSR:
        ours = SparseMatrix(kind(matrix, CPU, None))
        found = value_and_gradients(
            lambda x, b, ours=ours: propagate(ours, x, factor=2, plus=b), x, plus
        )
        assert_close(found, expected)


def test_second_derivatives():
    matrix = SparseMatrix.from_scipy(random_matrix((4, 5)))
    x = torch.ones(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: propagate(matrix, x) ** 2, x)


@pytest.mark.parametrize(
    ("x", "plus"),
    [
        (torch.ones(4, 3), None),
        (torch.ones(5), None),
        (torch.ones(5, 3, dtype=torch.half), None),
        (torch.ones(5, 3), torch.ones(2)),
        (torch.ones(5, 3), torch.ones(3, 3)),
        (torch.ones(5, 3), torch.ones(3, dtype=torch.float64)),
    ],
)
def test_mismatches_never_reach_the_compiled_loop(x, plus):
    with pytest.raises(ValueError, match="must be"):
        propagate(SparseMatrix.from_scipy(random_matrix((4, 5))), x, plus=plus)


@PATHS
def test_sparse_dropout_hits_the_same_entries_in_every_view(numba, monkeypatch):
    monkeypatch.setattr(backend, "uses_numba", lambda _: numba)
    matrix = random_matrix((200, 100))
    dropped = on_device(matrix, CPU, np.arange(200))._dropped(0.25, 7)
    values = propagate(dropped, torch.eye(100))
    assert_close(propagate(dropped.T, torch.eye(200)).T, values)
    assert_close(propagate(dropped.head(50).T, torch.eye(50)).T, values[:50])
    kept = values != 0
    assert kept.sum() / matrix.nnz == pytest.approx(0.75, abs=0.02)
    assert_close(values[kept], torch.tensor(matrix.toarray())[kept] / 0.75)


@PATHS
@pytest.mark.parametrize("relu", [True, False])
def test_dense_dropout(numba, relu, monkeypatch, tiny_blocks):
    monkeypatch.setattr(backend, "uses_numba", lambda _: numba)
    x, nodes = torch.randn(500, 70, generator=torch.Generator()), np.arange(500)
    out, grad = value_and_gradients(
        lambda x: Activation(x, 0.25, nodes, 3, relu).result(), x
    )
    kept = out != 0
    assert_close((out, grad), value_and_gradients(lambda x: x * kept / 0.75, x))
    assert kept.float().mean() == pytest.approx(0.375 if relu else 0.75, abs=0.01)
    assert (out.min() >= 0) == relu


def test_hashed_dropout_is_independent_across_rows_columns_and_seeds():
    ones, nodes = torch.ones(2000, 64), np.arange(2000)
    first, second = (Activation(ones, 0.5, nodes, s).result() - 1 for s in (1, 2))
    pairs = (first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])
    assert max(abs((a * b).mean()) for a, b in pairs) < 0.01
    assert first.mean(0).abs().max() < 0.1


@PATHS
def test_adam_equals_torchs(numba, monkeypatch, tiny_blocks):
    monkeypatch.setattr(backend, "uses_numba", lambda _: numba)
    results = []
    for kind in Adam, torch.optim.Adam:
        weight = torch.linspace(-1, 1, 600).view(20, 30).requires_grad_()
        optimizer = kind([{"params": [weight], "weight_decay": 0.1}], lr=0.01)
        for _ in range(30):
            optimizer.zero_grad()
            (weight.T @ weight).sin().sum().backward()
            optimizer.step()
        results.append(weight)
    assert_close(*results, atol=1e-4, rtol=0)


def test_blocks_cover_the_rows_and_errors_come_back(tiny_blocks):
    with limit_threads(3):
        blocks = map_blocks(lambda start, stop: range(start, stop), 101, work=10**5)
        assert len(blocks) > 3
        assert [row for block in blocks for row in block] == list(range(101))
        with pytest.raises(ZeroDivisionError):
            map_blocks(lambda start, stop: 1 / (101 - stop), 101, work=10**5)
