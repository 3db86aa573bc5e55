"""The Sphinx site: `python dev.py docs`. Building and reading it need no network."""

import gc
import inspect
import os
import re
import shutil
import warnings
from importlib import import_module
from pathlib import Path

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
gc.set_threshold(200_000)  # at the default, collecting takes a quarter of a build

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
    own = members(value, module)
    options = f":members: {', '.join(own)}" if own else ""
    return f"{text}.. autoclass:: {name}\n   {options}\n"


def members(cls, module):
    """Name the methods and properties of a class that skgraph defines."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("skgraph")]
    names = {name for base in bases for name in vars(base)}
    if hasattr(cls, "fit"):
        names |= {"fit_transform", "score"} & set(dir(cls))
    else:  # what all layers or kernels share stands once, on their base's page
        shared = [base for base in bases[1:] if base.__name__ in module.__all__]
        names -= {name for base in shared for name in dir(base)}
    # The class's docstring has the parameters and the fitted attributes.
    parameters = inspect.signature(cls).parameters
    names -= {n for n in parameters if not isinstance(getattr(cls, n, None), property)}
    hidden = re.compile(r"^_|_$|^set_\w+_request$")
    return sorted(name for name in names if not hidden.search(name))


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
    # The gallery collects garbage before each example, and may skip the libraries.
    app.connect("config-inited", lambda *_: gc.freeze(), priority=900)
    app.connect("config-inited", write_reference)
    app.connect("source-read", adapt_page)
