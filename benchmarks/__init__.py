"""Speed and accuracy of skgraph beside its peers: ``python -m benchmarks``."""
