"""Columns as of a time: each row sees only the events strictly before its own."""

from skgraph.features._history.nodes import History

__all__ = ["History"]
