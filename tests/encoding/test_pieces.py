"""The compiled steps of feature scaling equal their formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skgraph._encoding.pieces import transposed
from skgraph._encoding.scaling import learn_scaling, scaled


def table(density, dtype):
    """Columns that are empty, constant and full, among those of some density."""
    rng = np.random.default_rng(0)
    values = rng.integers(-50, 50, (301, 40)) * (rng.random((301, 40)) < density)
    values[:, 5], values[:, 6] = 0, 7
    values[:, [0, 20, 39]] = rng.integers(6, size=(301, 3))
    return values.astype(dtype)


def unsorted(values):
    matrix = sparse.csr_array(values[:, ::-1])
    arrays = matrix.data, values.shape[1] - 1 - matrix.indices, matrix.indptr
    return sparse.csr_array(arrays, values.shape)


def with_stored_zeros(values):
    matrix = sparse.csr_array(np.ones_like(values))
    matrix.data = values.ravel()
    return matrix


def dense(piece):
    return piece.toarray() if sparse.issparse(piece) else piece


FORMS = np.array, np.asfortranarray, sparse.csr_array, unsorted, with_stored_zeros


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("density", [0.05, 0.9])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "longdouble"])
def test_scaling_follows_its_formula(form, density, dtype, monkeypatch):
    monkeypatch.setattr("skgraph._encoding.pieces._CHUNK_SIZE", 500)
    monkeypatch.setattr("skgraph._compiled.threads.BLOCK_WORK", 10_000)
    values, rows = table(density, dtype), np.array([300, 4, 4, 0, 77])
    found = learn_scaling(form(values), True)
    assert found["keep_sparse"] == (density < 0.2)

    x = values.astype(float)
    is_full = (x != 0).mean(axis=0) > 0.5
    offset = np.median(x, axis=0) * is_full * (np.ptp(x, axis=0) > 0)
    assert_array_equal(found["offset"], offset)
    sizes = np.ma.masked_equal(abs(x - offset), 0)
    unit = 4 * np.exp(np.ma.log(sizes).mean(axis=0).filled(0))
    unit[6] = 7
    assert_allclose(found["unit"], unit)

    expected = found["gain"] * np.arcsinh((x - offset) / unit)
    assert_allclose((expected**2).sum(axis=1).mean(), 2 * is_full.sum(), 1e-5)
    assert_allclose(dense(scaled(form(values), rows, **found)), expected[rows], 1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_columns_become_rows(form, dtype, monkeypatch):
    monkeypatch.setattr("skgraph._encoding.pieces._CHUNK_SIZE", 500)
    values = table(0.3, dtype)
    rows, columns = np.arange(3, 300, 2), np.array([0, 7, 39])
    expected = values[np.ix_(rows, columns)].T
    assert_array_equal(transposed(form(values), rows, columns), expected)


@pytest.mark.parametrize("density", [0.05, 0.9])
@pytest.mark.parametrize("dtype", [bool, "f2", "longdouble"])
def test_rows_of_zeros_and_ones_get_length_one(density, dtype):
    values = (table(density, int) != 0).astype(dtype)
    found = dense(scaled(values, np.arange(301), **learn_scaling(values, True)))
    assert_allclose(np.linalg.norm(found, axis=1), 1, 1e-6)
