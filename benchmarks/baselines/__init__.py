"""The defaults beside trivial baselines."""
