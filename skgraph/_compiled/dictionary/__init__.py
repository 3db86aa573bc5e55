"""Loops for sparse coding and imputation."""
