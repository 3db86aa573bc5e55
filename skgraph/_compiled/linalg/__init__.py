"""Loops for sparse products, recurrences and factorisations."""
