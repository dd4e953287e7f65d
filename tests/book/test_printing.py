"""What print makes of a chapter's tables, figures, code and links."""

import shutil

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from sphinx.util import texescape

from incidental.book import Captioned, tex
from incidental.book.downloads import PDF

from . import JUPYTER_BOOK, ROOT, run

PLOT = """
import matplotlib.pyplot as plt
plt.subplots(figsize=(3, 1))[1].set_title("Lettering")
plt.show()
"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The text of each page of a small book."""
    if not all(map(shutil.which, ["latexmk", "xelatex", "pdftotext"])):
        pytest.skip("needs TeX and poppler-utils")
    book = tmp_path_factory.mktemp("printed")
    (book / "chapters").mkdir()
    (book / "_toc.yml").write_text("format: jb-book\nroot: chapters/one")
    shutil.copy(ROOT / "_config.yml", book)
    cells = [
        new_markdown_cell("# Title"),
        new_code_cell(PLOT, metadata={"tags": ["hide-input"]}),
    ]
    nbformat.write(new_notebook(cells=cells), book / "chapters/one.ipynb")
    run(JUPYTER_BOOK, "build", book, "-W", "--builder", "latex")
    run("make", "LATEXMKOPTS=-quiet -halt-on-error", cwd=book / "_build/latex")
    text = run("pdftotext", "-layout", book / "_build/latex" / PDF, "-")
    return [" ".join(page.split()) for page in text.split("\f")]


def page_of(pages, words):
    [number] = [number for number, page in enumerate(pages) if words in page]
    return number


def test_a_matplotlib_figure_is_not_a_bitmap(pages):
    assert "Lettering" in "".join(pages)


def test_each_number_stays_under_its_heading():
    frame = pd.DataFrame({"N": [10, 10, 20], "T": [2, 4, 2], "bias": [-1, 2, 3]}).set_index(["N", "T"])
    rows = tex.from_html(frame.to_html()).astext().split(r"\relax")[1:]
    assert [[cell.strip() for cell in row.split(r"\\")[0].split("&")] for row in rows] == [
        ["N", "T", "bias"],
        ["10", "2", "−1"],
        ["", "4", "2"],
        ["20", "2", "3"],
    ]


def test_a_caption_heads_its_table():
    texescape.init()  # as the LaTeX builder does
    table = Captioned(pd.DataFrame({"covers": [95]}), "Coverage in %, <b> at -1.")
    source = tex.from_html(table._repr_html_()).astext()
    assert source.startswith(r"\htmloutput{\outputcaption{Coverage in \%, <b> at −1.}\outputtable")
    assert repr(table).startswith("Coverage in %") and "95" in repr(table)
