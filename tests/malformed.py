"""Sparse matrices whose arrays contradict each other."""

from scipy import sparse

from tests.registry import ring, with_features

GRAPH = with_features(ring().adjacency)


VALUES = GRAPH.adjacency.toarray()  # square, so it can play every part


FAR = 10**9


def put(name, place, value):
    return lambda matrix: getattr(matrix, name).__setitem__(place, value)


def swap(name, change):
    return lambda matrix: setattr(matrix, name, change(getattr(matrix, name)))


def overflow(matrix):
    """In 32 bits, the difference of each two neighbours is positive."""
    matrix.indptr[1:4] = 2**31 - 1, -(2**31) + 9, -9


COMPRESSED = {
    "index too large": put("indices", 0, FAR),
    "index one too large": put("indices", -1, 12),
    "negative index": put("indices", 0, -1),
    "fractional indices": swap("indices", lambda indices: indices + 0.5),
    "few indices": swap("indices", lambda indices: indices[:-2]),
    "few values": swap("data", lambda data: data[:-2]),
    "short indptr": swap("indptr", lambda indptr: indptr[:-1]),
    "indptr starts late": put("indptr", 0, 1),
    "indptr goes back": put("indptr", 1, FAR),
    "indptr ends beyond": put("indptr", -1, FAR),
    "indptr ends at zero": put("indptr", -1, 0),
    "indptr ends below zero": put("indptr", -1, -1),
    "indptr overflows": overflow,
}


def intact(form):
    if form == "bsr":
        return sparse.bsr_array(VALUES, blocksize=(1, 1))
    return sparse.coo_array(VALUES).asformat(form)
