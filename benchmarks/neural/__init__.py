"""Networks on nodes, whole graphs and signals."""
