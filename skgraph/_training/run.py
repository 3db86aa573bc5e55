"""One fit that several processes share, or that may be killed and started again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from sklearn.base import clone
from sklearn.utils import check_random_state
from skorch.callbacks import EpochTimer

from skgraph._gpu.devices import choose_device
from skgraph._io.migrations.networks import defaults_of_checkpoint
from skgraph._training.callbacks import StepBar
from skgraph._training.checkpoint import file as checkpoint_file
from skgraph._training.checkpoint.fingerprint import changed, fingerprint
from skgraph._training.checkpoint.snapshot import go_back, snapshot
from skgraph._training.distributed import ALONE, Ranks, SameHistory, joined
from skgraph._training.loaders.batches import Batches
from skgraph._training.net import GraphNet

# These say where and how a fit runs, not what it learns.
_CIRCUMSTANCES = "checkpoint", "distributed", "device", "n_jobs", "verbose"
_PROBED_ROWS = 256


@dataclass(eq=False)
class Run:
    """What the processes of a fit, and its earlier runs, have in common."""

    seed: int
    ranks: Ranks = ALONE
    marks: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each parameter and argument; empty for an ordinary fit."""
    path: Path | None = None
    """The checkpoint, in the one process that writes it."""
    stored: dict[str, Any] | None = None
    """What an earlier run left there."""
    version: int = checkpoint_file.VERSION
    """The checkpoint's format. A fit ends under the defaults that it began with."""
    probe: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def note_preprocessed(self, features: Any) -> None:
        """Keep a trace of the preprocessor's output that round-off hardly changes."""
        if not self.marks:
            return
        rows = np.linspace(0, features.shape[0] - 1, _PROBED_ROWS).astype(np.intp)
        self.probe = features[rows] @ np.cos(np.arange(features.shape[1]))

    def train(
        self, net: GraphNet, training: Batches, validation: Batches | None
    ) -> None:
        """Train a net that is ready to start, from where the checkpoint left off."""
        if not self.marks:
            net.train_on(training, validation)
            return
        module, ranks, first_epoch = net.module_, self.ranks, len(net.history)
        shapes = [(name, p.shape) for name, p in module.named_parameters()]
        layers = [type(layer).__name__ for layer in module.modules()]
        setup = {
            "layers": fingerprint([shapes, layers]),
            "steps": [training.n_steps, int(net.max_epochs)],
            "probe": self.probe,
            "marks": self.marks,
        }
        self._check(setup)
        ranks.copy_first(module.parameters())

        def save(is_finished: bool = False) -> None:
            if self.path is not None:
                facts = {"seed": self.seed, "setup": setup, "is_finished": is_finished}
                checkpoint_file.write(
                    self.path, facts | {"net": snapshot(net)}, self.version
                )

        @contextmanager
        def remaining_epochs() -> Iterator[int]:
            stored, self.stored = self.stored, None
            if stored is not None:
                go_back(net, stored.pop("net"))
            n_done = len(net.history) - first_epoch
            for _, callback in net.callbacks_:
                if isinstance(callback, StepBar):
                    callback.skip(n_done * training.n_steps)
            is_finished = stored is not None and stored["is_finished"]
            yield 0 if is_finished else net.max_epochs - n_done
            ranks.copy_first(module.buffers())  # counts are not averaged
            if not is_finished:
                save(is_finished=True)

        usual = net.callbacks_
        net.callbacks_ = _with_same_history(usual) if ranks.size > 1 else [*usual]
        net.callbacks_.append(("skgraph_saver", checkpoint_file.Saver(save)))
        net.ranks = ranks
        try:
            net.train_on(training, validation, remaining_epochs())
        finally:
            net.callbacks_ = usual
            del net.ranks

    def _check(self, setup: dict[str, Any]) -> None:
        """Compare what the same data and parameters have come to, here and there."""
        first, *others = self.ranks.of_all(setup)
        for rank, other in enumerate(others, 1):
            if reason := _difference(first, other):
                raise ValueError(f"Between the processes 0 and {rank}, {reason}.")
        if self.stored and (reason := _difference(self.stored["setup"], setup)):
            raise ValueError(
                f"This fit cannot resume {self.path or 'its checkpoint'}, because "
                f"{reason}. To start anew, delete the file or choose another folder."
            )


