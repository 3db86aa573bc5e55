"""Measure skgraph beside its peers.

A complete run of a case replaces benchmarks/results/<case>.json and its table in
docs/performance/. A run with --only, or without one of its peers, is only shown.
"""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.harness import pages, records, runner

# The other files import the peers, which need not be installed.
CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("*/*.py"))
    if "\nCASES = " in path.read_text("utf-8")
    for case in import_module(f"benchmarks.{path.parent.name}.{path.stem}").CASES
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
    add(
        "--search",
        action="store_true",
        help="find the goals and the peers' epochs anew, and keep them in goals.json",
    )
    add("--no-record", action="store_true", help="only show the results")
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
            search=options.search,
        )


if __name__ == "__main__":
    main()
