"""Plain text, and the HTML that a cell puts out, as TeX."""

import re
from itertools import product

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.util.texescape import escape

from incidental.book.kit import true_minus


def raw(source: str) -> nodes.raw:
    return nodes.raw("", source, format="latex")


def escaped(text: str) -> str:
    """TeX for plain text. The text font sets a combining accent badly, so those become mathematics."""
    source = escape(" ".join(text.split()), "xelatex")
    for mark, accent in {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}.items():
        source = re.sub(rf"(\w){mark}", rf"$\\{accent}{{\\mbox{{\1}}}}$", source)
    return source


def _rows(part: Tag) -> list[list[str]]:
    """The TeX of each cell, with a blank under a cell that spans rows."""
    rows: list[list[str]] = []
    covered: set[tuple[int, int]] = set()
    for r, row in enumerate(part.select("tr")):
        rows.append([])
        column = 0
        for cell in row.select("th, td"):
            while (r, column) in covered:
                rows[r].append("")
                column += 1
            down, across = (int(str(cell.get(span, "1"))) for span in ("rowspan", "colspan"))
            covered |= set(product(range(r, r + down), range(column, column + across)))
            text = escaped(true_minus(cell.text))
            rows[r].append(rf"\multicolumn{{{across}}}{{c}}{{{text}}}" if across > 1 else text)
            column += across
    return rows


def _table(table: Tag) -> str:
    parts = [_rows(part) for part in table.select("thead, tbody, tfoot") or [table]]
    if table.thead and len(parts[0]) == 2:
        # pandas gives the index's names a row of their own. Join it to the first if they do not collide.
        columns_of_head = list(zip(*parts[0], strict=False))
        if not any(upper and lower for upper, lower in columns_of_head):
            parts[0] = [[upper + lower for upper, lower in columns_of_head]]
    columns = max(len(row) for part in parts for row in part)
    body = r"\midrule ".join("".join(rf"\relax {' & '.join(row)} \\" for row in part) for part in parts)
    return rf"\outputtable{{l{'r' * (columns - 1)}}}{{{body}}}"


def from_html(html: str) -> nodes.raw:
    """The tables and paragraphs of an HTML output."""
    soup = BeautifulSoup(html, "html.parser")
    if not soup.table:
        raise ValueError(f"print can set an HTML output only if it has a table: {html[:80]}")
    source = ""
    for block in soup.select("p, table"):
        if block.name == "table":
            if block.caption:
                source += rf"\outputcaption{{{escaped(true_minus(block.caption.text))}}}"
            source += _table(block)
        else:
            for end in block.select("br"):
                end.replace_with("\0")
            source += "".join(rf"{escaped(line)}\par " for line in block.text.split("\0"))
    return raw(rf"\htmloutput{{{source}}}")
