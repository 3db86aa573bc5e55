"""Wavelets of order 30 in float64: time, error and memory, preparation included."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from benchmarks.harness.measure import Contender, isolated, peak_rss, timed
from benchmarks.harness.tables import Verdict
from benchmarks.spectral.adaptation import Adaptation
from benchmarks.spectral.eigen_speed import load_adjacency

SPEEDUP = 3
# Runs are repeated for this many seconds, and the best counts.
DURATION = 3

CONTENDERS = [
    Contender("skgraph", "benchmarks.spectral.wavelet_runs:skgraph", "skgraph"),
    Contender("PyGSP", "benchmarks.spectral.wavelet_runs:pygsp"),
]


@dataclass(frozen=True)
class Wavelets:
    graph: str
    n_signals: int
    laplacian: str = "normalized"

    @property
    def name(self):
        suffix = "" if self.laplacian == "normalized" else f"-{self.laplacian}"
        return f"wavelets-{self.graph}-{self.n_signals}{suffix}"

    @property
    def title(self):
        return f"6 wavelets, {self.graph} x {self.n_signals}, {self.laplacian}"

    def report(self, options):
        adjacency, rows, ours = load_adjacency(self.graph), [], None
        output = 6 * 8 * self.n_signals * adjacency.shape[0]
        for contender in filter(lambda c: c.is_wanted(options), CONTENDERS):
            seconds, error, peak = isolated(self._measure, contender, adjacency)
            row = {
                "set-up": contender.name,
                "time": f"{1000 * seconds:,.1f} ms",
                "error": f"{error:.3f}",
                "peak RSS": f"{peak / 1e6:,.0f} MB",
                "output": f"{output / 1e6:,.1f} MB",
            }
            if contender.role == "skgraph":
                ours = seconds
            elif ours:
                row["skgraph's speed-up"] = f"{seconds / ours:.1f}x"
                row["target"] = Verdict(f"{SPEEDUP}x", seconds / ours >= SPEEDUP)
            rows.append(row)
        return rows

    def _measure(self, contender, adjacency):
        """Return the best time, the distance from order 200, and the peak memory."""
        shape = self.n_signals, adjacency.shape[0]
        signals = np.random.default_rng(0).standard_normal(shape)
        if contender.role != "skgraph":
            signals = np.asfortranarray(signals)

        def run(signals, order):
            settings = {"order": order, "laplacian": self.laplacian}
            seconds, result = timed(contender, (adjacency, signals), settings)
            return seconds, result[0].copy()

        _, exact = run(signals[:1], order=200)
        run(signals[:16], order=2)  # compiles the loop for this width
        times, end = [], perf_counter() + DURATION
        while perf_counter() < end:
            seconds, first = run(signals, order=30)
            times.append(seconds)
        error = np.linalg.norm(first - exact) / np.linalg.norm(exact)
        return min(times), error, peak_rss()


CASES = [
    Wavelets("minnesota", 1),
    Wavelets("minnesota", 512),
    Wavelets("road_ny", 64),
    Wavelets("github", 64),
    Wavelets("minnesota", 1, "combinatorial"),
    Wavelets("bunny", 100, "combinatorial"),
    Wavelets("mesh_igea", 3, "combinatorial"),
    Wavelets("road_ny", 1),
    Wavelets("tolokers", 10),
    Wavelets("molene_temperature", 744),
    Adaptation(),
]
