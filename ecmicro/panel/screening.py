"""Which cells must not be used, and lesser anomalies that are only reported."""

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import MOST_EXAMPLES, Finding, finding_if_any, severity_of
from ecmicro.core.privacy import Privacy
from ecmicro.core.statistics import MAD_TO_SD, nanmedian
from ecmicro.panel.low_rank import AREAS_PER_COMPONENT, low_rank_residuals
from ecmicro.panel.panel import FLAGS, FULL_COVERAGE, Panel, usual_size

# Weather moves a month's use by tens of per cent; billing errors move it by multiples.
GROSS_RATIO = 2.5
GROSS_RATIO_WITHOUT_HISTORY = 5.0
GROSS_SDS = 6.0
LARGEST_WEATHER_RATIO = 1.6
SPIKE_RATIO, SPIKE_SDS = 1.4, 5.0
# Solar output rises and falls over months, so its dip has a shoulder that is partly as deep.
SHOULDER = (0.25, 0.75)
COUNT_JUMP_RATIO = 1.25
COUNT_JUMP_HOUSEHOLDS = 25
PLAUSIBLE_HEC = {"kWh": (20, 20_000), "therms": (1, 1_000)}

FLAG_MEANINGS = {
    "missing": "Areas have no row for some months.",
    "suppressed": "Cells are withheld: they have no value, or no customers.",
    "masked": "Cells have too few accounts to show, or one account has too much of their use.",
    "no_households": "Cells have a total but no household count.",
    "not_positive": "Use is zero, as where none was reported, or negative out of season.",
    "incomplete": "Months lack one of the bills that cover them.",
    "spike": f"Use is over {SPIKE_RATIO} times, or under 1/{SPIKE_RATIO} of, what similar areas "
    "give for that month.",
    "gross_error": f"Use is over {GROSS_RATIO} times, or under 1/{GROSS_RATIO} of, what the area's "
    "own history gives for that month.",
}


def gross_errors(log_daily: np.ndarray, month_of_year: np.ndarray) -> np.ndarray:
    """Mark the cells that are too far from the area's own history to be true.

    Parameters
    ----------
    log_daily
        Areas by months, log10 of daily use per household; NaN where there is no value.
    """
    about_level = log_daily - nanmedian(log_daily, axis=1)[:, None]
    shared = np.nan_to_num(nanmedian(about_level, axis=0))
    residual = np.full_like(about_level, np.nan)
    confirmed = np.ones_like(about_level, bool)
    largest_weather, largest_season = np.log10([LARGEST_WEATHER_RATIO, GROSS_RATIO_WITHOUT_HISTORY])
    for month in np.unique(month_of_year):
        years = month_of_year == month
        season = np.median(shared[years])
        # What all areas share is weather, up to a point; beyond it a whole file is in error.
        weather = np.clip(shared[years] - season, -largest_weather, largest_weather)
        own = about_level[:, years] - weather
        count = np.isfinite(own).sum(axis=1)[:, None]
        from_usual = own - nanmedian(own, axis=1)[:, None]
        from_others = own - np.clip(season, -largest_season, largest_season)
        # With under three years no median shows which is odd, so the other areas' season decides.
        residual[:, years] = np.where(count >= 3, from_usual, from_others)
        repeats = (count == 2) & (2 * np.abs(from_usual) < np.log10(GROSS_RATIO))
        confirmed[:, years] = (count >= 3) | ((np.abs(from_others) > largest_season) & ~repeats)
    size = np.abs(residual)
    spread = MAD_TO_SD * nanmedian(size, axis=1)[:, None]
    return confirmed & (size > np.log10(GROSS_RATIO)) & (size > np.minimum(GROSS_SDS * spread, 1))


