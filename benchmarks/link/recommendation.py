"""Ranking with `LinkPredictor` under its defaults: recall, time, and new users."""

from functools import cache
from time import perf_counter

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from benchmarks.data import load
from benchmarks.harness.tables import Verdict
from benchmarks.link import ratings
from benchmarks.link.ratings import K, graph_of, recall


def fitted(graph, device, seed=0):
    from skgraph import LinkPredictor

    return LinkPredictor(graph=graph, device=device, random_state=seed).fit()


def lists(model, users):
    return model.recommend(users, K)[0]


@cache
def on_gowalla(device):
    data = ratings.gowalla()
    return data, fitted(graph_of(data.known), device)


class Gowalla:
    name = "recommend-gowalla"
    title = "Test recall@20 on Gowalla"

    def report(self, options):
        from skgraph import with_graph

        data, model = on_gowalla(options.device)
        users = np.random.default_rng(0).permutation(data.test.shape[0])
        found = lists(model, np.sort(users))
        late, early = np.split(users, [len(users) // 10])
        older = fitted(graph := graph_of(data.known, np.sort(early)), options.device)
        edges = ratings.table(data.known)
        moved = with_graph(older, graph.extend(edges[edges["user"].isin(late)]))
        sample = users[-1000:]
        exhaustive = np.vstack([self.best_of_all(model, data, u) for u in sample])

        def row(who, how, found, users, target=None):
            score = recall(found, data.test[users])
            figure = f"{score:.4f}"
            cell = (
                Verdict(f"{target:.4f}", score >= target, figure) if target else figure
            )
            return {"users": who, "lists": how, "recall@20": cell}, score

        first, _ = row("all", "recommend", found, np.sort(users), 0.195)
        full, best = row("a sample", "every item scored", exhaustive, sample)
        fast, _ = row("a sample", "recommend", found[sample], sample, 0.99 * best)
        refit, best = row("a tenth", "in the fit", found[late], late)
        added, _ = row(
            "a tenth", "added after it", lists(moved, late), late, 0.95 * best
        )
        return [first, full, fast, refit, added]

    def best_of_all(self, model, data, user):
        items = np.flatnonzero(data.known[[user]].toarray()[0] == 0)
        pairs = np.column_stack(
            [np.full(len(items), user), data.known.shape[0] + items]
        )
        logits = model._logits(pairs, model._inputs.for_scoring(pairs, grouped=True))
        return items[np.argpartition(-logits, K)[:K]]


class ListTime:
    name = "recommend-time"
    title = "Time of lists of 20 for all of Gowalla's users"

    def report(self, options):
        data, model = on_gowalla(options.device)
        users, known = np.arange(data.known.shape[0]), sp.csr_matrix(data.known)
        peer = ratings.fitted_als(data.known, iterations=1, factors=128)

        def of_peer(users, blas):
            with threadpool_limits(blas, "blas"):
                peer.recommend(users, known[users], K)

        jobs = {
            "skgraph": [lambda users: lists(model, users)],
            "implicit, 128 factors": [
                lambda users: of_peer(users, 1),
                lambda users: of_peer(users, None),
            ],
        }
        seconds = {
            name: min(self.seconds(job, users) for job in own * (2 // len(own)))
            for name, own in jobs.items()
        }
        ours, theirs = seconds.values()
        rows = [{"set-up": name, "time": f"{t:.1f} s"} for name, t in seconds.items()]
        rows[1]["target"] = Verdict("half the speed", ours <= 2 * theirs)
        return rows

    def seconds(self, job, users):
        job(users[:10])
        start = perf_counter()
        job(users)
        return perf_counter() - start


class Dense:
    name = "recommend-dense"
    title = "Test recall@20 on dense tables; the peers are tuned on validation items"

    def report(self, options):
        tables = {
            "Gowalla, busiest": ratings.gowalla().busiest(1000, 1500),
            "generated": ratings.generated(),
        }
        return [self.row(*table, options.device) for table in tables.items()]

    def row(self, name, data, device):
        als = ratings.tuned(
            ratings.als,
            data,
            factors=[16, 64, 256],
            regularization=[10, 30, 100],
            alpha=[2, 5, 20],
        )
        ease = ratings.tuned(ratings.ease, data, penalty=[20, 50, 100, 200, 500, 1000])
        peers = {"popularity": ratings.popularity(data.known), "ALS": als, "EASE": ease}
        scores = {peer: recall(found, data.test) for peer, found in peers.items()}
        graph, users = graph_of(data.known), range(data.test.shape[0])
        models = (fitted(graph, device, seed) for seed in range(3))
        ours = [recall(lists(model, users), data.test) for model in models]
        level, figure = 0.99 * max(scores.values()), f"{np.mean(ours):.3f}"
        return {
            "table": name,
            "filled": f"{data.known.nnz / np.prod(data.known.shape):.1%}",
            **{peer: f"{score:.3f}" for peer, score in scores.items()},
            "skgraph": Verdict(f"{level:.3f}", np.mean(ours) >= level, figure),
        }


class Heart:
    name = "links-heart"
    title = "MRR on Citeseer against HeaRT's 500 hard negatives a link, 5 seeds"

    def report(self, options):
        from skgraph import Graph

        file, features = ratings.arrays("citeseer_heart"), load("citeseer").features
        graph = Graph.from_edges(file["train_pos"], features=features)
        models = [fitted(graph, options.device, seed) for seed in range(5)]
        row = {}
        for part, column in ("valid", "validation"), ("test", "test"):
            parts = file[f"{part}_pos"][:, None], file[f"heart_{part}_neg"]
            scores = [100 * self.mrr(m, np.concatenate(parts, axis=1)) for m in models]
            row[column] = f"{np.mean(scores):.1f} ± {np.std(scores):.1f}"
        return [row | {"target": Verdict(29, np.mean(scores) >= 29)}]

    def mrr(self, model, pairs):
        """Each row's first pair is the link. Ties count at their mean rank."""
        logits = model.decision_function(pairs.reshape(-1, 2)).reshape(len(pairs), -1)
        link, others = logits[:, :1], logits[:, 1:]
        n_ahead = (others > link).sum(axis=1) + (others == link).sum(axis=1) / 2
        return np.mean(1 / (1 + n_ahead))


CASES = [Gowalla(), ListTime(), Dense(), Heart()]
