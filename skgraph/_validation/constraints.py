"""The ranges of parameters that several parts of the package accept."""

from numbers import Integral, Real

from skgraph._compat.sklearn import Interval

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]
