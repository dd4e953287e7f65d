"""The Sphinx extension that runs the notebooks, so that the book shows what their cells compute today."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.console import strip_escape_sequences

from incidental.book import cache, refresh

MOST_KERNELS = 4
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the kernels run side by side
# Each matplotlib figure as a bitmap for the site, and as vectors for print.
PLOT_OPTIONS = [
    "--InlineBackend.figure_formats=png",
    "--InlineBackend.figure_formats=pdf",
    "--InlineBackend.rc=pdf.fonttype=42",
]


def _code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


class Executor:
    """Runs each notebook whose code has changed, and hands Sphinx its outputs. The file is left alone."""

    folder: Path

    def open_cache(self, app: Sphinx) -> None:
        folders = {Path(app.srcdir, docname).parent for docname in app.config.external_site_map}
        self.folder = cache.prepare(Path(app.doctreedir).with_name("executed"), folders)

    def entry(self, docname: str, notebook: NotebookNode) -> Path:
        code = [cell.source for cell in _code_cells(notebook)]
        return cache.entry(self.folder, json.dumps([docname, code]).encode())

    def run(self, docname: str, path: Path) -> str | None:
        """Store a notebook's outputs, or return what went wrong."""
        notebook = nbformat.read(path, as_version=4)
        entry = self.entry(docname, notebook)
        if entry.exists() or not _code_cells(notebook):
            return None
        variables = {**ONE_THREAD, cache.VARIABLE: str(self.folder)}
        try:
            refresh.execute(notebook, path.parent, variables, *PLOT_OPTIONS)
        except (CellExecutionError, DeadKernelError) as error:
            return f"{path.name} does not run from top to bottom.\n{strip_escape_sequences(str(error))}"
        cache.write(entry, [cell.outputs for cell in _code_cells(notebook)])
        return None

    def run_all(self, app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        paths = {docname: Path(env.doc2path(docname)) for docname in docnames}
        notebooks = {docname: path for docname, path in paths.items() if path.suffix == ".ipynb"}
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_KERNELS)) as pool:
            failures = [text for text in pool.map(self.run, notebooks, notebooks.values()) if text]
        if failures:
            raise SystemExit("\n".join(failures))

    def insert_outputs(self, app: Sphinx, docname: str, source: list[str]) -> None:
        if Path(app.env.doc2path(docname)).suffix != ".ipynb":
            return
        notebook = nbformat.reads(source[0], as_version=4)
        notebook.metadata = nbformat.from_dict(refresh.METADATA)
        if cells := _code_cells(notebook):
            entry = self.entry(docname, notebook)
            # A change to the library deletes the entry, and so makes Sphinx read this page again.
            app.env.note_dependency(str(entry))
            for cell, outputs in zip(cells, cache.read(entry), strict=True):
                cell.outputs = nbformat.from_dict(outputs)
        source[0] = nbformat.writes(notebook)


def setup(app: Sphinx) -> None:
    executor = Executor()
    app.connect("builder-inited", executor.open_cache)
    app.connect("env-before-read-docs", executor.run_all)
    app.connect("source-read", executor.insert_outputs)
