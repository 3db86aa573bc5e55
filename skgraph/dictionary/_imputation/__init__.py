"""`GraphImputer` and its two models of how nodes vary together.

The dense model is built from `_em`, `_prior` and `_time`, and the sparse one from
`_field`. `_missing` holds what they share.
"""

from skgraph.dictionary._imputation._imputer import GraphImputer

__all__ = ["GraphImputer"]
