"""What kernels and banks share: checked parameters, and a stable stored form."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skgraph._compat.sklearn import validate_parameter_constraints
from skgraph._io import storage
from skgraph._io.storage import restore, store

_Class = TypeVar("_Class", bound=type)


def public(cls: _Class) -> _Class:
    """Make pickles name the class as ``skgraph.kernels.<name>``."""
    return storage.public(cls, "skgraph.kernels")


def check_coefficients(kernel: Any) -> None:
    """Refuse a polynomial whose ``coefficients`` are nested or empty."""
    if np.ndim(kernel.coefficients) != 1 or not len(kernel.coefficients):
        raise ValueError(
            "coefficients must be a flat list with at least one number, as in "
            f"{type(kernel).__name__}([1, -0.5]); got {kernel.coefficients!r}."
        )


class _Tunable(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def _checked(self, eigenvalues: ArrayLike) -> np.ndarray:
        # Unlike _validate_params, this does not inspect the signature on each call.
        name = type(self).__name__
        validate_parameter_constraints(self._parameter_constraints, self.__dict__, name)
        return np.asarray(eigenvalues, dtype=np.float64)

    def __getstate__(self) -> dict[str, Any]:
        return store(self.__dict__)

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update(restore(type(self), stored))


@public
class Kernel(_Tunable):
    """A function of the Laplacian's eigenvalues, with parameters to tune."""

    def __call__(self, eigenvalues: ArrayLike) -> np.ndarray:
        """Return the gain at each eigenvalue."""
        return self._gain(self._checked(eigenvalues))

    def _gain(self, eigenvalues: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@public
class Bank(_Tunable):
    """A low-pass kernel and wavelet kernels that together cover a spectrum."""

    def __call__(
        self, eigenvalues: ArrayLike, n_scales: int = 4, max_eigenvalue: float = 2.0
    ) -> np.ndarray:
        """Return gains of shape (n_scales + 1, n_eigenvalues), from low to high."""
        if n_scales < 1 or max_eigenvalue <= 0:
            raise ValueError(
                f"n_scales and max_eigenvalue must be positive; got {n_scales} and "
                f"{max_eigenvalue}."
            )
        relative = np.atleast_1d(self._checked(eigenvalues)) / max_eigenvalue
        return self._gains(relative.clip(0, 1), n_scales)

    def _gains(self, relative: np.ndarray, n_scales: int) -> np.ndarray:
        """Return the gains on a spectrum that is scaled to [0, 1]."""
        raise NotImplementedError
