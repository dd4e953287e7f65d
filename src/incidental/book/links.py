"""The book's links to itself, for a reader who has paper and cannot follow them."""

import re

from docutils import nodes
from sphinx.addnodes import start_of_file
from sphinx_exercise.nodes import exercise_enumerable_node
from sphinx_proof.nodes import NODE_TYPES

from incidental.book import tex
from incidental.book.figures import figure_node


def _label(name: str) -> nodes.raw:
    return tex.raw(rf"\phantomsection\label{{\detokenize{{{name}}}}}")


def _label_inside(box: nodes.Element, name: str) -> None:
    """A label just before a box stays behind if the box starts a page."""
    for paragraph in box.findall(nodes.paragraph):
        paragraph.insert(0, _label(name))
        return
    box.append(_label(name))


def label_targets(tree: nodes.document) -> None:
    """Give explorers, exercises and results the labels that a link from another chapter needs."""
    for node in list(tree.findall(nodes.Element)):
        if isinstance(node, nodes.document | start_of_file):  # the front page, and then each chapter in turn
            chapter = node["docname"]
        elif isinstance(node, figure_node):
            node.parent.insert(node.parent.index(node), _label(f"{chapter}:figure-{node['name']}"))
        elif isinstance(node, exercise_enumerable_node):
            _label_inside(node, f"{chapter}:{node['label']}")
        elif type(node) in NODE_TYPES.values():  # sphinx-proof's own label comes before the box
            _label_inside(node, f"{chapter}:{node['label']}:inside")


def _target(link: nodes.reference) -> str | None:
    """The label that Sphinx gives to the target of a link to a page of the book, or to a place in one."""
    address = link.get("refuri", "")
    if not address.startswith("%"):
        return None
    page, _, anchor = address[1:].partition("#")
    return f"{page}:{anchor or ':doc'}"


def locate(tree: nodes.document) -> None:
    """Add a page number to a link that has no number, and keep "Chapter 8" on one line."""
    for link in list(tree.findall(nodes.reference)):
        if re.search(r"\d", link.astext()):
            for words in list(link.findall(nodes.Text)):
                words.parent.replace(words, nodes.Text(re.sub(r" (?=\d)", "\u00a0", words)))
        elif target := _target(link):
            page = tex.raw(rf"\onpage{{\detokenize{{{target}}}}}")
            link.parent.insert(link.parent.index(link) + 1, page)
