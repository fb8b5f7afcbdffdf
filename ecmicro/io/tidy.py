"""Results as tidy tables: one row for each observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def stack_tables(parts: Mapping[Any, pd.DataFrame], *keys: str) -> pd.DataFrame:
    """Stack tables under their keys, which become the first columns. A named index is kept.

    >>> stack_tables({"a": pd.DataFrame({"x": [1]}), "b": pd.DataFrame({"x": [2]})}, "zone")
      zone  x
    0    a  1
    1    b  2
    """
    if not parts:
        return pd.DataFrame()
    rows = pd.concat(parts, names=keys)
    return rows.reset_index([name for name in rows.index.names if name]).reset_index(drop=True)


def long_table(columns: Mapping[str, ArrayLike], **axes: pd.Index) -> pd.DataFrame:
    """Return arrays that share these axes as one column each, beside a column for each axis."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return pd.DataFrame({name: np.ravel(v) for name, v in columns.items()}, index).reset_index()


def with_unit(rows: pd.DataFrame, unit: str | None) -> pd.DataFrame:
    """Add the ``unit`` of a table's energy, where it is known."""
    return rows if unit is None else rows.assign(unit=unit)
