"""The progress bar of all long work."""

from tqdm import tqdm as ProgressBar

__all__ = ["ProgressBar"]
