"""Comparing a device's products with the CPU's, before any work is given to it."""

import numpy as np
import torch
from scipy import sparse

from skgraph._gpu.product import MAX_BAG, Bags
from skgraph._gpu.transfer import upload


def self_test(device: torch.device) -> None:
    """Raise an error unless dense and sparse products come out right."""
    rng = np.random.default_rng(0)
    # Small integers give exact sums in any order, and in TF32.
    matrix = rng.integers(3, size=(8, 4 * MAX_BAG)).astype(np.float32)
    matrix[3] = 0
    # The backward pass is a product with the transpose. Autograd itself is left out:
    # once it has run on a machine with a GPU, it refuses to run in a forked child.
    for name, dense in ("forward", matrix), ("backward", matrix.T):
        x = rng.integers(3, size=(dense.shape[1], 5)).astype(np.float32)
        csr, rows = sparse.csr_array(dense), upload(x, device)
        products = {
            "dense": upload(dense, device) @ rows,
            "sparse": Bags(csr, device).multiply(upload(csr.data, device), rows),
        }
        for kind, found in products.items():
            if not np.allclose(found.numpy(force=True), csr @ x, rtol=0.01):
                raise RuntimeError(f"its {kind} {name} product differs from the CPU's")
