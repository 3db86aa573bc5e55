"""The networks for nodes, links, graphs and signals."""
