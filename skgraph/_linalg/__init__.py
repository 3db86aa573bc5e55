"""Eigensolvers, the SVD, conjugate gradients and the Chebyshev engine."""
