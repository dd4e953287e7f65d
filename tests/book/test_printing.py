"""What print makes of a chapter's tables, figures, code and links."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from incidental.book.downloads import PDF

from . import JUPYTER_BOOK, ROOT, run

pytestmark = pytest.mark.typesets

SETUP = """
import matplotlib.pyplot as plt
import pandas as pd
from incidental.book import Axes, Captioned, Control, Draw, Line, View, explorer, show

def figure(title):
    @explorer(title, Axes("x", "y", (0, 1), (0, 1)), alt="", n=Control("N", [1], 1), sample=Draw())
    def line(n, sample):
        return View([Line([0, 1], [0, 1], "mle")], "It rises.")
    show(line)

plt.subplots(figsize=(3, 1))[1].set_title("Lettering")
plt.show()
Captioned(pd.DataFrame({"covers": [95]}), "Coverage in %.")
"""
ROUNDS = range(6)
FULL_PAGE = ":::{raw} latex\n\\newpage\\noindent\\rule{0pt}{0.95\\textheight}\n:::\n\nLast line.\n\n"


def chapter():
    """Figures and code after more and more text, so that some of each meet the foot of a page."""
    folded = {"tags": ["hide-input"]}
    cells = [new_markdown_cell("# One"), new_code_cell(SETUP, metadata=folded)]
    for n in ROUNDS:
        filler = "Text.\n\n" * (4 + 5 * n)
        cells += [
            new_markdown_cell(f"{filler}Before {n}."),
            new_code_cell(f"figure('Drawing {n}')", metadata=folded),
            new_markdown_cell(f"After {n}.\n\n{filler}"),
            new_code_cell(f"# First {n}.\n" + "pass\n" * 20 + f"print('Output', {n})"),
        ]
    rows = "".join(f"| Row {n} | {'some words ' * 12} |\n" for n in range(40))
    cells.append(new_markdown_cell(f"| Name | Meaning |\n|---|---|\n{rows}"))
    return [*cells, new_markdown_cell(FULL_PAGE + ":::{prf:theorem}\n:label: thm-one\nA claim.\n:::")]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The text of each page of a small book."""
    if not all(map(shutil.which, ["latexmk", "xelatex", "pdftotext"])):
        pytest.skip("needs TeX and poppler-utils")
    book = tmp_path_factory.mktemp("printed")
    (book / "chapters").mkdir()
    part = "{caption: Part, numbered: 1, chapters: [file: chapters/one]}"
    (book / "_toc.yml").write_text(f"format: jb-book\nroot: chapters/index\nparts: [{part}]")
    shutil.copy(ROOT / "_config.yml", book)
    front = "# Front\n[Chapter 1](one.ipynb) has [a result](one.ipynb#thm-one)."
    (book / "chapters/index.md").write_text(front)
    nbformat.write(new_notebook(cells=chapter()), book / "chapters/one.ipynb")
    run(JUPYTER_BOOK, "build", book, "-W", "--builder", "latex")
    run("make", "LATEXMKOPTS=-quiet -halt-on-error", cwd=book / "_build/latex")
    text = run("pdftotext", "-layout", book / "_build/latex" / PDF, "-")
    return [" ".join(page.split()) for page in text.split("\f")]


def page_of(pages, words):
    [number] = [number for number, page in enumerate(pages) if words in page]
    return number


def test_a_matplotlib_figure_is_not_a_bitmap(pages):
    assert "Lettering" in "".join(pages)


def test_a_captioned_table_is_numbered(pages):
    assert "Table 1.1. Coverage in %. covers" in "".join(pages)


def test_a_long_table_of_words_runs_over_pages(pages):
    assert page_of(pages, "Row 39") > page_of(pages, "Row 0")


def test_a_figure_stays_between_its_paragraphs(pages):
    text = "".join(pages)
    for n in ROUNDS:
        assert text.index(f"Before {n}.") < text.index(f"Drawing {n}.") < text.index(f"After {n}.")


def test_a_caption_gives_the_settings_but_not_the_number_of_the_sample(pages):
    assert "It rises. N: 1. " in "".join(pages) and "Sample" not in "".join(pages)


def test_a_short_cell_is_on_one_page_with_its_output(pages):
    for n in ROUNDS:
        assert page_of(pages, f"First {n}.") == page_of(pages, f"Output {n}")


def test_a_link_without_a_number_gives_its_page(pages):
    front, theorem = page_of(pages, "has a result"), page_of(pages, "A claim.")
    assert page_of(pages, "Last line.") == theorem - 1
    assert f"Chapter 1 has a result (p. {theorem - front + 1})." in pages[front]