def screened(panel: Panel) -> Panel:
    """Flag gross errors and spikes, and keep the low and negative use of net metering as data."""
    not_positive = panel.flag_codes.to_numpy() == FLAGS.index("not_positive")
    published = panel.published_hec if panel.has_hec else panel.usage
    exporting = not_positive & (published.to_numpy() < 0) & (panel.unit == "kWh")
    exporting &= (published.where(panel.usable | exporting).sum(axis=1) > 0).to_numpy()[:, None]
    panel = panel.flagging(exporting, "")
    daily, month_of_year = panel.use / panel.months.days_in_month.to_numpy(), panel.months.month
    # Negative use is screened as the lowest that is of any account.
    log_daily = np.log10(np.where(exporting, 0.02 * usual_size(daily), daily))
    dips = _seasonal_dips(panel)
    gross = gross_errors(log_daily, month_of_year.to_numpy()) & ~dips
    panel = panel.flagging(gross, "gross_error")
    odd = spikes(panel.log_daily) & ~dips
    lone = (exporting.sum(axis=1, keepdims=True) == 1) & ~dips
    return panel.flagging(odd, "spike").flagging((gross | odd | lone) & exporting, "not_positive")


def spikes(log_daily: np.ndarray) -> np.ndarray:
    """Mark the cells that are far from what similar areas give, for a moment and in one year."""
    if np.isfinite(log_daily).any(axis=1).sum() < AREAS_PER_COMPONENT:
        return np.zeros(log_daily.shape, bool)
    residuals, sd = low_rank_residuals(log_daily)
    limit = np.maximum(np.log10(SPIKE_RATIO), SPIKE_SDS * sd)
    rows, columns = np.nonzero(np.abs(residuals) > limit)
    marked = np.zeros(log_daily.shape, bool)
    padded = np.pad(residuals, [(0, 0), (36, 36)], constant_values=np.nan)
    own, still = residuals[rows, columns], np.ones(len(rows), bool)
    # A lasting change of level is no spike, nor is a peak that the area has every year.
    for offsets in (range(-6, 0), range(1, 7), (-36, -24, -12, 12, 24, 36)):
        usual = nanmedian(padded[rows[:, None], columns[:, None] + 36 + np.array(offsets)], axis=1)
        still &= np.abs(own - np.nan_to_num(usual)) > limit[rows, 0] / 2
    marked[rows[still], columns[still]] = True
    return marked


def _seasonal_dips(panel: Panel) -> np.ndarray:
    """Mark the low cells that lie at the bottom of a gradual fall in use."""
    use = panel.use.to_numpy() / panel.months.days_in_month.to_numpy()
    use = use / usual_size(pd.DataFrame(use))
    depth = np.nan_to_num(nanmedian(use, axis=0)) - use
    rows, columns = np.nonzero((depth > 0.25) & (panel.unit == "kWh"))
    around = np.pad(depth, [(0, 0), (2, 2)])[
        rows[:, None], columns[:, None] + np.array([0, 1, 3, 4])
    ]
    share = around / depth[rows, columns, None]
    gradual = ((share > SHOULDER[0]) & (share < SHOULDER[1])).any(axis=1)
    marked = np.zeros(use.shape, bool)
    marked[rows[gradual], columns[gradual]] = True
    return marked


def require_usable(panel: Panel, source: str, privacy: Privacy) -> None:
    """Refuse a panel without a usable cell, and say what most of them lack."""
    if panel.usable.any(axis=None):
        return
    counts = np.bincount(panel.flag_codes.to_numpy().ravel(), minlength=len(FLAGS))
    counts[FLAGS.index("missing")] = 0
    if (flag := FLAGS[counts.argmax()]) == "masked":
        raise InputError(
            f"{source}: no area has, in any month, {privacy}. Use larger areas, or set the rule "
            "with --min-accounts and --max-share."
        )
    remedy = "Use delivered energy, not use net of exports." if flag == "not_positive" else ""
    raise InputError(
        f"{source}: no area has a usable month. {FLAG_MEANINGS.get(flag, '')} {remedy}".strip()
    )


def screening_findings(panel: Panel) -> list[Finding]:
    """Report the flags, and what is odd but still used."""
    absent = (panel.flag_codes.to_numpy() == FLAGS.index("missing")).all(axis=0)
    findings = _coverage(panel, absent)
    for flag, meaning in FLAG_MEANINGS.items():
        flagged = (panel.flag_codes.to_numpy() == FLAGS.index(flag)) & ~absent
        findings += cell_finding(panel, flag, flagged, meaning, "They are flagged and not used.")
    findings += cell_finding(
        panel,
        "net_export",
        panel.use.to_numpy() < 0,
        "Use is negative, as when it is net of rooftop solar.",
        "It is used as it is, except that models of log use take a floor in its place.",
    )
    return findings + _count_jumps(panel) + _identical_series(panel) + _odd_level(panel)


