"""The graphs on which layers are compared with PyG's."""

import numpy as np
import torch
from scipy import sparse

from tests.graphs import AWKWARD, random_adjacency

GRAPHS = {n: a for n, a in AWKWARD.items() if n != "one directed edge"} | {
    "random": random_adjacency(40, 0).toarray()
}


def edges(adjacency):
    entries = sparse.coo_array(adjacency)
    index = torch.tensor(np.array(entries.coords), dtype=torch.long)
    return index, torch.tensor(entries.data, dtype=torch.float32)
