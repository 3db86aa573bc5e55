"""`SpectralClustering`: `partition` proposes clusters, `stability` judges them."""