def cell_finding(
    panel: Panel, code: str, marked: np.ndarray, message: str, action: str
) -> list[Finding]:
    """Return a finding about the marked cells, with examples from different areas."""
    if not len(rows := np.flatnonzero(marked.any(axis=1))[:MOST_EXAMPLES]):
        return []
    examples = tuple(f"{panel.area_ids[r]} in {panel.months[marked[r].argmax()]}" for r in rows)
    sizes = panel.households.mean(axis=1)
    # An area that never shows a count is taken to be one that is too small to show.
    sizes = sizes.fillna(Privacy.min_accounts).to_numpy()
    share = marked.mean(axis=1) @ sizes / (sizes.sum() or 1)
    return [Finding(code, int(marked.sum()), message, action, examples, severity_of(share))]


def _coverage(panel: Panel, absent: np.ndarray) -> list[Finding]:
    """Report the stretches of months that the files lack, or in which they hold few customers."""

    def stretches(marked: np.ndarray, code: str, message: str, action: str) -> list[Finding]:
        if not len(at := np.flatnonzero(marked)):
            return []
        runs = sorted(np.split(at, np.flatnonzero(np.diff(at) > 1) + 1), key=len, reverse=True)
        examples = tuple(
            " to ".join(dict.fromkeys(map(str, panel.months[run[[0, -1]]])))
            + (f", with {held:.0%}" if (held := panel.coverage.iloc[run].mean()) else "")
            for run in runs[:MOST_EXAMPLES]
        )
        return [Finding(code, len(at), message, action, examples, "major")]

    return stretches(
        absent, "missing_months", "Whole months are in none of the files.", "They are left empty."
    ) + stretches(
        (panel.coverage.to_numpy() < FULL_COVERAGE) & ~absent,
        "low_coverage",
        f"In some months the files hold under {FULL_COVERAGE:.0%} of their usual customers.",
        "Those counts are no area's or zone's size, and those months count for less in zones.",
    )


def _count_jumps(panel: Panel) -> list[Finding]:
    now = panel.households.where(panel.usable).to_numpy()
    before = np.column_stack([now[:, 0], now[:, :-1]])
    jumped = np.maximum(now, before) > COUNT_JUMP_RATIO * np.minimum(now, before)
    # A change in the whole file's coverage is a finding of its own.
    full = (panel.coverage >= FULL_COVERAGE).to_numpy()
    return cell_finding(
        panel,
        "customer_count_jump",
        jumped
        & full
        & np.append(True, full[:-1])
        & (np.abs(now - before) >= COUNT_JUMP_HOUSEHOLDS),
        "The customer count changes by over a quarter in one month.",
        "They are still used, since use is per household.",
    )


def _identical_series(panel: Panel) -> list[Finding]:
    use = panel.use
    hec = use[(panel.usable.sum(axis=1) >= 6) & (use.max(axis=1) > use.min(axis=1))]
    digests = pd.util.hash_pandas_object(hec, index=False)
    twins = digests[digests.duplicated(keep=False)]
    return finding_if_any(
        "identical_series",
        sorted(" = ".join(ids[:4]) for ids in twins.index.groupby(twins.to_numpy()).values()),
        "Areas have exactly the same values in every month, so one may be a copy.",
        "They are still used.",
    )


def _odd_level(panel: Panel) -> list[Finding]:
    typical = panel.hec.mean(axis=1).median()
    low, high = PLAUSIBLE_HEC[panel.unit]
    return finding_if_any(
        "odd_level",
        []
        if low <= typical <= high or np.isnan(typical)
        else [f"{typical:,.4g} {panel.unit} a month"],
        "Typical use per customer is far from a home's. Check the unit and the customer class.",
        "The values are used as they are; zones do not depend on the unit.",
        "major",
    )
