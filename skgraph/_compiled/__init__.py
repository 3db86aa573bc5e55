"""numba loops on plain arrays, and the one place that decides about threads."""
