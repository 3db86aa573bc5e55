"""`GraphFilter` and `GraphFourierTransform`.

`base` is what filters and wavelets share. `design` turns kernels into polynomials, or
into the filters of `exact`.
"""
