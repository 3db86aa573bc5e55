"""Dictionaries of localised kernels, and filling the missing values in signals."""

from skgraph.dictionary._imputation.imputer import GraphImputer
from skgraph.dictionary._learner import GraphDictionaryLearner

__all__ = ["GraphDictionaryLearner", "GraphImputer"]
