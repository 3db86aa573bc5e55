"""The Sphinx site: `python dev.py docs`. Building and reading it need no network."""

import inspect
import os
import re
import shutil
import warnings
from importlib import import_module
from pathlib import Path

from sklearn.base import BaseEstimator

import skgraph

DOCS = Path(__file__).parent
MODULES = ["", ".graph", ".datasets", ".kernels", ".plot", ".nn"]

project = "skgraph"
release = skgraph.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["gallery/*.ipynb"]
default_role = "py:obj"
myst_heading_anchors = 3

autodoc_typehints = "none"
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"^_",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "capture_repr": (),
    "reset_modules": ("matplotlib",),
}
# The gallery collects the figures that plt.show() would put on a screen.
warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
os.environ["TQDM_DISABLE"] = "1"  # a page would show every state of a progress bar

html_theme = "furo"
html_title = f"skgraph {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False


def write_reference(app, config):
    """Write a page for each name in each ``__all__``, and a list of them."""
    pages, seen = {"index": heading("API reference", "=")}, set()
    for module in (import_module(f"skgraph{name}") for name in MODULES):
        names = [name for name in module.__all__ if getattr(module, name) not in seen]
        seen.update(getattr(module, name) for name in names)
        pages["index"] += (
            f"{heading(module.__name__, '-')}.. automodule:: {module.__name__}\n\n"
            ".. autosummary::\n   :toctree:\n   :nosignatures:\n\n"
            + "".join(f"   {name}\n" for name in names)
            + "\n"
        )
        pages |= {f"{module.__name__}.{name}": entry(module, name) for name in names}
    shutil.rmtree(folder := DOCS / "reference", ignore_errors=True)
    folder.mkdir()
    for name, text in pages.items():
        (folder / f"{name}.rst").write_text(text, "utf-8")


def entry(module, name):
    value = getattr(module, name)
    text = f"{heading(name, '=')}.. currentmodule:: {module.__name__}\n\n"
    if not inspect.isclass(value):
        return f"{text}.. autofunction:: {name}\n"
    options = f":members: {', '.join(own)}" if (own := members(value)) else ""
    return f"{text}.. autoclass:: {name}\n   {options}\n"


def members(cls):
    """Name the documented members that skgraph defines, in the class or its bases."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("skgraph")]
    names = {name for base in bases for name in vars(base)}
    if issubclass(cls, BaseEstimator):
        names |= {"fit_transform", "score"} & set(dir(cls))
    # The class's docstring has the parameters and the fitted attributes.
    names -= set(inspect.signature(cls).parameters)
    return sorted(n for n in names if not re.search(r"^_|_$|^set_\w+_request$", n))


def heading(text, line):
    return f"{text}\n{line * len(text)}\n\n"


def adapt_page(app, name, source):
    """Begin with the README, and turn links that suit a git host into the site's."""
    if name == "index":
        app.env.note_dependency(readme := DOCS.parent / "README.md")
        text = re.sub(r"\]\((?!http|#)", "](../", readme.read_text("utf-8"))
        source[0] = text.replace("](../docs/", "](") + source[0]
    text = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](gallery/\1.rst)", source[0])
    source[0] = text.replace("](../examples)", "](gallery/index.rst)")


def setup(app):
    app.connect("config-inited", write_reference)
    app.connect("source-read", adapt_page)
