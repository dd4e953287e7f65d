"""Regressors that the user declares to respond to the errors, and the levels that can instrument them."""

import ast
from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic.parser.types import Term

from ..core.panel import ENDOGENOUS, PREDETERMINED, History
from ..errors import PanelError
from .compounds import made_from
from .formula import Model, outer_lag
from .origins import from_origins
from .past import as_numbers
from .rows import Rows
from .terms import Column, evaluate

Names = str | Sequence[str]


class Declared(NamedTuple):
    """Columns of the data. A predetermined one may respond to past errors, an endogenous one to today's."""

    predetermined: Names = ()
    endogenous: Names = ()

    def delays(self, model: Model) -> dict[str, int]:
        """For each, the periods that an error takes to reach it."""
        available = {name for term in model.terms for name, _ in model.uses[term]}
        delays: dict[str, int] = {}
        for argument, given, delay in zip(self._fields, self, (PREDETERMINED, ENDOGENOUS), strict=True):
            names = [given] if isinstance(given, str) else [] if given is None else given
            if not isinstance(names, list | tuple | set) or not all(isinstance(n, str) for n in names):
                raise PanelError(f"{argument} must be a column's name or a list of them, not {given!r}.")
            for name in names:
                if name == model.outcome_column:
                    raise PanelError(f"{name!r} is the outcome, whose lags need no declaring. Leave it out.")
                if name not in available:
                    raise PanelError(
                        f"{argument} names {name!r}, which no regressor uses. Give columns of the data, not "
                        f"terms: here, some of {', '.join(sorted(available))}."
                    )
                if delays.setdefault(name, delay) != delay:
                    raise PanelError(f"{name!r} is declared both predetermined and endogenous. Choose one.")
        return delays


def with_derived(
    delays: Mapping[str, int], model: Model, variables: Mapping[str, pd.Series], rows: Rows
) -> dict[str, int]:
    """Adds the columns that the user made from a declared one, such as its lag or its change."""
    found = dict(delays)
    others = {name for term in model.terms for name, _ in model.uses[term]} - {*delays, model.outcome_column}
    for declared, delay in delays.items():
        columns = {name: as_numbers(variables[name]) for name in sorted(others)}
        for name, lag in made_from(rows.timeline, as_numbers(variables[declared]), columns).items():
            found[name] = min(found.get(name, delay + lag), delay + lag)
    return found


def feedback(model: Model, regressors: Sequence[Column], delays: Mapping[str, int]) -> dict[int, int]:
    """As `Panel.feedback`. A term responds as soon as any of its ingredients does."""
    marked = {}
    for k, (term, _, _) in enumerate(regressors):
        if own := [delays[name] + lag for name, lag in model.uses[term] if name in delays]:
            marked[k] = min(own)
    return marked


def history(
    model: Model,
    rows: Rows,
    y: np.ndarray,
    variables: Mapping[str, pd.Series],
    regressors: Sequence[Column],
    responding: Mapping[int, int],
    lags: Container[int],
    declared: Collection[str],
) -> History:
    """The outcome and the `responding` regressors, given with their delays, in every row that has any."""
    assert rows.clock is not None
    terms, series, delays = {regressors[k].term: delay for k, delay in responding.items()}, [], []
    for term in _without_further_lags(model, terms):
        for _, _, values in evaluate(model, [term], variables, rows):  # alone, so that it keeps all its rows
            series.append(values)
            delays.append(terms[term])
    x = np.reshape(series, (len(series), len(y)))
    seen = np.isfinite(y) | np.isfinite(x).any(0)
    if rows.placed is not None:
        seen &= rows.placed
    found = History(rows.unit[seen], rows.clock.time[seen], y[seen][None], x[None, :, seen], tuple(delays))
    if not series:
        return found
    bases = [rows.timeline.lagged(y, 1), rows.timeline.lagged(y, 2)]
    bases += [as_numbers(variables[name]) for name in sorted(declared)]
    exogenous = [own.values for k, own in enumerate(regressors) if k not in lags and k not in responding]
    return found._replace(from_origins=from_origins(x, bases, exogenous, rows.unit)[:, seen])


def _without_further_lags(model: Model, responding: Mapping[Term, int]) -> list[Term]:
    """Of w, lag(w) and lag(w, 2), only the first: its past holds the others'."""
    nearest: dict[tuple[str, ...], Term] = {}
    for term in sorted(responding, key=responding.__getitem__):
        trees = [model.trees[factor] for factor in term.factors]
        base = [outer_lag(trees[0])[0]] if len(trees) == 1 else trees
        nearest.setdefault(tuple(map(ast.dump, base)), term)
    return list(nearest.values())
