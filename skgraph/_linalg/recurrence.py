"""The Chebyshev recurrence and Clenshaw's sum, for NumPy arrays and torch tensors.

Both take an operator S for each step, and ``product(S, x, factor=, plus=)``, which
returns ``factor * S @ x + plus``. An operator may have fewer rows than the one before.
The loops of `skgraph._compiled.linalg.chebyshev` fuse the same steps for whole banks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

_Array = TypeVar("_Array", bound=Any)


def chebyshev_terms(
    product: Callable[..., _Array], operators: Iterable[Any], x: _Array
) -> Iterator[_Array]:
    """Yield ``T_k(S) x`` with the signs + + - -, under which the recurrence only adds.

    So each step is one product, which may overwrite ``plus``.
    """
    older = None
    yield x
    for k, operator in enumerate(operators, 1):
        factor = 1.0 if k == 1 else 2.0 if k % 2 else -2.0
        plus = None if older is None else older[: operator.shape[0]]
        older, x = x, product(operator, x, factor=factor, plus=plus)
        yield x


def with_signs(coefficients: Iterable[_Array]) -> list[_Array]:
    """Give each degree's coefficient the sign of its term in `chebyshev_terms`."""
    return [-value if k // 2 % 2 else value for k, value in enumerate(coefficients)]


def clenshaw_sum(
    product: Callable[..., _Array],
    operators: Sequence[Any],
    term: Callable[[int, int | None], _Array],
) -> _Array:
    """Return ``sum(T_k(S) x_k)``, with one product for each operator.

    ``term(k, n_rows)`` gives the first rows of ``x_k``, or all of them for None.
    """
    k = len(operators)
    older, total = None, term(k, None)
    for operator in operators:
        k, n_rows = k - 1, operator.shape[0]
        plus = term(k, n_rows) if older is None else term(k, n_rows) - older[:n_rows]
        older, total = total, product(operator, total, factor=2 if k else 1, plus=plus)
    return total
