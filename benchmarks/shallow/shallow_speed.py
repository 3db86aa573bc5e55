"""Node2Vec and the factorisation against their peers, scored after the clock stops."""

from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name

from benchmarks.data import load_edges
from benchmarks.harness.measure import Contender, Race, Skip

RUNS = "benchmarks.shallow.shallow_runs"
SCORES = {
    "lastfm_asia": "accuracy",
    "blogcatalog": "micro_f1",
    "road_ny": "neighbor_recall",
    "road_ne": "neighbor_recall",
}


@dataclass(frozen=True, kw_only=True)
class EmbeddingRace(Race):
    """A race whose contenders return vectors, for the function ``scorer``."""

    scorer: str
    score: str = "score"
    needs: str = "sklearn"

    def report(self, options):
        peers = [c for c in self.contenders if c.role == "peer"]
        if any(c.is_wanted(options) for c in peers) and not find_spec(self.needs):
            raise Skip(f"pip install {self.needs}, or pass --only skgraph.")
        return super().report(options)

    def _row(self, contender, result, ours):
        score = resolve_name(f"{RUNS}:{self.scorer}")(self.load(), result.score)
        return super()._row(contender, replace(result, score=score), ours)


def race(kind, name, contenders, **fields):
    return EmbeddingRace(
        name=f"{kind}-{name}",
        load=partial(load_edges, name),
        scorer=SCORES[name],
        contenders=[
            Contender(
                label, f"{RUNS}:{run}", "skgraph" if "skgraph" in label else "peer"
            )
            for label, run in contenders.items()
        ],
        **fields,
    )


NODE2VEC = {
    "skgraph": "node2vec",
    'skgraph, init="random"': "node2vec_from_noise",
    "fastnode2vec": "fastnode2vec",
}
FACTORIZATION = {"skgraph": "factorization"}

CASES = [
    *(
        race(
            "node2vec",
            name,
            NODE2VEC,
            title=f"node2vec on {name}: 10 walks of 80, 128 columns, q = {q}",
            settings={"n_walks": 10, "walk_length": 80, "q": q},
            warm_up={"n_walks": 1, "walk_length": 3},
            needs="fastnode2vec",
            speedup=3,
        )
        for name, q in [("lastfm_asia", 0.5), ("blogcatalog", 1)]
    ),
    race(
        "node2vec",
        "road_ny",
        {"skgraph": "node2vec"},
        title="node2vec on road_ny: 2 walks of 80, 128 columns",
        settings={"n_walks": 2},
        warm_up={"n_walks": 1, "walk_length": 2},
        speedup=3,
    ),
    *(
        race(
            "factorization",
            name,
            FACTORIZATION | ({} if name == "road_ne" else {"ProNE": "prone"}),
            title=f"The default factorisation of {name}, 128 columns",
            settings={"n_components": 128},
            warm_up={"n_components": 2},
            needs="nodevectors",
            speedup=2,
        )
        for name in SCORES
    ),
    race(
        "adjacency",
        "blogcatalog",
        FACTORIZATION | {"scikit-learn TruncatedSVD": "truncated_svd"},
        title="The SVD of blogcatalog's adjacency, 128 columns",
        settings={"n_components": 128, "similarity": "adjacency"},
        warm_up={},
        speedup=2,
    ),
]
