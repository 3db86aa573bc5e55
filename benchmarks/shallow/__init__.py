"""Node embeddings from walks and from factorisation."""
