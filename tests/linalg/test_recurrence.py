"""The generic Chebyshev recurrences, against the cosines of the eigenvalues."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skgraph._linalg.recurrence import chebyshev_terms, clenshaw_sum, with_signs

RNG = np.random.default_rng(0)
BASIS, ANGLES = np.linalg.qr(RNG.normal(size=(6, 6)))[0], RNG.uniform(0, np.pi, 6)


def polynomial(k):
    return BASIS * np.cos(k * ANGLES) @ BASIS.T


def product(operator, x, factor, plus):
    return factor * operator @ x + (0 if plus is None else plus)


@pytest.mark.parametrize("order", range(7))
def test_both_recurrences_give_the_polynomials(order):
    inputs, operators = RNG.normal(size=(order + 1, 6, 2)), [polynomial(1)] * order
    terms = with_signs(chebyshev_terms(product, operators, inputs[0]))
    expected = np.array([polynomial(k) for k in range(order + 1)])
    assert_allclose(terms, expected @ inputs[0], atol=1e-12)
    total = clenshaw_sum(product, operators, lambda k, n_rows: inputs[k, :n_rows])
    assert_allclose(total, (expected @ inputs).sum(axis=0), atol=1e-12)
