"""`GraphImputer` and its two models of how nodes vary together.

The dense model is built from `em`, `prior` and `time`, and the sparse one from
`field`. `missing` holds what they share.
"""
