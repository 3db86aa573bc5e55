"""The families of kernels, and the `problem` that fits them to fixed codes."""
