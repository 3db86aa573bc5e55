"""Sparse coding and dictionary learning, by skgraph and by its peers.

Each side gets its arrays in the layout that it asks for, and returns its codes with a
row for each signal.
"""

import warnings

import numpy as np


def skgraph_coder(model, signals, sparse_output):
    model.set_params(sparse_output=sparse_output)
    return lambda: model.transform(signals)


def spams_coder(model, signals):
    import spams

    atoms, columns = np.asfortranarray(model.components_.T), signals.T
    return lambda: spams.omp(columns, atoms, L=model.n_nonzero_coefs).T


def sklearn_coder(model, signals):
    from sklearn.decomposition import sparse_encode

    options = {"algorithm": "omp", "n_nonzero_coefs": model.n_nonzero_coefs}
    atoms = model.components_
    return lambda: sparse_encode(signals, atoms, **options)


def sklearn_learner(signals, n_atoms, n_nonzero_coefs, **options):
    """Return a fitted `DictionaryLearning` that codes by OMP."""
    from sklearn.decomposition import DictionaryLearning

    model = DictionaryLearning(
        n_atoms, transform_n_nonzero_coefs=n_nonzero_coefs, random_state=0, **options
    )
    with warnings.catch_warnings(action="ignore"):  # of paths that end early
        return model.fit(signals)


def relative_error(model, signals):
    """Return the squared error of a round trip, as a share of the signals' energy."""
    with warnings.catch_warnings(action="ignore"):
        rebuilt = model.inverse_transform(model.transform(signals))
    return np.sum((rebuilt - signals) ** 2) / np.sum(signals**2)
