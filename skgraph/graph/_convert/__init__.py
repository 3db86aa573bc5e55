"""Turning tables, ids, NetworkX and PyG objects into the parts of a graph."""
