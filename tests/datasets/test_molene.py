import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgraph.datasets import fetch_molene

FILE = "gsp_molene_data.mat"


@pytest.fixture
def source(mirror, data_dir):
    shutil.copyfile(data_dir / "raw" / "molene" / FILE, mirror.folder / FILE)
    return mirror


@pytest.mark.parametrize("variable", ["temperature", "wind"])
def test_equals_the_readings_of_the_original_tables(variable, source, data_dir):
    data = fetch_molene(variable, **source.options)
    with np.load(data_dir / f"molene_{variable}.npz") as file:
        order = data.graph.positions(file["node_names"])
        assert data.signals.shape == file["signals"].shape
        assert_allclose(data.signals[:, order], file["signals"], rtol=1e-6)
        assert_allclose(data.graph.coords[order], file["coords"], rtol=1e-9)
        assert_array_equal(data.altitudes[order], file["altitude"])
        weights = data.graph.adjacency[tuple(order[file["edges"].T])]
        assert_allclose(weights, file["weights"], atol=1e-5)
        assert data.graph.n_edges == len(file["edges"])
    assert "Météo-France" in data.DESCR
    assert "Licence Ouverte" in data.DESCR


@pytest.mark.parametrize(("variable", "count"), [("temperature", 37), ("wind", 31)])
def test_all_stations_extend_the_usual_ones(variable, count, source):
    usual = fetch_molene(variable, **source.options)
    full = fetch_molene(variable, all_stations=True, **source.options)
    assert full.signals.shape == (744, count)
    shared = full.graph.positions(usual.graph.nodes)
    assert_array_equal(full.signals[:, shared], usual.signals)


def test_is_cached_and_verified(source, tmp_path):
    offline = {**source.options, "download_if_missing": False}
    with pytest.raises(OSError, match="is missing.*fetch_molene"):
        fetch_molene(**offline)
    fetch_molene(**source.options)
    assert fetch_molene("wind", **source.options).graph.n_nodes == 26
    assert source.requests == [f"/{FILE}"]
    (tmp_path / "home" / "molene" / FILE).write_bytes(b"damaged")
    with pytest.raises(OSError, match="wrong SHA-256"):
        fetch_molene(**offline)


def test_refuses_another_file_and_an_unknown_variable(mirror, tmp_path):
    with pytest.raises(ValueError, match="'temperature' or 'wind'; got 'snow'"):
        fetch_molene("snow", **mirror.options)
    assert not mirror.requests
    (mirror.folder / FILE).write_bytes(b"something else")
    with pytest.raises(OSError, match="checksum"):
        fetch_molene(**mirror.options)
    assert not (tmp_path / "home" / "molene" / FILE).exists()
