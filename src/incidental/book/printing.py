"""The Sphinx extension for print: parts, explorers as captioned figures, and HTML tables set in TeX."""

import shutil
from base64 import b64decode
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import tabular_col_spec
from sphinx.application import Sphinx
from sphinx_proof.nodes import proof_node

from incidental.book import links, paging, tex
from incidental.book.figures import figure_node
from incidental.book.kit import true_minus

PLOT_SCALE = 82  # per cent, at which matplotlib's lettering is the size of an explorer's
ONE_PAGE = 30  # rows. Sphinx lets a longer table break, and must then be told its columns' widths.


def _figure(node: figure_node, file: Path) -> nodes.raw:
    """Write an explorer's picture, and return it as a figure with a caption."""
    file.write_bytes(b64decode(node["pdf"]))
    title = node["title"] if node["title"].endswith((".", "?")) else f"{node['title']}."
    arguments = [
        file.name,
        tex.escaped(title),
        tex.escaped(node["says"]),
        tex.escaped(true_minus(node["detail"])),
    ]
    return tex.raw(r"\explorer" + "".join(f"{{{argument}}}" for argument in arguments))


def _fit_columns(table: nodes.table) -> None:
    """Never break the lines of a narrow column."""
    rows = [row.children for row in table.findall(nodes.row)]
    widths = [max(len(cell.astext()) for cell in column) for column in zip(*rows, strict=True)]
    spec = "".join("l" if width < 20 else "L" for width in widths)
    if len(rows) > ONE_PAGE:
        shares = [min(width, 60) + 4 for width in widths]  # in characters, with the gap between columns
        spec = "".join(rf"\X{{{share}}}{{{sum(shares)}}}" for share in shares)
    table.parent.insert(table.parent.index(table), tabular_col_spec(spec=spec))


def _divide(app: Sphinx, tree: nodes.document) -> None:
    """Make the front page a preface, and each captioned group in _toc.yml a part."""
    front = next(tree.findall(nodes.section))
    for section in [child for child in front.children if isinstance(child, nodes.section)]:
        heading = tex.raw(rf"\section*{{{tex.escaped(section[0].astext())}}}")
        front[front.index(section) : front.index(section) + 1] = [heading, *section.children[1:]]
    front.insert(1, tex.raw(r"\preface"))
    groups = [node for node in tree.findall(nodes.compound) if "toctree-wrapper" in node["classes"]]
    for group, part in zip(groups, app.config.external_site_map.root.subtrees, strict=True):
        if not part.numbered:
            group.insert(0, tex.raw(r"\appendix"))
        group.insert(0, tex.raw(rf"\bookpart{{{tex.escaped(part.caption)}}}"))


def _drop_folded_code(tree: nodes.document) -> None:
    for node in list(tree.findall(nodes.container)):
        if "cell_input" in node["classes"] and "tag_hide-input" in node.parent["classes"]:
            node.parent.remove(node)


def _typeset(app: Sphinx, tree: nodes.document, docname: str) -> None:
    if app.builder.format != "latex":
        return
    shutil.copy(Path(__file__).with_name("assets") / "monograph.sty", app.outdir)
    _drop_folded_code(tree)
    paging.forbid_breaks(tree)
    links.label_targets(tree)
    links.locate(tree)
    for number, figure in enumerate(list(tree.findall(figure_node)), start=1):
        figure.parent.replace(figure, _figure(figure, Path(app.outdir, f"explorer-{number}.pdf")))
    for node in list(tree.findall(nodes.Element)):
        if "text_html" in node["classes"]:
            node.parent.replace(node, tex.from_html(node.astext()))
        elif isinstance(node, nodes.image) and "cell_output" in node.parent["classes"]:
            node.attributes = {"align": "center", "scale": PLOT_SCALE} | node.attributes
        elif isinstance(node, nodes.table):
            _fit_columns(node)
        elif isinstance(node, proof_node):
            node[:] = node.children[0].children  # out of its box
            (node[-1] if isinstance(node[-1], nodes.paragraph) else node).append(tex.raw(r"\proofend"))
        elif isinstance(node, nodes.section) and "docname" in node:
            # sphinx-proof finds a theorem's chapter by this name.
            node["names"].append(app.env.titles[node["docname"]].astext().lower())
    _divide(app, tree)


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", _typeset)
