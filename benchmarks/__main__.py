"""Measure skgraph beside its peers.

A complete run of a case replaces benchmarks/results/<case>.json and its table in
docs/performance/. A run with --only, or without one of its peers, is only shown.
"""

import argparse

from benchmarks.baselines import node_baselines, other_baselines, signal_baselines
from benchmarks.dictionary import dictionary_speed, imputation
from benchmarks.features import features_accuracy, features_speed
from benchmarks.harness import pages, records, runner
from benchmarks.link import link_accuracy, link_speed
from benchmarks.neural import (
    auto_accuracy,
    auto_tables,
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
from benchmarks.spectral import (
    eigen_speed,
    embedding_accuracy,
    spreading_speed,
    wavelet_speed,
)

CASES = [
    *node_speed.CASES,
    *gpu_speed.CASES,
    *first_call.CASES,
    *node_accuracy.CASES,
    *node_baselines.CASES,
    *other_baselines.CASES,
    *signal_baselines.CASES,
    *layer_speed.CASES,
    *layer_accuracy.CASES,
    *auto_accuracy.CASES,
    *auto_tables.CASES,
    *sage_speed.CASES,
    *sage_scale.CASES,
    *sage_accuracy.CASES,
    *shallow_speed.CASES,
    *features_accuracy.CASES,
    *features_speed.CASES,
    *link_speed.CASES,
    *link_accuracy.CASES,
    *graph_speed.CASES,
    *graph_accuracy.CASES,
    *signal_speed.CASES,
    *signal_accuracy.CASES,
    *eigen_speed.CASES,
    *embedding_accuracy.CASES,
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
    add(
        "--tutorial",
        action="store_true",
        help="add the peers' slow tutorial set-ups, also where the record has none",
    )
    add("--no-record", action="store_true", help="show the results and write nothing")
    add("--pages", action="store_true", help="fill the pages from the records and stop")
    options = parser.parse_args()
    if unknown := [name for name in options.case if name not in cases]:
        parser.error(f"no case named {', '.join(unknown)}; --list names them")

    if options.list:
        width = max(map(len, cases))
        for case in CASES:
            print(f"{case.name:{width}}  {case.title}")
        return

    if options.pages:
        for page in pages.update():
            print(f"Updated {page}")
        return

    facts = records.environment(options.device)
    print(f"skgraph {facts['release']} on {facts['machine']}, device {options.device}")
    print(", ".join(map(" ".join, facts["versions"].items())))
    for name in options.case or cases:
        runner.run(
            cases[name],
            device=options.device,
            only=options.only,
            tutorial=options.tutorial,
            record=not options.no_record,
        )


if __name__ == "__main__":
    main()
