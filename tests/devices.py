"""Stand-ins for a GPU: they hold its rules, and show when code breaks one."""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

# A host array entering, a value leaving, a shape that depends on values, a fresh draw.
NOT_RECORDABLE = {
    aten.lift_fresh,
    aten._local_scalar_dense,
    aten.nonzero,
    aten.bernoulli_,
    aten.native_dropout,
}


class Tape(TorchDispatchMode):
    """Records as CUDA does: fixed tensors and numbers, no Python, and nothing run."""

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert op.overloadpacket not in NOT_RECORDABLE, op
        names = [argument.name for argument in op._schema.arguments]
        given = dict(zip(names, args, strict=False)) | kwargs
        for argument in op._schema.arguments:
            if argument.alias_info and argument.alias_info.is_write:
                for tensor in tensors_in(given.get(argument.name)):
                    self.overwritten.append((tensor, tensor.clone()))
        if op.overloadpacket == aten.native_batch_norm:  # its schema does not say so
            self.overwritten += [(t, t.clone()) for t in tensors_in(args[3:5])]
        out = op(*args, **kwargs)
        self.calls.append((op, args, kwargs, out))
        return out

    def undo(self):
        for tensor, before in reversed(self.overwritten):
            tensor.data.copy_(before)

    @torch.no_grad()
    def replay(self):
        for op, args, kwargs, out in self.calls:
            if not op.is_view:
                fresh = tensors_in(op(*args, **kwargs))
                for kept, new in zip(tensors_in(out), fresh, strict=True):
                    if kept.data_ptr() != new.data_ptr():
                        kept.data.copy_(new)


class TapeRecorder:
    """Takes the place of `skgraph._training.cuda_graph.Recorder`."""

    tapes = ()
    aside = nullcontext

    @staticmethod
    def serves(device):
        return True

    def close(self):
        pass

    def record(self, step):
        with Tape() as tape:
            outputs = step()
        tape.undo()
        self.tapes.append(tape)
        return tape.replay, outputs


class OneDevice(TorchDispatchMode):
    """Refuses operations on tensors of two devices, and counts the uploads."""

    def __init__(self):
        super().__init__()
        self.uploads = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        out = op(*args, **kwargs or {})
        tensors = [t for t in tensors_in((args, kwargs, out)) if t.ndim]
        if len({tensor.device for tensor in tensors}) > 1:
            assert op.overloadpacket in (aten._to_copy, aten.copy_), op
            self.uploads.append(tuple(out.shape))
        return out


class NoAtomics(TorchDispatchMode):
    """Refuses what CUDA adds in a varying order: fractions, at a repeated index."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name = op.overloadpacket.__name__.rstrip("_")
        is_reduction = name == "scatter_reduce" and args[4] != "amax"
        if name in ("index_add", "scatter_add") or is_reduction:
            _, dim, index, values = args[:4]
            repeats = (index.sort(dim).values.diff(dim=dim) == 0).any()
            assert not repeats or values.equal(values.round()), op
        assert "embedding_bag" not in name or "backward" not in name, op
        return op(*args, **kwargs or {})


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
