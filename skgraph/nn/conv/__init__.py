"""The graph layers, one in each file."""
