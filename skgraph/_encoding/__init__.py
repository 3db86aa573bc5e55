"""Turning features and signals into the numbers that a model reads."""
