"""Which regressors are equal, and which are zero, once every variable has settled at a constant."""

import ast
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from itertools import permutations

import numpy as np

from ..core.arrays import Array
from .formula import Model, calls
from .sample import Sample
from .timeline import Timeline


def settled(sample: Sample, names: Mapping[int, str]) -> dict[str, list[int]]:
    """Regressors in groups, each of one series and its lags. The change in another regressor is in none.

    The formula may say which is a lag or a change, or only their values may show it.
    """
    variables = sample.variables
    assert variables is not None
    model, timeline = variables.encoding.model, variables.rows.timeline
    group = {
        k: name if _mixes_lags(sample, name) else _without_lags(model, name) for k, name in names.items()
    }
    sizes = Counter(source.term for source in sample.sources.values())
    single = [k for k, name in names.items() if sizes[sample.sources[name].term] == 1]
    values = dict(zip(single, variables.regressors([names[k] for k in single]), strict=True))
    changes = []
    for j, k in permutations(single, 2):
        if timeline.copied_lag(values[k], values[j]):
            group = {own: group[j] if name == group[k] else name for own, name in group.items()}
        elif _is_change(timeline, values[k], values[j]):
            changes.append(k)
    kept = dict.fromkeys(name for name in group.values() if name not in [group[k] for k in changes])
    return {name: [k for k in group if group[k] == name] for name in kept}


def _mixes_lags(sample: Sample, name: str) -> bool:
    """As a change does, which should keep its name."""
    uses = sample.sources[name].uses
    return len({variable for variable, _ in uses}) < len(uses)


@np.errstate(invalid="ignore")
def _is_change(timeline: Timeline, change: Array, level: Array) -> bool:
    """Whether it is the change up to this level, or the change from it."""
    return bool(timeline.copied_lag(level - change, level) or timeline.copied_lag(level, level + change))


class _WithoutLags(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "id", "") == "lag":
            return self.visit(node.args[0])
        return self.generic_visit(node)


def _without_lags(model: Model, name: str) -> str:
    """The regressor once every variable has settled: log(w) for lag(log(w)), as for log(lag(w, 2))."""
    for factor in sorted(model.trees, key=lambda factor: -len(factor.expr)):
        if calls(tree := model.trees[factor], "lag"):
            name = name.replace(factor.expr, ast.unparse(_WithoutLags().visit(deepcopy(tree))))
    return name