@contextmanager
def open_run(model: Any, data: dict[str, Any], is_warm: bool) -> Iterator[Run]:
    """Find the seed, the other processes and the checkpoint of a fit."""
    with ExitStack() as stack:
        ranks = ALONE
        if getattr(model, "distributed", False):
            ranks = stack.enter_context(joined(_wants_gpu(model.device)))
        parts, path, stored = {}, None, None
        if ranks.size > 1 or model.checkpoint is not None:
            parts = _parts(model, data, is_warm)
        marks = {name: fingerprint(value) for name, value in parts.items()}
        seed = model._seed if is_warm else _new_seed(model.random_state)
        if not marks:
            yield Run(seed)
            return
        _refuse_other_fits(ranks.of_all(marks))
        if model.checkpoint is not None and not ranks.rank:
            path = _file_of(model, marks, changed(model, parts))
            if model.random_state is None:
                path = stack.enter_context(_for_one_draw(path))
            stored = checkpoint_file.read(path)
        seed, stored = ranks.of_first((stored["seed"] if stored else seed, stored))
        version = stored["version"] if stored else checkpoint_file.VERSION
        former = defaults_of_checkpoint(type(model), version)
        given = changed(model, parts)
        former = {name: value for name, value in former.items() if name not in given}
        marks |= {name: fingerprint(value) for name, value in former.items()}
        if getattr(model, "preprocessor", None) is not None:
            former["preprocessor"] = _seeded(model.preprocessor, seed)
        with _set_for_now(model, former):
            yield Run(seed, ranks, marks, path, stored, version)


def _new_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))


@contextmanager
def _set_for_now(model: Any, parameters: dict[str, Any]) -> Iterator[None]:
    state = vars(model)
    given = {name: state[name] for name in parameters.keys() & state.keys()}
    state.update(parameters)
    try:
        yield
    finally:
        for name in parameters:
            del state[name]
        state.update(given)


def _file_of(model: Any, marks: dict[str, str], given: dict[str, Any]) -> Path:
    """Name the checkpoint after what differs from the defaults."""

    def named_after(names: Iterable[str]) -> Path:
        digest = fingerprint({name: marks[name] for name in names})[:24]
        return checkpoint_file.file_in(
            model.checkpoint, f"{type(model).__name__}-{digest}"
        )

    path = named_after(given)
    for version in range(1, checkpoint_file.VERSION):
        former = defaults_of_checkpoint(type(model), version)
        older = named_after(
            n for n in given if n not in former or given[n] != former[n]
        )
        stored = checkpoint_file.read(older) if older != path else None
        if stored and stored["version"] == version:
            return older
    return path


@contextmanager
def _for_one_draw(first: Path) -> Iterator[Path]:
    """Hold a file that no other fit is using, and delete it if this one finishes.

    Fits without a seed are separate draws, however alike they are otherwise.
    """
    for number in count():
        path = first.with_stem(f"{first.stem}-{number}")
        lock = FileLock(path.with_suffix(".lock"))
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    try:
        yield path
        path.unlink(missing_ok=True)
    finally:
        lock.release()


def _seeded(preprocessor: Any, seed: int) -> Any:
    """Return a copy whose steps have seeds, so that they fit alike everywhere."""
    copy = clone(preprocessor)
    unset = [name for name, value in copy.get_params().items() if value is None]
    names = [name for name in unset if name.split("__")[-1] == "random_state"]
    if names:
        copy.set_params(**{name: seed + i for i, name in enumerate(names)})
    return copy


def _parts(model: Any, data: dict[str, Any], is_warm: bool) -> dict[str, Any]:
    parts = {"the class": type(model)} | model.get_params(deep=False) | data
    parts["warm_start"] = None
    if is_warm:
        moments = list(model.net_.optimizer_.state.values())
        parts["warm_start"] = model.net_.weights(), moments, len(model.history_)
    return {n: v for n, v in parts.items() if n not in _CIRCUMSTANCES}


def _refuse_other_fits(marks: list[dict[str, str]]) -> None:
    for rank, own in enumerate(marks):
        if names := [name for name in own if own[name] != marks[0].get(name)]:
            raise ValueError(
                f"With distributed=True all processes fit one model, but 0 and {rank} "
                f"differ in {', '.join(names)}. Give all the same data and parameters, "
                "with a fixed seed for any random split: fit shares the rows out. For "
                "a model of its own in each process, pass distributed=False."
            )


def _difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    for name, mark in one["marks"].items():
        if other["marks"].get(name, mark) != mark:
            return f"the default of {name} is no longer the one that it began with"
    if one["layers"] != other["layers"]:
        return "the layers differ; conv must make the same ones every time"
    if one["steps"] != other["steps"]:
        return "'auto' chose other steps, as on another machine; give batch_size"
    errors, size = abs(one["probe"] - other["probe"]), abs(one["probe"]).max(initial=0)
    if (errors > 1e-3 * size).any():
        return "the preprocessor's output differs; fix whatever is random in it"
    return None


def _wants_gpu(device: Any) -> bool:
    return choose_device(device).type == "cuda"


def _with_same_history(callbacks: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Any callback may record something, and the next may decide on it."""
    entries = []
    for name, callback in callbacks:
        entries.append((name, callback))
        if not isinstance(callback, EpochTimer | StepBar):  # only one process has a bar
            entries.append(("skgraph_same_history", SameHistory()))
    return entries
