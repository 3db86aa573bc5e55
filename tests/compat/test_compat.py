"""The private names of other libraries still mean what skgraph takes them to mean.

Overrides and calls on ``self`` cannot move to ``skgraph/_compat``, and are listed here.
"""

import inspect
import re
from numbers import Integral
from pathlib import Path
from typing import ClassVar

import numba
import numpy as np
import pytest
import sklearn
import skorch
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin

import skgraph
from skgraph._compat import numba as of_numba
from skgraph._compat import sklearn as of_sklearn
from skgraph._compat import torch as of_torch

PACKAGE = Path(skgraph.__file__).parent


def test_private_attributes_stand_in_the_compatibility_files_only():
    private = re.compile(r"\.(_get_backend|_version|hooked|_cache_file|_index_path)\b")
    users = {
        path.parent.name
        for path in PACKAGE.rglob("*.py")
        if private.search(path.read_text("utf-8"))
    }
    assert users == {"_compat"}


def test_scikit_learn_validates_params_by_their_constraints():
    class Model(BaseEstimator):
        _parameter_constraints: ClassVar = {
            "a": [
                of_sklearn.Interval(Integral, 0, 1, closed="both"),
                of_sklearn.StrOptions({"auto"}),
                of_sklearn.HasMethods("fit"),
            ]
        }

        def __init__(self, a):
            self.a = a

    for good in 1, "auto", skgraph.LabelSpreading():
        Model(good)._validate_params()
    with pytest.raises(ValueError, match="'a' parameter of Model"):
        Model(2)._validate_params()
    with pytest.raises(ValueError, match="'a' parameter of Name"):
        of_sklearn.validate_parameter_constraints(
            Model._parameter_constraints, {"a": 2}, "Name"
        )


def test_scikit_learn_checks_sample_weights():
    assert of_sklearn.check_sample_weight(None, np.zeros((2, 1))).tolist() == [1, 1]


def test_scikit_learn_names_n_features_out_columns():
    class Step(ClassNamePrefixFeaturesOutMixin, BaseEstimator):
        _n_features_out, fit = 2, None

    assert Step().get_feature_names_out().tolist() == ["step0", "step1"]


def test_scikit_learns_display_asks_for_the_fitted_attributes(monkeypatch):
    pytest.importorskip("sklearn", minversion="1.9")
    asked, usual = [], BaseEstimator._get_fitted_attr_html
    monkeypatch.setattr(
        BaseEstimator,
        "_get_fitted_attr_html",
        lambda *args, **kwargs: asked.append(1) or usual(*args, **kwargs),
    )
    model = skgraph.LabelSpreading(graph=[[0, 1], [1, 0]]).fit([0, 1], [0, 1])
    assert "classes_" in sklearn.utils.estimator_html_repr(model)
    assert asked


def test_skorch_switches_modes_through_set_training():
    modes = []

    class Net(skorch.NeuralNetRegressor):
        def _set_training(self, training=True):
            modes.append(training)

    X = np.ones((2, 1), np.float32)
    Net(torch.nn.Linear(1, 1)).initialize().predict(X)
    assert modes == [False]


def test_numba_has_the_cache_and_the_helpers():
    compiled = numba.njit(lambda: 0)
    assert compiled.stats.cache_path is None
    assert of_numba.cache_if_possible(compiled).stats.cache_path
    assert compiled._cache._cache_file._index_path.endswith(".nbi")
    helpers = {"voidptr_t", "get_item_pointer", "get_or_insert_function"}
    assert helpers <= set(dir(of_numba.cgutils))


def test_joblibs_dask_back_end_has_what_ours_builds_on():
    pytest.importorskip("distributed")
    from skgraph._cluster.backend import DaskBackend
    from skgraph._compat.joblib import DaskDistributedBackend

    overrides = {name for name in vars(DaskBackend) if not name.startswith("_")}
    assert overrides <= set(vars(DaskDistributedBackend))
    source = inspect.getsource(DaskDistributedBackend)
    for name in "self.client", "self.data_futures", "self.submit_kwargs", "func.items":
        assert name in source


def test_torch_counts_edits():
    tensor = torch.zeros(1)
    before = of_torch.n_edits(tensor)
    assert of_torch.n_edits(tensor.add_(1)) > before


@pytest.mark.parametrize("is_marked", [False, True])
def test_torch_wraps_only_a_step_that_is_not_marked(is_marked):
    def plain(self): ...

    class Optimizer(torch.optim.Optimizer):
        step = of_torch.without_hooks(plain) if is_marked else plain

        def add_param_group(self, group): ...

    Optimizer([torch.zeros(1)], {})
    assert (Optimizer.step is plain) == is_marked


def test_a_process_group_gives_its_back_end():
    group = torch.distributed.ProcessGroup(torch.distributed.HashStore(), 0, 1)
    with pytest.raises(RuntimeError, match="(?i)no backend.*cpu"):
        of_torch.cpu_backend(group)
