"""Large graphs, training from disk, and several processes."""
