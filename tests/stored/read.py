"""Opening stored objects by public names alone."""

import io
import pickle

from skgraph._io.migrations.networks import FORMER_LAYER_MODULES


class PublicNamesOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("skgraph"):
            assert module in (
                "skgraph",
                "skgraph.kernels",
                "skgraph.nn",
                *FORMER_LAYER_MODULES,
            )
        else:
            assert module.split(".")[0] in ("numpy", "functools")
        return super().find_class(module, name)


def load(data):
    return PublicNamesOnly(io.BytesIO(data)).load()
