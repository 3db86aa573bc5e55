"""Columns that describe a pair of nodes, and never show its own edge."""
