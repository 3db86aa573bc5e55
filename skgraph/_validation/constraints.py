"""The ranges of parameters that several parts of the package accept."""

from numbers import Integral, Real

import numpy as np

from skgraph._compat.sklearn import Interval, StrOptions

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
AUTO = StrOptions({"auto"})
DIRECTION = [StrOptions({"both", "in", "out"})]
UNLABELED = [str, int, float, np.number, None]
