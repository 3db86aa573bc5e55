"""The estimators that choose their own models."""
