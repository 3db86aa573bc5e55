"""Tables of any columns become numbers."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from skgraph._encoding.columns import ColumnEncoder
from skgraph._io.storage import restore, store
from skgraph.graph._convert.tables import as_features, as_table


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def encoded(table, later=None):
    encoder = ColumnEncoder.learn(table)
    values = dense(encoder.transform(table if later is None else later))
    return pd.DataFrame(values, columns=encoder.names)


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "age": pd.array([30, None, 50, 20], dtype="Int64"),
            "paid": [True, None, False, True],
            "plan": ["gold", "free", "gold", None],
            "zip": pd.Categorical(["021", "021", "944", "944"]),
            "joined": pd.to_datetime(["1970-01-02", "1970-02-01", None, "1970-01-02"]),
            "wait": pd.to_timedelta([12, 24, None, 0], unit="h"),
            "ratio": [1.0, np.inf, -np.inf, 2.0],
            "nothing": np.nan,
            "id": ["u1", "u2", "u3", "u4"],
        }
    )


def test_each_kind_of_column(table):
    nan = np.nan
    expected = {
        "age": [30, nan, 50, 20],
        "paid": [1, nan, 0, 1],
        "plan=gold": [1, 0, 1, 0],
        "plan: other": [0, 1, 0, 0],
        "plan: missing": [0, 0, 0, 1],
        "zip=021": [1, 1, 0, 0],
        "zip=944": [0, 0, 1, 1],
        "joined": [1, 31, nan, 1],
        "joined: month": [1, 2, nan, 1],
        "joined: weekday": [4, 6, nan, 4],
        "wait": [0.5, 1, nan, 0],
        "ratio": [1, nan, nan, 2],
        "nothing": [nan] * 4,
    }
    pd.testing.assert_frame_equal(encoded(table), pd.DataFrame(expected, dtype=float))
    sources = ColumnEncoder.learn(table).sources
    assert sources.tolist() == [0, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7]


def test_later_tables_may_differ_in_order_and_dtype(table):
    later = table.astype({"plan": "category", "zip": object, "age": float})
    later["joined"] = table["joined"].dt.strftime("%Y-%m-%d")
    later["nothing"] = "now text"
    assert encoded(table, later.iloc[:, ::-1]).equals(encoded(table))
    blank = encoded(table, table.assign(plan=np.nan, joined=np.nan, zip="new"))
    assert blank["plan: missing"].all()
    assert blank["joined: month"].isna().all()
    assert not blank.filter(like="zip").any(axis=None)
    with pytest.raises(ValueError, match="fit saw the features 'age'"):
        encoded(table, table.drop(columns="plan"))
    with pytest.raises(ValueError, match="'age' held numbers at fit"):
        encoded(table, table.assign(age="old"))


def test_numbers_pass_through():
    values = np.array([[1, np.nan], [0, 2]], dtype=np.float32)
    for matrix in values, sparse.csr_array(values):
        assert ColumnEncoder.learn(matrix).transform(matrix) is matrix


def test_a_category_is_one_in_any_unicode_form():
    frame = pd.DataFrame({"a": ["caf\xe9", "cafe\u0301 "]})
    assert encoded(frame).to_dict("list") == {"a=caf\xe9": [1, 1]}


def test_a_wrong_separator_does_not_make_a_column_of_text():
    with pytest.raises(ValueError, match="sep=';'"):
        as_features(pd.DataFrame({"id;age;plan": ["5;gold", "7;free"]}))


def test_object_arrays():
    rows = np.array([[1.5, "a"], [None, "a"], [2, "b"], [3, "b"]], dtype=object)
    assert encoded(rows).columns.tolist() == ["x0", "x1=a", "x1=b"]
    assert_array_equal(encoded(rows)["x0"], [1.5, np.nan, 2, 3])


def test_text_agrees_with_scikit_learn_and_is_stored_without_it():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"W{i}" for i in rng.integers(99, size=6)) for _ in range(200)]
    frame = pd.DataFrame({"bio": texts})
    stored = pickle.dumps(store({"encoder": ColumnEncoder.learn(frame)}))
    assert not any(name in stored for name in (b"sklearn", b"pandas", b"skgraph"))
    encoder = restore(ColumnEncoder, pickle.loads(stored))["encoder"]
    reference = TfidfVectorizer(binary=True, min_df=2).fit(texts)
    assert_allclose(dense(encoder.transform(frame)), dense(reference.transform(texts)))
    assert encoder.names[0] == "bio: w0"


def test_codes_are_bounded_and_ids_vanish():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"code": [f"c{i}" for i in rng.integers(500, size=5000)]})
    frame["uuid"] = [f"{i:04x}-{i % 7:04x}-f" for i in range(5000)]
    frame["order"] = [f"order {i}" for i in range(5000)]
    assert ColumnEncoder.learn(frame).sources.tolist() == [0] * 257


def test_zones_are_those_of_the_fit():
    local = pd.date_range("2024-01-05 23:00", periods=3, freq="h", tz="Asia/Tokyo")
    frame = pd.DataFrame({"at": local})
    assert encoded(frame)["at: hour"].tolist() == [23, 0, 1]
    naive = local.tz_localize(None)
    for same in local.tz_convert("UTC"), local.astype(str), naive, naive.astype(str):
        assert encoded(frame, pd.DataFrame({"at": same})).equals(encoded(frame))


def test_polars_agrees_with_pandas():
    pl = pytest.importorskip("polars")
    day, hour = datetime.date(2024, 1, 5), datetime.datetime(2024, 1, 5, 23)
    cells = {
        "n": [1, None, 3, 4],
        "b": [True, None, False, True],
        "s": ["a", "a", None, "b"],
        "c": ["1", "1", "2", None],
        "e": ["1", "1", "2", "2"],
        "d": [day, None, day.replace(month=2), day],
        "t": [hour, None, hour.replace(hour=1), hour],
    }
    theirs = pl.DataFrame(cells).with_columns(
        pl.col("c").cast(pl.Categorical),
        pl.col("e").cast(pl.Enum(["2", "1"])),
        pl.col("t").dt.replace_time_zone("Asia/Tokyo"),
    )
    ours = pd.DataFrame(cells).astype({"c": "category", "e": "category"})
    pd.testing.assert_frame_equal(encoded(as_table(theirs, "X")), encoded(ours))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "3"], "pd.to_numeric"),
        (["1,5", "2,5", "3"], "decimal=','"),
        (["$1", "$2", "3%"], "Strip any unit"),
        (["01/02/2024", "03/02/2024", None], "dayfirst"),
        (["5 Jan 2024", "05-Feb-24", "March 1, 2024"], "dates as text"),
        (["2024-01-02", "2024-01-03", "soon"], "also 'soon'"),
    ],
)
def test_misread_columns_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        ColumnEncoder.learn(pd.DataFrame({"a": cells}))
