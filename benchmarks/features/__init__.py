"""Neighbourhood features: accuracy on tables, speed and memory."""
