"""The pictures that results draw of themselves. They need matplotlib, the `plot` extra."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import PanelError
from ..palette import STYLES

MOST_DRAWN = 150  # effects


class Plotter:
    """A result's `plot`: call it for the result's own picture, or use pandas' kinds, as in `.plot.bar()`."""

    def __init__(self, own: Callable[..., Any], frame: pd.DataFrame) -> None:
        self._own, self._frame = own, frame

    def __call__(self, *args: Any, **options: Any) -> Any:
        return (self._frame.plot if "kind" in options else self._own)(*args, **options)

    def __getattr__(self, kind: str) -> Any:
        return getattr(self._frame.plot, kind)


def _rows(frame: pd.DataFrame, parameter: str) -> pd.DataFrame:
    if not (mask := frame["parameter"] == parameter).any():
        raise PanelError(f"There is no parameter {parameter!r} to plot.")
    return frame[mask]


def _finish(ax: Any, labels: Sequence[str], parameter: str) -> None:
    ax.set_yticks(range(len(labels)), labels)
    ax.set_xlabel(parameter, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.7)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(left=False)


def distributions(
    study: pd.DataFrame, draws: pd.DataFrame, parameter: str | None = None, ax: Any = None
) -> Any:
    import matplotlib.pyplot as plt

    parameter = parameter or study["parameter"].iloc[0]
    study, draws = _rows(study, parameter), _rows(draws, parameter)
    ax = ax or plt.subplots(figsize=(5.2, 1 + 0.75 * len(study)), layout="constrained")[1]
    low, high = draws["estimate"].quantile([0.002, 0.998]).fillna(0)
    edges, labels = np.linspace(low, high, 45), []
    for place, row in enumerate(study.to_dict("records")):
        counts = np.histogram(draws.loc[draws["method"] == row["method"], "estimate"].dropna(), edges)[0]
        heights = place + 0.35 - 0.85 * counts / max(counts.max(), 1)
        ax.stairs(
            heights, edges, baseline=place + 0.35, fill=True, alpha=0.7, color=STYLES[row["method"]].light
        )
        failed = f"\n{row['failed']:,} failed" if row["failed"] else ""
        labels.append(f"{row['method']}\ncovers {row['coverage']:.0%}{failed}")
    ax.axvline(truth := study["truth"].iloc[0], color=STYLES["truth"].light, linestyle=":")
    ax.annotate("truth", (truth, 1), xycoords=("data", "axes fraction"), ha="center", va="bottom")
    _finish(ax, labels, parameter)
    return ax


def forest(table: pd.DataFrame, recommended: str, parameters: Sequence[str] | None = None) -> Any:
    import matplotlib.pyplot as plt

    table = table[table["failure"] == ""]
    names = [parameters] if isinstance(parameters, str) else list(parameters or table["parameter"].unique())
    size = 5.2, len(names) * (0.7 + 0.24 * table["method"].nunique())
    axes = plt.subplots(len(names), figsize=size, layout="constrained", squeeze=False)[1][:, 0]
    for ax, name in zip(axes, names, strict=True):
        rows = _rows(table, name)
        values = rows[["estimate", "lower", "upper"]].to_numpy()
        low, high = np.quantile(values[np.isfinite(values)], [0, 1])
        margin = max((high - low) / 5, rows["se"].min())  # to where an infinite interval ends in an arrow
        for place, row in enumerate(rows.to_dict("records")):
            style, ends = STYLES[row["method"]], np.array([row["lower"], row["upper"]])
            drawn = ends.clip(low - margin, high + margin)
            ax.hlines(place, *drawn, color=style.light)
            for side in np.flatnonzero(np.isinf(ends)):
                ax.plot(drawn[side], place, marker="<>"[side], color=style.light)
            ax.plot(row["estimate"], place, marker=style.marker, color=style.light)
            if row["method"] == recommended:
                ax.axvline(row["estimate"], color=style.light, linestyle=":", linewidth=1)
        _finish(ax, [f"{m} (recommended)" if m == recommended else m for m in rows["method"]], name)
    return axes


def caterpillar(effects: pd.DataFrame, ax: Any = None) -> Any:
    """Of many effects, `MOST_DRAWN` are drawn, at evenly spaced ranks. An infinite one is put on the edge."""
    import matplotlib.pyplot as plt

    ax = ax or plt.subplots(figsize=(5.2, 3.4), layout="constrained")[1]
    rank = np.linspace(1, len(effects), min(len(effects), MOST_DRAWN)).round().astype(int)
    drawn = effects.sort_values("shrunk").iloc[rank - 1]
    estimate, margin, shrunk = drawn["estimate"].to_numpy(), 1.96 * drawn["se"].to_numpy(), drawn["shrunk"]
    finite, raw = np.isfinite(estimate), STYLES["mle"].light
    ax.plot(rank[finite], estimate[finite], "o", markersize=3, color=raw, label="estimate ± 1.96 s.e.")
    ax.plot(rank, shrunk, color=STYLES["recast"].light, linewidth=2, label="shrunk", zorder=3)
    low, high = ax.get_ylim()
    low, high = low - (high - low) / 5, high + (high - low) / 5
    ends = ((estimate[finite] + sign * margin[finite]).clip(low, high) for sign in (-1, 1))
    ax.vlines(rank[finite], *ends, color=raw, alpha=0.3, linewidth=1)
    for value, edge, marker, label in (-np.inf, low, "v", "−∞"), (np.inf, high, "^", "+∞"):
        if (at := rank[estimate == value]).size:
            ax.plot(at, np.full(len(at), edge), marker, markersize=4, color=raw, clip_on=False, label=label)
    ax.set(ylim=(low, high), ylabel="effect")
    ax.set_xlabel(f"{effects.index.name}, ranked by shrunk estimate", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper left")
    return ax
