"""Linear algebra on the matrices of graphs.

- Eigenpairs: `eigenpairs` splits a graph into components, `eigensolver` picks a method
  for each, and `filtered_subspace` runs it with one of the `polynomial_filters`.
- `subspace` has the iteration that those share with the `svd`.
- Polynomials of a Laplacian: `series` fits them; `chebyshev` and `chebyshev_gpu` apply
  them. `recurrence` also serves the eigensolver and the layers.
- Linear systems: `conjugate_gradients` and `diffusion`.
"""
