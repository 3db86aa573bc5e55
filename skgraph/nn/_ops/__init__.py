"""The operations that layers are made of, with their gradients."""
