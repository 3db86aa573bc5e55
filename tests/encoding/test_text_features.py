"""A network names the reason why a column of features is text."""

import pandas as pd
import pytest

from skgraph._encoding.columns import ColumnEncoder


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,200.5", "3"], "such as '1,200.5'.*thousands=','"),
        (["1,5", None], "such as '1,5'.*decimal=','"),
        (["1.200,5", "1 200,5"], "such as '1.200,5'.*decimal=','"),
        (["1.5", "2", "?"], r"such as '\?'.*na_values"),
        (["1.5", "2"], "pd.to_numeric"),
    ],
)
def test_numbers_that_were_read_as_text(cells, cause):
    with pytest.raises(ValueError, match=f"'size'.*{cause}"):
        ColumnEncoder.learn(pd.DataFrame({"age": 1, "size": cells}))
