"""Layers on relations and edge features."""
