"""Where print may not break a page: inside a short cell, or between a table or list and its introduction."""

import re

from docutils import nodes

from incidental.book import tex
from incidental.book.figures import figure_node

# In lines of code, of which a page holds 68. A longer cell, kept whole, could leave half a page blank.
LONGEST_UNBROKEN = 32
PICTURE = 22


def _lines(part: nodes.Element) -> int:
    """Roughly how many lines a cell, or a part of one, fills."""
    if isinstance(part, figure_node | nodes.image):
        return PICTURE
    if isinstance(part, nodes.raw):
        return len(re.findall(r"<(?:tr|br|p)\b", part.astext()))
    if isinstance(part, nodes.TextElement):
        return len(part.astext().splitlines())
    return sum(_lines(child) for child in part.children if isinstance(child, nodes.Element))


def _keep_with_introduction(table: nodes.table) -> None:
    if isinstance(before := table.previous_sibling(), nodes.paragraph):
        before.append(tex.raw(r"\nopagebreak"))


def _keep_whole(cell: nodes.container) -> None:
    """Keep code with its output if both are short, and otherwise each in one piece if it is."""
    for part in [cell] if _lines(cell) <= LONGEST_UNBROKEN else cell.children:
        if isinstance(part, nodes.container) and 0 < _lines(part) <= LONGEST_UNBROKEN:
            part["classes"].append("unbroken")


def forbid_breaks(tree: nodes.document) -> None:
    for node in list(tree.findall(nodes.Element)):
        if isinstance(node, nodes.table):
            _keep_with_introduction(node)
        elif isinstance(node, nodes.container) and "cell" in node["classes"]:
            _keep_whole(node)
        elif isinstance(node, nodes.field_body):
            node.insert(0, tex.raw(r"\keepwithlist"))
