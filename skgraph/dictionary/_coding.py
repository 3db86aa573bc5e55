"""What a fitted dictionary does: code, rebuild, fill in and score signals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import check_array

from skgraph._base.estimator import check_fitted
from skgraph._compat.sklearn import validate_parameter_constraints
from skgraph._compiled.bounds import checked
from skgraph._compiled.threads import map_blocks
from skgraph._encoding.outliers import Fences, without_outliers
from skgraph._memory import require_memory
from skgraph._progress import ProgressBar
from skgraph._typing import ArrayLike, MatrixLike
from skgraph._validation.columns import column_names
from skgraph._validation.signals import FLOATS
from skgraph.dictionary._blend import alternatives
from skgraph.dictionary._codes.atoms import Atoms
from skgraph.dictionary._codes.lasso import Lasso
from skgraph.dictionary._codes.omp import Pursuit
from skgraph.dictionary._fitted import FittedDictionary

_MAX_DEFAULT_NONZERO = 32
_HELD_OUT = 0.2
_SET_AFTER_FIT = "algorithm", "n_nonzero_coefs", "alpha", "fill", "n_jobs"


class SparseCoding(FittedDictionary):
    """A transformer from signals to codes. Its subclass finds the kernels."""

    algorithm: str
    n_nonzero_coefs: int | None
    alpha: float
    fill: str
    sparse_output: bool
    verbose: int
    scale_: float
    _family: str
    _gap_caution: float
    _shares: np.ndarray | None
    _fences: Fences | None

    def transform(self, X: MatrixLike) -> np.ndarray | sparse.csr_array:
        """Return the codes, of shape (n_signals, n_kernels * n_nodes).

        Column ``kernel * n_nodes + i`` belongs to the atom on ``graph.nodes[i]``.
        """
        signals = self._signals(X)
        shape = len(signals), self._inverse_lengths.size
        if not self.sparse_output:
            require_memory(
                shape[0] * shape[1] * signals.itemsize,
                f"A dense array of codes, of shape {shape},",
                "Set sparse_output=True.",
            )
        with self._threads():
            codes = self._code(self._atoms(), signals).astype(signals.dtype, copy=False)
            return codes if self.sparse_output else _dense(codes)

    def inverse_transform(self, X: MatrixLike) -> np.ndarray:
        """Return the signals that have the codes ``X``, dense or sparse."""
        check_fitted(self)
        X = checked(X, "X")
        codes = check_array(X, "csr", dtype=FLOATS, input_name="X", estimator=self)
        if codes.shape[1] != (n_atoms := self._inverse_lengths.size):
            raise ValueError(
                f"X has {codes.shape[1]} columns, but there are {n_atoms} atoms. "
                "Pass codes as transform gives them; impute takes signals."
            )
        with self._threads():
            signals = self._rebuild(self._atoms(), sparse.csr_array(codes))
        signals = self._parser.in_column_order(signals).astype(codes.dtype, copy=False)
        return self._parser.for_next_step(signals)

    def impute(self, X: MatrixLike) -> np.ndarray | pd.DataFrame:
        """Return a copy of ``X`` in which each NaN is estimated, as ``fill`` says.

        A DataFrame keeps its index and its columns.
        """
        signals = self._signals(X).copy()
        rows = np.flatnonzero(np.isnan(signals).any(axis=1))
        if len(rows):
            given = signals[rows]
            guesses = self._guess(without_outliers(given, self.graph_, self._fences))
            signals[rows] = np.where(np.isnan(given), guesses, given)
        names = (
            None if self._parser.links_columns else column_names(X, self.graph_.nodes)
        )
        columns = (
            self._parser.columns
            if names is None
            else self._parser.match(self, names, "X")
        )
        signals = signals if columns is None else signals[:, columns]
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(signals, X.index, X.columns)
        return self._parser.for_next_step(signals) if names is None else signals

    def score(self, X: MatrixLike, y: ArrayLike | None = None) -> float:
        """Return minus the mean squared error on readings that the coder did not see.

        A fifth of the readings are hidden, the same for every model, and estimated
        from the codes of their rows. So more atoms do not always score higher.
        """
        signals = without_outliers(self._signals(X), self.graph_, self._fences)
        seen = np.flatnonzero(~np.isnan(signals))
        if not len(seen):
            raise ValueError("X holds nothing but NaN, so there is nothing to score.")
        count = max(round(_HELD_OUT * len(seen)), 1)
        hidden = np.random.default_rng(0).choice(seen, count, replace=False)
        given = signals.copy()
        given.flat[hidden] = np.nan
        errors = self._estimate(given).flat[hidden] - signals.flat[hidden]
        return -float(np.mean(errors**2))

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Return ``"<node>_kernel<k>"`` for each kernel and node."""
        check_fitted(self)
        names = self.graph_.nodes
        if input_features is not None or self._parser.links_columns:
            names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
            names = (
                names
                if self._parser.columns is None
                else names[np.argsort(self._parser.columns)]
            )
        kernels = range(len(self.kernels_))
        return np.array([f"{n}_kernel{k}" for k in kernels for n in names], object)

    def _signals(self, X: Any) -> np.ndarray:
        check_fitted(self)
        settings = {name: getattr(self, name) for name in _SET_AFTER_FIT}
        owner = type(self).__name__
        validate_parameter_constraints(self._parameter_constraints, settings, owner)
        return self._read_signals(X, reset=False)

    def _coder(self) -> Pursuit | Lasso:
        suits_lasso = self._family == "gaussian" and self.n_nonzero_coefs is None
        if self.algorithm == "lasso" or (self.algorithm == "auto" and suits_lasso):
            return Lasso(self.alpha * self.scale_)
        default = min(max(self.graph_.n_nodes // 10, 1), _MAX_DEFAULT_NONZERO)
        return Pursuit(self.n_nonzero_coefs or default, self._gap_caution)

    def _code(self, atoms: Atoms, signals: np.ndarray) -> sparse.csr_array:
        centred = np.subtract(signals, self._offsets, order="C")
        if self._kind == "random_walk":
            centred *= self._roots()
        with self._bar(len(signals)) as bar:
            return self._coder().code(atoms, centred, bar.update)

    def _rebuild(self, atoms: Atoms, codes: sparse.csr_array) -> np.ndarray:
        return atoms.combine(codes) / self._roots() + self._offsets

    def _estimate(self, signals: np.ndarray) -> np.ndarray:
        with self._threads():
            atoms = self._atoms()
            return self._rebuild(atoms, self._code(atoms, signals))

    def _guess(self, signals: np.ndarray) -> np.ndarray:
        estimate = self._estimate(signals)
        if self.fill == "code" or self._shares is None:
            return estimate
        others = alternatives(signals, self._offsets, self._weighted_graph)
        return estimate + np.tensordot(self._shares, others - estimate, 1)

    def _bar(self, n_signals: int) -> ProgressBar:
        return ProgressBar(total=n_signals, unit="signal", disable=not self.verbose)


def _dense(codes: sparse.csr_array) -> np.ndarray:
    """Do what ``toarray`` does in threads: most of the time goes on fresh pages."""
    out = np.zeros(codes.shape, codes.dtype)
    rows = np.repeat(np.arange(len(out)), np.diff(codes.indptr))

    def fill(start: int, stop: int) -> None:
        entries = slice(codes.indptr[start], codes.indptr[stop])
        out[rows[entries], codes.indices[entries]] = codes.data[entries]

    map_blocks(fill, len(out), 8 * out.size)
    return out
