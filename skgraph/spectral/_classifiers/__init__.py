"""Classifiers that solve a linear system on the graph.

`LabelSpreading` chooses its `reach`; `WaveletDomainAdapter` solves for `adaptation`.
"""
