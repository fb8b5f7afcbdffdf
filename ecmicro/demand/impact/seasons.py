"""What a year of monthly impacts says: its shape, and where it crosses zero."""

import numpy as np
import pandas as pd

# With twelve months to look at, an impact must pass 1.5 times its own 95% reach to count.
SIMULTANEOUS = 1.5
SMALLEST_IMPACT_PCT = 1.0
# A trough is broad if four months lie within a tenth of the range of it; a sine's is not.
BROAD_MONTHS, BROAD_SHARE = 4, 0.1
SEASON_MONTHS = 4


def shape_of(months: pd.DataFrame) -> tuple[str, str]:
    """Return the season in which climate raises use, and the shape of the year.

    The season is ``winter``, ``summer``, ``both`` or ``neither``. Winter alone gives a sharp ``V``
    or a broad ``U``, both give a ``W``, and summer alone gives an inverted V or U.

    Parameters
    ----------
    months
        ``tmean_c, impact_pct, upper_pct`` of the twelve calendar months.
    """
    by_warmth = months.sort_values("tmean_c")
    impact = by_warmth.impact_pct.to_numpy()
    reach = np.nan_to_num(by_warmth.upper_pct.to_numpy() - impact)
    winter, summer = (
        bool((impact[part] > np.maximum(reach[part], SMALLEST_IMPACT_PCT)).any())
        for part in (slice(SEASON_MONTHS), slice(-SEASON_MONTHS, None))
    )
    if not (np.abs(impact) > np.maximum(SIMULTANEOUS * reach, SMALLEST_IMPACT_PCT)).any():
        return "neither", "flat"
    if winter and summer:
        return "both", "W"
    if not winter and not summer:
        return "neither", "irregular"
    depth = impact - impact.min() if winter else impact.max() - impact
    letter = "U" if (depth <= BROAD_SHARE * np.ptp(impact)).sum() >= BROAD_MONTHS else "V"
    return ("winter", letter) if winter else ("summer", f"inverted {letter}")


def zero_impact_c(months: pd.DataFrame) -> tuple[float, float]:
    """Return the temperatures below which, and above which, climate raises use; NaN if none.

    The year crosses each twice, in spring and in autumn. Their mean cancels the lag of the bills.

    >>> year = pd.DataFrame({"tmean_c": [0, 10, 20, 10], "impact": [3, -1, -2, -1]})
    >>> zero_impact_c(year)
    (7.5, nan)
    """
    warmth, impact = months.tmean_c.to_numpy(float), months.impact.to_numpy(float)
    step_c, step = np.roll(warmth, -1) - warmth, np.roll(impact, -1) - impact
    crosses = (impact > 0) != (impact + step > 0)
    at = warmth[crosses] - step_c[crosses] * impact[crosses] / step[crosses]
    falls_with_warmth = (step * step_c)[crosses] < 0
    cold, warm = (at[side] for side in (falls_with_warmth, ~falls_with_warmth))
    return float(cold.mean()) if len(cold) else np.nan, float(warm.mean()) if len(warm) else np.nan
