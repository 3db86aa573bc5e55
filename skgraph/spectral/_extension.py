"""An earlier name of the module below."""

from skgraph.graph._new_nodes import extend as extend
