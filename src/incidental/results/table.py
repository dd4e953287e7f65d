"""Several specifications side by side. The package maketables lays them out."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ..data.formula import parse
from ..errors import PanelError
from .fit import Fit
from .latex import latex_number, latex_text
from .summary import Summary

NOTES = "Standard errors in parentheses. * p < 0.1, ** p < 0.05, *** p < 0.01."


class Specification:
    """One fit, in maketables' plug-in format."""

    def __init__(self, fit: Fit) -> None:
        rows = fit.table().set_axis(["b", "se", "ci95l", "ci95u"], axis=1)
        if len(fit.params):  # or else sigma2 is all there is to show
            rows = rows.loc[fit.params.index]
        offsets = [str(term).removeprefix("offset(")[:-1] for term in parse(fit.formula).offsets]
        statistics = {
            "Family": fit.family,
            "Method": fit.method,
            "Errors": fit.errors.replace("clustered by", "by"),
            "Offset": " + ".join(offsets) or None,
            "Weights": fit._sample.weights,
            "Units": fit.n_units,
            "N": fit.nobs,
        }
        self.__maketables_coef_table__ = rows.assign(t=fit.tvalues, p=fit.pvalues)
        self.__maketables_depvar__ = fit.model.endog_names
        self.__maketables_fixef_string__ = "+".join(map(_key, fit.effect_names))
        self.__maketables_default_stat_keys__ = [name for name in statistics if statistics[name] is not None]
        self.__maketables_stat__ = statistics.get


def _key(effect: str) -> str:
    """maketables splits the effects' names at a plus sign."""
    return effect.replace("+", "\N{FULLWIDTH PLUS SIGN}")


class Table:
    """It prints as text and shows as HTML in a notebook. `etable` is maketables' own, for Word."""

    def __init__(self, etable: Any) -> None:
        self.etable = etable

    def to_frame(self) -> pd.DataFrame:
        """The cells, as text."""
        return self.etable.df.droplevel(0).rename_axis(None).astype(str)

    def _summary(self) -> Summary:
        """With each standard error on a line of its own."""
        cells, lines, labels = self.to_frame(), [], []
        for label, row in cells.iterrows():
            parts = row.str.split("\n", expand=True).fillna("").map(str.strip).T.to_numpy()
            lines += list(parts)
            labels += [label] + [""] * (len(parts) - 1)
        return Summary({}, pd.DataFrame(lines, labels, cells.columns), [self.etable.notes])

    def to_html(self) -> str:
        """A plain table and its note, with names escaped."""
        return self._summary()._repr_html_()

    def to_latex(self) -> str:
        """With names escaped. It needs the packages booktabs, makecell, tabularx and threeparttable."""
        escaped = copy(self.etable)  # maketables would pass names on as LaTeX
        cells = escaped.df.map(_latex_cell)
        escaped.df = cells.rename(index=latex_text, columns=latex_text)
        escaped.notes, escaped.caption = (
            latex_text(escaped.notes),
            escaped.caption and latex_text(escaped.caption),
        )
        return escaped.make(type="tex", tex_style={"first_row_addlinespace": None, "data_addlinespace": None})

    def __repr__(self) -> str:
        return str(self._summary())

    def _repr_html_(self) -> str:
        return self.to_html()


def _latex_cell(cell: str) -> str:
    return "\n".join(latex_number(latex_text(line.strip())) for line in cell.split("\n"))


def table(fits: Fit | Sequence[Fit] | Mapping[str, Fit], **options: Any) -> Table:
    """A column for each fit: its slopes, effects, method, errors and sample. It needs the extra `tables`.

    Args:
        fits: A list, or a dictionary from headings to fits.
        options: Those of `maketables.ETable`, such as `labels`, `keep`, `coef_fmt` and `caption`.
    """
    import maketables  # slow to import, and optional

    layout: dict[str, Any] = {"cat_template": "", "notes": NOTES}
    if options.keys() & {"coef_fmt", "signif_code"}:
        del layout["notes"]  # maketables then describes its own cells
    if isinstance(fits, Mapping):
        fits, layout["model_heads"] = list(fits.values()), [str(heading) for heading in fits]
    fits = list(fits) if isinstance(fits, Sequence) else [fits]
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise PanelError("table takes a list of fits, or a dictionary from headings to fits.")
    columns = [Specification(fit) for fit in fits]
    unbounded = [f"({j + 1})" for j, fit in enumerate(fits) if np.isinf(fit.conf_int()).any(axis=None)]
    if unbounded and "notes" in layout:
        layout["notes"] += (
            f" Some intervals in {', '.join(unbounded)} are infinite, whatever the errors suggest."
        )
    # Three decimals, or as many as give the least standard error two digits.
    least = min(column.__maketables_coef_table__["se"].min() for column in columns)
    decimals = options.pop("digits", int(np.clip(1 - np.floor(np.log10(least)), 3, 12)))
    layout["coef_fmt"] = f"b:.{decimals}f* \n (se:.{decimals}f)"
    labels, names = options.get("labels") or {}, [name for fit in fits for name in fit.effect_names]
    layout["felabels"] = {_key(name): f"{labels.get(name, name)} effects" for name in names}
    etable = maketables.ETable(columns, **layout | options)
    effects = etable.df.index.get_level_values(0) == "fe"
    etable.df = etable.df.astype(object)
    etable.df[effects] = etable.df[effects].replace({"x": "yes", "-": "no"})
    return Table(etable)
