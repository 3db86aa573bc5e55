import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("SKGRAPH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKGRAPH_TEST_DATA does not name a folder of real data sets")
    return Path(folder)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
