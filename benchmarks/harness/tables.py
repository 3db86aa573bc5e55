"""What a case returns, and the one place that lays it out.

A case returns rows: dicts from a column's name to a cell. If it has several tables, it
returns a dict from a caption to rows. A cell is a figure with its unit, as text, or a
`Verdict`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """Whether a target is met. Only the console shows it; a record keeps ``figure``."""

    target: str | float
    met: bool
    figure: str = ""

    def __str__(self):
        outcome = f"{self.target}, {'met' if self.met else 'MISSED'}"
        return f"{self.figure} ({outcome})" if self.figure else outcome


def as_tables(report):
    """Return a case's report as a dict from caption to rows, without empty tables."""
    tables = report if isinstance(report, dict) else {"": report}
    return {caption: rows for caption, rows in tables.items() if rows}


def without_verdicts(rows):
    rows = [
        {key: c.figure if isinstance(c, Verdict) else c for key, c in row.items()}
        for row in rows
    ]
    filled = {key for row in rows for key, cell in row.items() if cell}
    return [{key: c for key, c in row.items() if key in filled} for row in rows]


def lay_out(tables, *, pad=True):
    """Return Markdown. Padding aligns it on a console, but makes diffs long."""
    parts = []
    for caption, rows in tables.items():
        parts += [f"{caption}:"] * bool(caption) + [_table(rows, pad)]
    return "\n\n".join(parts)


def _table(rows, pad):
    header = list(dict.fromkeys(key for row in rows for key in row))
    body = [[str(row.get(key, "")) for key in header] for row in rows]
    columns = []
    for name, *cells in zip(header, *body, strict=True):
        width = max(3, *map(len, [name, *cells])) if pad else 0
        is_text = all(cell[0].isalpha() for cell in cells if cell)
        align, end = (str.ljust, "---") if is_text else (str.rjust, "--:")
        rule = end.rjust(width, "-")
        columns.append([align(cell, width) for cell in (name, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
