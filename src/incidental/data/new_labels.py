"""Compare the labels of rows to predict for with the fit's own: its units, periods and categories."""

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..errors import PanelError
from .columns import NUMERIC_OBJECTS, labelled, look_up
from .periods import as_dates


def tidy_labels(values: pd.Series) -> pd.Index:
    """Each row's label as a fit compares them, or NaN."""
    code, labels = labelled(values)
    return pd.Index(look_up(labels.to_numpy(object), code, np.nan), dtype=object)


def find(values: pd.Series, labels: pd.Index) -> Array:
    """Each value's position among the fit's labels, or -1."""
    code, new = labelled(values)
    new, labels = _of_one_kind(new, labels, values.name)
    return look_up(labels.get_indexer(new), code, missing=-1)


def joined(new: pd.Series, old: pd.Series) -> pd.Series:
    """The new rows' labels and then the fit's. Either's ordered categories serve, if they hold all."""
    (new_code, new_labels), (old_code, old_labels) = labelled(new), labelled(old)
    labels = _of_one_kind(new_labels, old_labels, new.name)
    rows = [look_up(own, code, np.nan) for own, code in zip(labels, (new_code, old_code), strict=True)]
    both = pd.Series(np.concatenate(rows), name=new.name, dtype=object)
    for own in old_labels, new_labels:
        if isinstance(own, pd.CategoricalIndex) and both.dropna().isin(own.categories).all():
            return both.astype(own.dtype)
    return both


def _of_one_kind(new: pd.Index, old: pd.Index, name: object) -> tuple[pd.Index, pd.Index]:
    """A date is the same however it is written. Any other difference in kind would match nothing."""
    new, old = (pd.Index(labels.tolist(), dtype=object) for labels in (new, old))
    if new.empty or _kind(new) == _kind(old) or _kind(old).startswith("mixed"):
        return new, old
    if new.astype(str).isin(old).all():  # the fit read its mix of numbers and words as text
        return new.astype(str), old
    new_dates, old_dates = (None if _kind(own) == "numeric" else as_dates(own) for own in (new, old))
    if new_dates is None or old_dates is None:
        raise PanelError(
            f"{name!r} held {_kind(old)} values in the fit, such as {old[0]!r}, but here it holds "
            f"{_kind(new)} ones, such as {new[0]!r}. Convert them."
        )
    return new_dates.astype(object), old_dates.astype(object)


def _kind(labels: pd.Index) -> str:
    return "numeric" if labels.inferred_type in NUMERIC_OBJECTS else labels.inferred_type
