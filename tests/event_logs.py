"""Random logs of events, and their aggregates by plain pandas."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skgraph import Graph

PAYS, SENDS = ("user", "pays", "shop"), ("user", "sends", "user")
USES = "user", "uses", "device"


@dataclass(frozen=True)
class Log:
    """Users pay shops and send to users at whole times, and always use devices."""

    users: pd.DataFrame
    shops: pd.DataFrame
    pays: pd.DataFrame
    sends: pd.DataFrame
    uses: pd.DataFrame

    @classmethod
    def random(cls, seed, n_events=120, n_users=12, n_times=30):
        rng = np.random.default_rng(seed)

        def events(n_targets):
            amount = rng.lognormal(0, 4, n_events).astype(np.float32).astype(float)
            return pd.DataFrame(
                {
                    "a": rng.integers(n_users - 1, size=n_events),
                    "b": rng.integers(n_targets, size=n_events),
                    "at": rng.integers(n_times, size=n_events),
                    "amount": np.where(rng.random(n_events) < 0.1, np.nan, amount),
                }
            ).drop_duplicates()

        users = pd.DataFrame({"age": rng.integers(18, 80, n_users)})
        shops = pd.DataFrame({"rating": [1.5, 4.0, np.nan, 2.0, 5.0]})
        uses = events(4)[["a", "b"]][:15].drop_duplicates()
        return cls(users, shops, events(len(shops)), events(n_users), uses)

    def typed(self):
        edges = {PAYS: self.pays, SENDS: self.sends, USES: self.uses}
        nodes = {"user": self.users, "shop": self.shops}
        return Graph.from_tables(nodes, edges, time="at")

    def plain(self, directed=True, **more):
        """Return a graph whose nodes come in order of first appearance."""
        ends = {end: "u" + self.sends[end].astype(str) for end in "ab"}
        ids = [*ends["a"], *ends["b"], *(f"u{i}" for i in self.users.index)]
        return Graph.from_edges(
            self.sends.assign(**ends),
            features=self.users.rename(index="u{}".format),
            nodes=list(dict.fromkeys(ids)),
            directed=directed,
            **{"time": "at", "edge_features": ["amount"]} | more,
        )

    def with_other_future(self, time, seed):
        """Remove, change and add events at or after a time, and put those first."""
        other = Log.random(seed, 3 * len(self.pays), len(self.users))

        def mixed(ours, theirs):
            changed = ours[ours["at"] >= time][::2].assign(amount=1e30)
            added = theirs.assign(at=theirs["at"].clip(time))
            return pd.concat([added, changed, ours[ours["at"] < time]])

        return replace(
            self,
            pays=mixed(self.pays, other.pays),
            sends=mixed(self.sends, other.sends),
        )

    def steps(self):
        """Return each relation from either end, with the neighbour's columns."""
        sends = self.sends[self.sends["a"] != self.sends["b"]]
        found = {}
        for name, edges, tables in (
            ("pays", self.pays, (self.users, self.shops)),
            ("sends", sends, (self.users, self.users)),
            ("uses", self.uses, (self.users, pd.DataFrame(index=range(4)))),
        ):
            back = edges.rename(columns={"a": "b", "b": "a"})
            found[name] = edges.join(tables[1], on="b")
            found[f"rev_{name}"] = back.join(tables[0], on="b")
        return found


END_TYPES = {"pays": "shop", "uses": "device"}


def past(events, node, time):
    own = events[events["a"] == node]
    return own[own["at"] < time] if "at" in own and time is not None else own


def summary(events, name, time=None, windows=(), prefix=""):
    """Return by name every aggregate of the events that one row sees."""
    path, end_type = prefix + name, END_TYPES.get(name, "user")
    found = {f"degree({path})": events["b"].nunique()}
    spans = {"": events}
    if "at" in events and time is not None:
        at = events["at"]
        spans |= {f", {w}": events[at >= time - w] for w in windows}
        found[f"time_since_last({path})"] = time - at.max()
        found[f"time_since_first({path})"] = time - at.min()
        found[f"last({path}.amount)"] = events["amount"][at == at.max()].mean()
    for suffix, part in spans.items():
        found[f"count({path}{suffix})"] = len(part)
        for column in {"amount", "age", "rating"} & {*part}:
            full = (
                f"{path}.{column}"
                if column == "amount"
                else f"{path}.{end_type}.{column}"
            )
            values = part[column].to_numpy(float)
            values = values[~np.isnan(values)]
            found[f"sum({full}{suffix})"] = values.sum()
            for function in "mean", "max", "min":
                value = getattr(values, function)() if len(values) else np.nan
                found[f"{function}({full}{suffix})"] = value
    return found


def assert_columns(found, expected):
    """Compare all columns of a frame with those of the same names in some dicts."""
    expected = pd.DataFrame(expected)[found.columns].astype(np.float32)
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected, rtol=1e-5)
