"""The graph layers, a file for each, and the bases and parts that they share."""
