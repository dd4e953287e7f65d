"""Runs notebooks and stores their outputs: `python -m incidental.book.refresh NOTEBOOK...`."""

import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from incidental.book import bibliography
from incidental.book.output import WIDGET

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "file_extension": ".py", "pygments_lexer": "ipython3"},
}


def execute(notebook: NotebookNode, folder: Path, variables: dict[str, str], *options: str) -> None:
    """Run every cell in a new kernel, started in `folder` with extra environment variables and options."""
    client = NotebookClient(notebook, kernel_name="python3", record_timing=False, coalesce_streams=True)
    client.extra_arguments = ["--log-level=ERROR", "--HistoryManager.hist_file=:memory:", *options]
    client.execute(cwd=folder, env=os.environ | variables)


def _adapt_prose(cell: NotebookNode) -> None:
    """JupyterLab scrolls to a cell's id but not to a bare anchor, and numbers a proof unless told not to."""
    cell.source = re.sub(r"(\(references\.ipynb#)(?!cell-id=)", r"\1cell-id=", cell.source)
    cell.source = re.sub(r"(?m)^(:+\{prf:proof\}.*\n)(?!:nonumber:)", r"\1:nonumber:\n", cell.source)


def _fold(cell: NotebookNode) -> None:
    """JupyterLab folds a cell by its metadata, not by its tags."""
    tags = set(cell.metadata.get("tags", []))
    cell.metadata.pop("jupyter", None)
    if tags & {"hide-input", "remove-input", "solution"}:
        cell.metadata["jupyter"] = {"source_hidden": True, "outputs_hidden": "solution" in tags}


def refresh(path: Path) -> None:
    """Rewrite a notebook with nothing in it that differs from run to run."""
    if path.with_suffix(".bib").exists():
        notebook = nbformat.v4.new_notebook(cells=bibliography.cells(path.with_suffix(".bib")))
    else:
        notebook = nbformat.read(path, as_version=4)
        execute(notebook, path.parent, {})
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            _adapt_prose(cell)
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET, None)  # it dies with its kernel; the picture stands in
        _fold(cell)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(argument, flush=True)
        refresh(Path(argument))
