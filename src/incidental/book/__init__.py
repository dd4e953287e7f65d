"""What an explorer is, and how it is drawn in a kernel, on the site and in print. No statistics."""

from incidental.book.kit import (
    Area,
    Axes,
    Control,
    Dots,
    Draw,
    Explorer,
    Line,
    Marks,
    Rule,
    Text,
    View,
    explorer,
    segments,
)
from incidental.book.tables import Captioned

__all__ = [
    "Area",
    "Axes",
    "Captioned",
    "Control",
    "Dots",
    "Draw",
    "Explorer",
    "Line",
    "Marks",
    "Rule",
    "Text",
    "View",
    "explorer",
    "segments",
    "show",
]


def show(explorer: Explorer) -> None:
    """Display an explorer in a notebook."""
    from incidental.book.output import publish  # `incidental-book` must run without the extras

    publish(explorer)
