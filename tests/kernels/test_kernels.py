import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from skgraph import kernels as k
from tests.filter_reference import adjacency_of

X = np.linspace(0, 2, 2001)
FORMULAS = [
    (k.Heat(3), np.exp(-3 * X)),
    (k.Tikhonov(2), 1 / (1 + 2 * X)),
    (k.LowPass(0.7, steepness=4), 1 / (1 + (X / 0.7) ** 4)),
    (k.HighPass(0.7), 1 - 1 / (1 + (X / 0.7) ** 8)),
    (k.BandPass(0.5, 1), (1 - 1 / (1 + (2 * X) ** 8)) / (1 + X**8)),
    (k.Gaussian(1, 0.3), np.exp(-((X - 1) ** 2) / 0.09)),
    (k.Polynomial([1, -2, 3]), 1 - 2 * X + 3 * X**2),
]
WARPED = k.SpectrumAdapted(k.HalfCosine(), distribution=[0, 0.6, 0.6, 1])
BANKS = [k.Spline(), k.MexicanHat(10), k.Meyer(), k.Itersine(), k.HalfCosine(), WARPED]


@pytest.mark.parametrize(("kernel", "expected"), FORMULAS)
def test_formulas(kernel, expected):
    assert_allclose(kernel(X), expected, atol=1e-14)


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in FORMULAS] + BANKS, ids=repr)
def test_copies_agree_and_pickles_name_the_public_module(kernel):
    stored = pickle.dumps(kernel)
    assert b"kernels._" not in stored
    assert_allclose(pickle.loads(stored)(X), kernel(X))
    assert_allclose(clone(kernel)(X), kernel(X))


@pytest.mark.parametrize(
    ("n_scales", "bounds"), [(4, (0.687, 1.994)), (5, (1.281, 2.123))]
)
def test_frame_bounds_of_hammonds_bank(n_scales, bounds):
    total = (k.Spline()(np.linspace(0, 2, 100_001), n_scales) ** 2).sum(axis=0)
    assert_allclose([total.min(), total.max()], bounds, atol=5e-4)


@pytest.mark.parametrize(
    ("bank", "total"),
    [(k.Meyer(), 1), (k.Itersine(), 1), (k.HalfCosine(), 9 / 8), (WARPED, 9 / 8)],
)
@given(n_scales=st.integers(2, 12), top=st.floats(1e-3, 1e4))
def test_tight_banks(bank, total, n_scales, top):
    gains = bank(X * top / 2, n_scales, top)
    assert gains.shape == (n_scales + 1, len(X))
    assert_allclose((gains**2).sum(axis=0), total)


@pytest.mark.parametrize(
    "name", ["Spline", "MexicanHat", "Meyer", "Itersine", "HalfCosine"]
)
def test_banks_equal_pygsp(name):
    pygsp = pytest.importorskip("pygsp")
    graph = pygsp.graphs.Graph(adjacency_of(nx.karate_club_graph()))
    graph.compute_fourier_basis()
    theirs = getattr(pygsp.filters, name.replace("Spline", "Abspline"))(graph, Nf=6)
    ours = getattr(k, name)()(graph.e, 5, graph.lmax)
    assert_allclose(ours, theirs.evaluate(graph.e), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.Heat(-1)(X), "'scale' parameter"),
        (lambda: k.LowPass(0)(X), "'cutoff' parameter"),
        (lambda: k.BandPass(1, 0.5)(X), "must be below high"),
        (lambda: k.Polynomial([])(X), "at least one number"),
        (lambda: k.HalfCosine()(X, 1), "n_scales >= 2"),
        (lambda: k.Meyer()(X, 0), "must be positive"),
        (lambda: k.SpectrumAdapted()(X), "To estimate it from a graph"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
