"""The linear model that the regressors are set beside."""

import numpy as np
import pandas as pd
from scipy import stats


def least_squares(features: pd.DataFrame, use: pd.Series) -> pd.DataFrame:
    """Return ``term, estimate, se, lower, upper, p_value, r2, n``, with classical errors.

    A column that the earlier ones determine, or that too few rows leave no room for, is NaN.
    """
    centres, scales = features.mean(), features.std().replace(0, 1)
    design = np.column_stack([np.ones(len(use)), (features - centres) / scales])
    kept: list[int] = []
    for column in range(design.shape[1]):
        rank = np.linalg.matrix_rank(design[:, [*kept, column]], tol=1e-7)
        kept += [column] * bool(len(kept) < rank < len(use))
    inverse, values = np.linalg.pinv(design[:, kept]), use.to_numpy()
    residuals, freedom = values - design[:, kept] @ (inverse @ values), len(use) - len(kept)
    # Populations beside degrees are solved for in standard units, and carried back.
    back = np.diag([1.0, *1 / scales])
    back[0, 1:] = -centres / scales
    weights = back[np.ix_(kept, kept)] @ inverse
    estimate = weights @ values
    se = np.sqrt((weights**2).sum(axis=1) * (residuals @ residuals) / freedom)
    reach = stats.t.ppf(0.975, freedom) * se
    columns = {
        "estimate": estimate,
        "se": se,
        "lower": estimate - reach,
        "upper": estimate + reach,
        "p_value": 2 * stats.t.sf(np.abs(estimate) / np.where(se > 0, se, np.nan), freedom),
    }
    table = pd.DataFrame(columns, kept).reindex(range(design.shape[1]))
    table.insert(0, "term", ["intercept", *features.columns])
    r2 = 1 - residuals.var() / values.var() if np.ptp(values) else np.nan
    return table.assign(r2=r2, n=len(use))
