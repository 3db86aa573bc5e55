"""Eigenvectors, label spreading and wavelets."""
