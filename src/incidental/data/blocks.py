"""Copy the kept rows into blocks, with their labels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from ..core.arrays import Array, is_shared
from ..core.block import Block
from ..core.panel import Clusters
from ..core.two_way import TwoWayBlock
from ..errors import PanelError
from .columns import distinct
from .layout import block_rows
from .roles import determines
from .rows import Rows


def cluster_ids(rows: Rows, codes: Mapping[str, Array]) -> tuple[Clusters, Array | None]:
    """For `Panel.clusters`; and (ways, rows) ids from zero up, unless the clusters are the units."""
    ids = {name: _renumbered(rows, code)[0] for name, code in codes.items()}
    for name, own in ids.items():
        if own.max() < 1:
            raise PanelError(f"{name!r} has one value, and clustered errors need at least two.")
    for inner, outer in permutations(list(ids), 2):
        if len(ids) == 2 and determines(rows.kept(ids[inner]), rows.kept(ids[outer])):
            del ids[inner]  # its clusters lie within the other's, and add nothing
    if list(ids) in ([], [rows.unit_name]):
        return Clusters((rows.unit_name,)), None
    ways = list(ids.values())
    if len(ways) == 2:
        ways.append(_renumbered(rows, ways[0] * (ways[1].max() + 1) + ways[1])[0])
    splits = tuple(not determines(rows.kept(rows.unit), rows.kept(own)) for own in ways)
    return Clusters(tuple(ids), tuple(int(own.max()) + 1 for own in ways), splits), np.stack(ways)


def _renumbered(rows: Rows, code: Array) -> tuple[Array, Array]:
    """Each row's place among the kept rows' distinct codes, or -1; and those codes, in increasing order."""
    present = distinct(rows.kept(code))
    if len(present) == int(np.ptp(code)) + 1:  # none is skipped, as with years
        return code.astype(np.intp) - present[0], present
    return pd.Index(present).get_indexer(pd.Index(code)), present


def blocks(
    rows: Rows, y: Array, x: Sequence[Array], fields: Mapping[str, Array], absorbs: bool
) -> Iterator[Block]:
    """`fields` are further ones of `Block`. With `absorbs`, the second effect gets no dummies."""
    y, x = np.ascontiguousarray(y), [np.ascontiguousarray(values) for values in x]
    labels, dummies = dict(fields), 0
    if rows.clock is not None and rows.clock.ordered:
        labels["time"] = rows.clock.time
    if rows.period is not None:
        labels["period"], present = _renumbered(rows, rows.period)
        dummies = 0 if absorbs else int(labels["period"].max())
        name, labels_by_code = list(rows.sample.labels.items())[1]
        rows.sample.labels[name] = labels_by_code.take(present)
    for own in block_rows(rows.kept(rows.unit), rows.in_order(rows.keep), len(x) + dummies):
        regressors = np.empty((1, len(x), *own.shape))
        for k, values in enumerate(x):
            own.take(values, out=regressors[0, k])
        own_labels = {name: own.take(values)[None] for name, values in labels.items()}
        unit = own.first(rows.unit)
        block = Block.of(own.take(y)[None], regressors, unit=unit, **own_labels)
        yield _with_dummies(block, own_labels["period"], dummies) if dummies else block


def _with_dummies(block: Block, period: Array, dummies: int) -> TwoWayBlock:
    dummy = np.broadcast_to(period[..., :1], period.shape) if is_shared(period) else period
    return TwoWayBlock(**vars(block), dummy=dummy, dummies=dummies)
