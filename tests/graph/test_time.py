import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skgraph import Graph, LabelSpreading
from tests.comparisons import assert_same_tables
from tests.shop import DAYS, PAYS, shop_graph, shop_tables

NOON = pd.to_datetime(["2024-03-02 12:00", "2024-03-01 12:00"])


def events(times):
    return Graph.from_edges(pd.DataFrame({"at": times, "a": 0, "b": [1, 2]}), time="at")


@pytest.mark.parametrize("day", DAYS)
def test_before_is_the_graph_of_the_earlier_rows(day):
    nodes, edges = shop_tables(0)
    edges[PAYS] = edges[PAYS][edges[PAYS]["at"] < day]
    found = shop_graph(0).before(day)
    assert found.n_nodes == 16
    if day > DAYS[0]:
        assert_same_tables(found, Graph.from_tables(nodes, edges, time="at"))
    else:
        assert found.edges("pays").empty


@pytest.mark.parametrize(
    ("times", "between"),
    [
        (NOON, "2024-03-02"),
        (NOON.as_unit("s"), np.datetime64("2024-03-02T12:00")),
        (NOON.date, dt.date(2024, 3, 2)),
        (["2024-03-02T12:00:00", " 2024-03-01 "], dt.datetime(2024, 3, 2)),
        (pd.Categorical(["2024/03/02", "2024/03/01"]), "2024-03-02"),
        (NOON.tz_localize("Asia/Tokyo"), "2024-03-01T03:01Z"),
        (["2024-03-01 09:00-05:00", "2024-03-01 12:00 UTC"], "2024-03-01T14:00+00:00"),
        ([20, 10], 10.5),
        ([0.2, -0.1], 0),
    ],
)
def test_every_kind_of_time_orders_the_events(times, between):
    assert events(times).before(between).edges()["target"].tolist() == [2]


def test_polars_times_keep_their_zone():
    frame = pl.DataFrame(
        {"a": [0, 0], "b": [1, 2], "at": NOON.to_pydatetime().tolist()}
    )
    frame = frame.with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"))
    found = Graph.from_edges(frame, time="at").edges()["at"]
    assert found.tolist() == NOON.tz_localize("Asia/Tokyo").tolist()


@pytest.mark.parametrize(
    ("times", "remedy"),
    [
        (["03/04/2024", "04/03/2024"], "format='%d/%m/%Y'"),
        (["2024-13-01", "2024-01-01"], "no date, such as '2024-13-01'"),
        (["2024-03-01", "2024-03-01T10:00Z"], "with and without a time zone"),
        ([NOON[0], NOON[1].tz_localize("UTC")], "with and without a time zone"),
        (["2024-03-01", " "], r"no time in row 1.*dropna\(subset=\['at'\]\)"),
        ([1.0, np.nan], "no time in row 1"),
        ([NOON[0], pd.NaT], "no time in row 1"),
        (["17", "18"], "pd.to_numeric"),
        ([2**60, 2**60 + 1], "unit='ns'"),
        ([True, False], "dates or numbers"),
        (np.array(["2024-01-01", "9999-12-31"], "M8[s]"), "placeholder"),
    ],
)
def test_doubtful_times_are_refused(times, remedy):
    with pytest.raises(ValueError, match=remedy):
        events(times)


def test_another_kind_of_time_is_refused():
    with pytest.raises(ValueError, match="tz_localize"):
        events(NOON.tz_localize("UTC")).before("2024-03-02")
    with pytest.raises(ValueError, match="holds numbers, but the graph's times are"):
        events(NOON).before(3)
    with pytest.raises(ValueError, match="time='at'"):
        Graph.from_edges([(0, 1)]).before(3)


def test_a_length_of_time_suits_the_clock():
    dates, numbers = events(NOON)._clock, events([1, 2])._clock
    assert dates.span("7d", "windows") == dates.span(dt.timedelta(7), "") == 6048e11
    assert (numbers.span(7, "windows"), dates.span(0, "windows")) == (7, 0)
    for clock, value in (dates, 7), (dates, "7"), (dates, "-1D"), (numbers, "7D"):
        with pytest.raises(ValueError, match="windows must be a length of time"):
            clock.span(value, "windows")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"id": [1, 2], "at": NOON}), r"Fit it on graph.before\(t\)"),
        (pd.DataFrame({"id": [1, 2], "when": NOON}), "rename"),
        (pd.DataFrame({"id": [1, 2]}, NOON.rename("at")), "reset_index"),
        (np.array([[1, 5], [2, 6]]), "DataFrame's column 'at'"),
        (pd.DataFrame({"id": [1, 2], "at": NOON, "x": 0}), r"X\[\['id', 'at'\]\]"),
    ],
)
def test_a_time_in_x_is_never_ignored(X, message):
    with pytest.raises(ValueError, match=message):
        LabelSpreading(graph=events(NOON)).fit(X, [0, 1])
