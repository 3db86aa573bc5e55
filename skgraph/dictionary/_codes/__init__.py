"""The `atoms` of fixed kernels, and the two ways to code signals by them."""
