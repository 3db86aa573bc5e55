"""Loops that traverse, sample and coarsen graphs."""
