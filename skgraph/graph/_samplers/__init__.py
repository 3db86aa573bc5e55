"""Drawing from a graph: receptive fields, random walks and non-edges."""
