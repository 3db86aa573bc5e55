"""Print skgraph, its peers and the ratios as Markdown tables."""

import argparse

from benchmarks.baselines import node_baselines, other_baselines
from benchmarks.dictionary import dictionary_speed, imputation
from benchmarks.harness.measure import Skip, describe_machine
from benchmarks.link import link_accuracy, link_speed
from benchmarks.neural import (
    auto_accuracy,
    first_call,
    gpu_speed,
    graph_accuracy,
    graph_speed,
    layer_accuracy,
    layer_speed,
    node_accuracy,
    node_speed,
    sage_accuracy,
    sage_speed,
    signal_accuracy,
    signal_speed,
)
from benchmarks.scale import by_size, from_disk, sage_scale, search_speed, two_ranks
from benchmarks.shallow import shallow_speed
from benchmarks.spectral import eigen_speed, spreading_speed, wavelet_speed

CASES = [
    *node_speed.CASES,
    *gpu_speed.CASES,
    *first_call.CASES,
    *node_accuracy.CASES,
    *node_baselines.CASES,
    *other_baselines.CASES,
    *layer_speed.CASES,
    *layer_accuracy.CASES,
    *auto_accuracy.CASES,
    *sage_speed.CASES,
    *sage_scale.CASES,
    *sage_accuracy.CASES,
    *shallow_speed.CASES,
    *link_speed.CASES,
    *link_accuracy.CASES,
    *graph_speed.CASES,
    *graph_accuracy.CASES,
    *signal_speed.CASES,
    *signal_accuracy.CASES,
    *eigen_speed.CASES,
    *spreading_speed.CASES,
    *wavelet_speed.CASES,
    *dictionary_speed.CASES,
    *imputation.CASES,
    *by_size.CASES,
    *from_disk.CASES,
    *search_speed.CASES,
    *two_ranks.CASES,
]


def main():
    cases = {case.name: case for case in CASES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("case", nargs="*", help="cases to run (default: all)")
    add("--list", action="store_true", help="name the cases and stop")
    add("--device", default="cpu", help="torch device for both sides (default: cpu)")
    add(
        "--only",
        action="append",
        metavar="WORD",
        help="run only set-ups with this in their name, such as skgraph; repeatable",
    )
    add("--tutorial", action="store_true", help="add the peers' slow tutorial set-ups")
    options = parser.parse_args()
    if unknown := [name for name in options.case if name not in cases]:
        parser.error(f"no case named {', '.join(unknown)}; --list names them")

    if options.list:
        width = max(map(len, cases))
        for case in CASES:
            print(f"{case.name:{width}}  {case.title}")
        return

    print(describe_machine(options.device))
    for name in options.case or cases:
        print(f"\n### {cases[name].title}\n", flush=True)
        try:
            print(cases[name].report(options), flush=True)
        except Skip as reason:
            print(f"Skipped: {reason}")


if __name__ == "__main__":
    main()
