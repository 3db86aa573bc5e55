"""Cutting samples into the batches that networks take."""
