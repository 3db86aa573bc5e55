"""The performance pages show the recorded results, and only a whole run is recorded."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import skgraph
from benchmarks.__main__ import CASES
from benchmarks.harness import pages, records, runner
from benchmarks.harness.measure import Contender, Skip
from benchmarks.harness.tables import Verdict
from benchmarks.scale import by_size, scale_jobs

DOCS = Path(__file__).parents[1] / "docs"
PAGES = sorted(pages.PAGES.glob("*.md"))
OURS = Contender("skgraph", "", "skgraph")
PEER = Contender("peer", "", python="SKGRAPH_PEER_PYTHON")
TUTORIAL = Contender("tutorial", "", "tutorial")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_up_to_date(page):
    text = page.read_text("utf-8")
    assert text == pages.filled(text), "run python dev.py bench --pages"
    assert not re.search(r"\| target \||, met\b|(?i:missed)", text)
    assert f"(performance/{page.name})" in (DOCS / "performance.md").read_text("utf-8")


def test_every_case_has_one_place_and_every_record_a_case():
    names = sorted(case.name for case in CASES)
    placed = [name for p in PAGES for name in pages.cases_on(p.read_text("utf-8"))]
    assert sorted(placed) == names
    assert {path.stem for path in records.RESULTS.glob("*.json")} <= set(names)


def test_links_to_and_from_the_pages_lead_to_a_heading():
    for page in DOCS.parent / "README.md", *DOCS.glob("*.md"), *PAGES:
        links = re.findall(r"\]\(([\w./-]+\.md)#?([\w-]*)\)", page.read_text("utf-8"))
        for file, anchor in links:
            if page in PAGES or "performance" in file:
                text = (page.parent / file).read_text("utf-8").lower()
                titles = re.findall("# (.+)", text.replace(",", ""))
                headings = [title.replace(" ", "-") for title in titles]
                assert anchor in ["", *headings], f"{page.name}: {file}#{anchor}"


def test_the_scale_tables_cover_every_public_name_and_step():
    assert scale_jobs.uncovered() == []
    records = by_size.measure(["GraphFilter"], sizes=[100, 200])
    records["GraphFilter"][100]["fit"], records["GraphFilter"][200]["fit"] = 0.25, 3.0
    records["GraphFourierTransform-full"] = {100: {"fit": 1}, 200: {"fit": "refused"}}
    (fit, refused), (predict,), (repeated,) = by_size.tabulate(records).values()
    assert (fit["fit 0.1k"], fit["ratio"]) == ("250 ms", "12.0")
    assert refused["fit 0.2k"] == "refused"
    assert all(predict.values())
    assert all(repeated.values())


def case(time):
    def report(options):
        wanted = [c for c in (OURS, PEER, TUTORIAL) if c.is_wanted(options)]
        verdicts = {"share": Verdict(0.5, False, "0.63"), "target": Verdict("2x", True)}
        return [{"set-up": c.name, "time": time, **verdicts} for c in wanted]

    return SimpleNamespace(name="toy", title="A toy", report=report)


@pytest.fixture
def page(tmp_path, monkeypatch):
    """A page with one recorded case and one that has not run."""
    monkeypatch.setattr(records, "RESULTS", tmp_path)
    monkeypatch.setattr(pages, "PAGES", tmp_path)
    monkeypatch.setenv(PEER.python, "python")
    page = tmp_path / "page.md"
    block = "<!-- results\ncolumn: job\ntoy: Toy\nother: Other\n-->\n<!-- end -->"
    page.write_text(f"Before.\n{block}\nAfter.\n")
    runner.run(case("1 s"), tutorial=True)
    return page


def test_a_run_replaces_its_rows_and_keeps_verdicts_on_the_console(page, capsys):
    runner.run(case("2 s"))
    assert re.search(r"0.63 \(0.5, MISSED\) \| +2x, met", capsys.readouterr().out)
    text = page.read_text("utf-8")
    assert [line for line in text.splitlines() if line.startswith("| ")] == [
        "| job | set-up | time | share |",
        "| --- | --- | --: | --: |",
        "| Toy | skgraph | 2 s | 0.63 |",
        "|  | peer | 2 s | 0.63 |",
        "|  | tutorial | 2 s | 0.63 |",  # run again, because the record had it
    ]
    assert f"Measured with skgraph {skgraph.__version__} on " in text
    assert text.startswith("Before.\n")
    assert text.endswith("Not measured yet (`other`).\n\n<!-- end -->\nAfter.\n")


def _skip(options):
    raise Skip("no data.")


@pytest.mark.parametrize("how", ["only", "record", "device", "peer", "skip"])
def test_a_partial_run_changes_no_file(page, monkeypatch, how):
    before = {path: path.read_bytes() for path in page.parent.iterdir()}
    toy, options = case("2 s"), {"only": ["skgraph"], "record": False, "device": "mps"}
    if how == "peer":
        monkeypatch.delenv(PEER.python)
    if how == "skip":
        toy.report = _skip
    runner.run(toy, **{key: value for key, value in options.items() if key == how})
    assert {path: path.read_bytes() for path in page.parent.iterdir()} == before
