"""Numbering ids and sorting edges, on the inputs that take their faster ways."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skgraph.graph._convert import factorize as module
from skgraph.graph._sorting import by_key, sort_rows

TEXTS = ["", "a", "a" * 7, "a" * 8, "a" * 9, "a" * 16, "ab" * 4 + "ba" * 4, "é", "😀 "]


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize("odd", ["a" * 15, None, 7, "x\0y"])
def test_many_texts_are_numbered_as_by_pandas(dtype, odd):
    rng = np.random.default_rng(0)
    ids = np.array([*TEXTS, *(f"customer {i}" for i in range(150_000))], object)
    cells = ids[rng.integers(len(ids), size=module._MANY_TEXTS.start)]
    cells[:18], cells[-2] = TEXTS * 2, odd
    cells = pd.Series(cells, dtype=dtype)
    codes, distinct = module.factorize(cells[::2], cells[1::2])
    expected_codes, expected = cells.factorize()
    assert_array_equal(codes, expected_codes)
    pd.testing.assert_index_equal(distinct, expected)


@pytest.mark.parametrize("bound", [1, 5, 2**20, 2**31, 2**62])
@pytest.mark.parametrize("size", [0, 1, 300])
@pytest.mark.parametrize("n_columns", [1, 2])
def test_rows_are_sorted_stably(bound, size, n_columns):
    rng = np.random.default_rng(0)
    columns = rng.choice(rng.integers(bound, size=9), (n_columns, size))
    order, *in_order = sort_rows(*columns)
    assert_array_equal(order, np.lexsort(columns[::-1]))
    assert_array_equal(in_order, columns[:, order])


@pytest.mark.parametrize("size", [0, 10, 1000])
def test_each_key_has_its_start(size):
    keys = np.random.default_rng(0).choice([1, 2, 4], size)
    assert_array_equal(by_key(keys, 6)[1], [(keys < key).sum() for key in range(7)])
