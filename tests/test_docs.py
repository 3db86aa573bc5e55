"""Everything that the docs show runs."""

import doctest
import inspect
import re
import runpy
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
MODULES = [skgraph, skgraph.datasets, skgraph.kernels, skgraph.nn, skgraph.plot]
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


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda p: p.name)
def test_the_code_on_a_page_runs(page):
    exec(compile(code_of(page), page.name, "exec"), {"__name__": "page"})


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    owner = PUBLIC[name]
    members = vars(owner) if inspect.isclass(owner) else []
    texts = [inspect.getdoc(o) for o in (owner, *(getattr(owner, m) for m in members))]
    assert texts[0]
    for text in filter(None, texts):
        test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
        assert not doctest.DocTestRunner().run(test).failed


@pytest.mark.parametrize(
    "script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_examples_run(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or plt.get_fignums()


def test_the_notebook_runs_and_draws():
    notebook = nbformat.read(ROOT / "examples" / "classify_nodes.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    assert "image/png" in notebook.cells[-1].outputs[0].data
