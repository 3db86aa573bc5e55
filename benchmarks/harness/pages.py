"""Fill the tables of ``docs/performance/`` from the records.

A page names the cases of a table in a comment, and all up to the end mark is generated:

    <!-- results
    column: graph
    command: OMP_NUM_THREADS=1 python dev.py bench
    graphs-nci1: NCI1
    graphs-proteins: PROTEINS
    -->
    <!-- end -->

The cases' rows are stacked. ``column`` heads a first column that holds each case's
label. It, the labels and ``command`` are optional.
"""

import re
from pathlib import Path

from benchmarks.harness import records
from benchmarks.harness.tables import lay_out

PAGES = Path(__file__).parents[2] / "docs" / "performance"
_BLOCK = re.compile(r"(<!-- results\n(.*?)\n-->\n).*?<!-- end -->", re.S)


def update():
    """Rewrite the pages that differ from the records, and return their paths."""
    changed = []
    for page in sorted(PAGES.glob("*.md")):
        text = page.read_text("utf-8")
        if (new := filled(text)) != text:
            page.write_text(new, "utf-8", newline="\n")
            changed.append(page)
    return changed


def filled(text):
    return _BLOCK.sub(
        lambda m: f"{m[1]}\n{_block(*_parse(m[2]))}\n\n<!-- end -->", text
    )


def cases_on(text):
    return [name for m in _BLOCK.finditer(text) for name in _parse(m[2])[0]]


def _parse(comment):
    labels = dict(line.partition(": ")[::2] for line in comment.splitlines())
    column = labels.pop("column", None)
    return labels, column, labels.pop("command", "python dev.py bench")


def _block(labels, column, command):
    tables, marks = {}, {}
    for name, label in labels.items():
        if not (record := records.read(name)):
            marks.setdefault("Not measured yet", []).append(name)
            continue
        for caption, rows in record["tables"].items():
            for i, row in enumerate(rows):
                first = {column: "" if i else label} if column else {}
                tables.setdefault(caption, []).append(first | row)
        mark = f"Measured with skgraph {record['release']} on {record['machine']}"
        for line in filter(None, [mark, record.get("note")]):
            marks.setdefault(line, []).append(name)
    footer = " ".join(
        f"{line}." if len(names) == len(labels) else f"{line} (`{'`, `'.join(names)}`)."
        for line, names in marks.items()
    )
    shell = f"```sh\n{command} {' '.join(labels)}\n```"
    return "\n\n".join(filter(None, [shell, lay_out(tables, pad=False), footer]))
