"""Medians of series with gaps."""

import numpy as np

MAD_TO_SD = 1.4826


def nanmedian(values: np.ndarray, axis: int) -> np.ndarray:
    """Return the median of what is not NaN; NaN, without a warning, where nothing is.

    Sorting whole rows is several times faster than `numpy.nanmedian` on short series.
    """
    ordered = np.sort(values, axis=axis)
    count = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    low = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, axis)
    high = np.take_along_axis(ordered, count // 2, axis)
    return ((low + high) / 2).squeeze(axis)
