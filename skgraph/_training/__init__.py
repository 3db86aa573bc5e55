"""Training a network through skorch."""
