"""Saving the progress of a fit, and knowing that fit again."""
