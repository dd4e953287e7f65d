"""What a data frame becomes in TeX."""

import pandas as pd
from sphinx.util import texescape

from incidental.book import Captioned, tex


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
