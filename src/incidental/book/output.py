"""What `show` leaves in a notebook: a live figure for a reader, and finished drawings for the build."""

import os
import pickle
import re
from base64 import b64encode
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from IPython.display import display

from incidental.book import cache, live, static
from incidental.book.geometry import drawn, points
from incidental.book.kit import Draw, Explorer, View
from incidental.book.still import picture, thumbnail
from incidental.book.text import setting

WIDGET = "application/vnd.jupyter.widget-view+json"
FIGURE = "application/vnd.incidental.figure+json"

_times_shown: Counter[str] = Counter()


def _record(explorer: Explorer, view: View) -> str:
    """What nbval compares: the words, the numbers, and each mark's mean and spread in percent."""
    lines = [explorer.title, setting(explorer), view.says]
    lines += [f"{name}: {value}" for name, value in view.numbers.items()]
    for axes, visible in zip(explorer.axes, drawn(explorer, view), strict=True):
        for mark, _ in visible:
            xy = 100 * points(axes, mark).clip(0, 1)
            moments = np.append(np.nanmean(xy, axis=0), np.nanstd(xy, axis=0)) + 1e-4  # nudged off any tie
            lines.append(f"{type(mark).__name__} {mark.style} {mark.label}: {moments.round(1).tolist()}")
    return "\n".join(lines)


def _show_to_reader(explorer: Explorer) -> None:
    """Display a widget, a picture for when no kernel is running, and a record for nbval."""
    view = explorer.opening()
    bundle = {
        WIDGET: live.widget(explorer)._repr_mimebundle_()[WIDGET],
        "image/png": b64encode(thumbnail(explorer, view)).decode(),
        "text/plain": _record(explorer, view),
    }
    display(bundle, raw=True, metadata={"image/png": {"alt": explorer.alt}, "explorer": explorer.name})


def _unique_name(explorer: Explorer) -> str:
    """The explorer's name, numbered if this chapter has already shown one of that name."""
    name = re.sub(r"\W", "", explorer.name)
    _times_shown[name] += 1
    return name if _times_shown[name] == 1 else f"{name}-{_times_shown[name]}"


def _drawings(explorer: Explorer, views: list[View], name: str) -> dict[str, str]:
    """Every state for the site, and the default state with its caption for print."""
    view = explorer.opening()
    # Which of the samples was drawn means nothing to a reader who cannot draw another.
    controls = {key: control for key, control in explorer.controls.items() if not isinstance(control, Draw)}
    settings = setting(replace(explorer, controls=controls))
    numbers = "; ".join(f"{key}: {value}" for key, value in view.numbers.items())
    return {
        "name": name,
        "title": explorer.title,
        "alt": explorer.alt,
        "says": view.says,
        "detail": " ".join(f"{part}." for part in (settings, numbers) if part),
        "html": static.page(explorer, views, name),
        "pdf": b64encode(picture(explorer, view, "pdf").getvalue()).decode(),
    }


def _show_to_build(explorer: Explorer, folder: Path) -> None:
    """Drawing takes longer than computing, so an explorer whose states are unchanged is not drawn again."""
    name = _unique_name(explorer)
    views = explorer.states()
    inputs = (name, explorer.title, explorer.alt, explorer.hint, explorer.axes, explorer.controls, views)
    entry = cache.entry(folder, pickle.dumps(inputs))
    if not entry.exists():
        cache.write(entry, _drawings(explorer, views, name))
    display({FIGURE: cache.read(entry)}, raw=True)


def publish(explorer: Explorer) -> None:
    if cache.VARIABLE in os.environ:
        _show_to_build(explorer, Path(os.environ[cache.VARIABLE]))
    else:
        _show_to_reader(explorer)
