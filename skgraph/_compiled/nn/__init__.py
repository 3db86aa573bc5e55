"""Loops for the layers, the optimizer and the scaling of features."""
