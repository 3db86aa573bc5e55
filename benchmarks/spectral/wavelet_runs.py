"""Six Mexican-hat wavelets from an adjacency and signals, by skgraph and by PyGSP.

Each side gets the signals in the layout that it asks for, and returns a view of its
result in the shape (n_signals, n_bands, n_nodes).
"""


def skgraph(data, *, order, laplacian):
    from skgraph import GraphWaveletTransform

    adjacency, signals = data
    model = GraphWaveletTransform(
        graph=adjacency,
        kernel="mexican_hat",
        n_scales=5,
        order=order,
        laplacian=laplacian,
    )
    return model.fit_transform(signals).reshape(len(signals), 6, -1)


def pygsp(data, *, order, laplacian):
    """The bound of 2 spares PyGSP its estimate of a normalised spectrum's top."""
    from pygsp import filters, graphs

    adjacency, signals = data
    graph = graphs.Graph(adjacency, lap_type=laplacian)
    graph.estimate_lmax("bounds" if laplacian == "normalized" else "lanczos")
    bank = filters.MexicanHat(graph, Nf=6)
    result = bank.filter(signals.T, method="chebyshev", order=order)
    return result.reshape(graph.N, -1, 6).transpose(1, 2, 0)
