"""Everything that the docs show runs."""

import doctest
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

import skgraph

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PARTS = ["graph", "datasets", "kernels", "nn", "plot"]
MODULES = [skgraph, *(getattr(skgraph, part) for part in PARTS)]
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder_without_a_screen(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    yield
    plt.close("all")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the manual's sources, so that nothing is left among the real ones."""
    built = shutil.ignore_patterns("gallery", "reference")
    for folder in "docs", "examples":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=built)
    for file in "README.md", "LICENSE":
        shutil.copy(ROOT / file, tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    return tmp_path


def test_the_site_builds_and_its_examples_run(checkout):
    command = [sys.executable, "-m", "sphinx", "--fail-on-warning", "docs", "html"]
    build = subprocess.run([*command, "--quiet"], capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr
    site = checkout / "html"
    pages = {path: path.read_text("utf-8") for path in site.rglob("*.html")}

    for script in (ROOT / "examples").glob("[!_]*.py"):
        page = pages[site / "gallery" / f"{script.stem}.html"]
        assert re.search("sphx-glr-(script-out|single-img|multi-img)", page), script
        assert not re.search(r"\.py:\d+: \w*Warning", page), script
    documented = {path.suffixes[-2][1:] for path in site.glob("reference/*.*.html")}
    assert documented == set(PUBLIC)
    remote = re.compile(r'<(?:script|link|img)[^>]* (?:src|href)="(?:https?:)?//')
    assert [path for path, text in pages.items() if remote.search(text)] == []


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda p: p.name)
def test_the_code_on_a_page_runs(page):
    if "sknetwork" in code_of(page):
        pytest.importorskip("sknetwork")
    exec(compile(code_of(page), page.name, "exec"), {"__name__": "page"})


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    readme = PAGES[0].read_text("utf-8")
    assert [p.name for p in PAGES[1:] if p.name not in readme] == ["index.md"]


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    owner = PUBLIC[name]
    members = vars(owner) if inspect.isclass(owner) else []
    texts = [inspect.getdoc(o) for o in (owner, *(getattr(owner, m) for m in members))]
    assert texts[0]
    for text in filter(None, texts):
        test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
        assert not doctest.DocTestRunner().run(test).failed


def test_the_notebook_runs_and_leaves_nothing(checkout, monkeypatch):
    # skorch imports PyG if it is installed, which makes torch 2.14 warn.
    monkeypatch.setenv("PYTHONWARNINGS", "ignore:`torch.jit.script`:FutureWarning")
    folder = checkout / "examples"
    before = set(folder.iterdir())
    notebook = nbformat.read(folder / "classify_nodes.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute(cwd=folder)
    assert set(folder.iterdir()) == before

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 3
    assert any("isolated nodes" in data.get("text/html", "") for data in shown)
    streams = [output for output in outputs if output.output_type == "stream"]
    assert {stream.name for stream in streams} == {"stdout"}
    printed = "".join(stream.text for stream in streams)
    assert "100/100" in printed  # the progress bar
    without, with_graph = map(int, re.findall(r"(\d+)% right", printed))
    assert with_graph > without
