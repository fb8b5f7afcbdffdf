"""The monthly impact of climate."""

import calendar

import numpy as np
import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.demand.impact.analysis import ClimateImpact
from ecmicro.demand.impact.zone import ZoneImpact
from ecmicro.learn.regressors import title_of
from ecmicro.plots import impact as plots
from ecmicro.plots.months import MOST_PANELS, name_of
from ecmicro.report.content import Block, Listing, Picture, Section, listing

MOST_IN_DETAIL = 4
MOST_LISTED = 12
SEASONS = {
    "winter": "in winter",
    "summer": "in summer",
    "both": "in both winter and summer",
    "neither": "in neither winter nor summer",
}


def impact_section(impact: ClimateImpact) -> Section:
    """Show each month's impact, the regressors behind it, and the linear model beside them."""
    shown = _contrasting(impact)
    some = "" if len(shown) == len(impact.zones) else " These zones span the range of shapes."
    held = ", ".join(name for name in shown[0].features if name not in shown[0].regressor.climate)
    intervals = len(impact.zones) <= MOST_PANELS and bool(impact.table.lower.notna().any())
    blocks: list[Block] = [
        "A month's impact is how far use lies above or below its mean for the year when the "
        "weather is within one standard deviation of that month's usual, with the other features "
        f"({held}) as observed. Whatever else keeps step with the seasons, such as daylight, is "
        "counted with the climate.",
        Picture(
            impact.plot(),
            "The impact of each calendar month's climate."
            + " Lines are 95% intervals from resampling the years." * intervals,
        ),
        _summary(impact, shown),
        Picture(plots.plot_choice(impact), _choice_caption(impact)),
    ]
    if wet := [zone for zone in shown if "precip_mm" in zone.features]:
        caption = (
            "The joint impact of temperature and precipitation. The line is the usual year; far "
            f"from it there are few months to learn from.{some}"
        )
        blocks.append(Picture(plots.plot_surfaces(wet), caption))
    blocks += [
        Picture(
            plots.plot_curves(shown),
            "Use as one feature varies, for single months (grey) and on average (blue). Grey "
            "curves that are not parallel show features acting together.",
        ),
        Picture(
            plots.plot_correlations(shown),
            "Correlations over the whole year (below the diagonal) and in the cold season (above). "
            "Where temperature and precipitation move together, read their joint impact only.",
        ),
        _linear(shown),
    ]
    return Section("The impact of climate", [_seasons(impact), _accuracy(impact)], blocks)


def _contrasting(impact: ClimateImpact) -> list[ZoneImpact]:
    zones = list(impact.zones.values())
    if len(zones) <= MOST_IN_DETAIL:
        return zones
    zones.sort(key=plots.summer_excess)
    return [zones[0], zones[len(zones) // 2], zones[-1]]


def _seasons(impact: ClimateImpact) -> str:
    summary = impact.summary
    if summary["shape"].eq("flat").all():
        return "No calendar month's climate has a clear impact on use."
    counts = summary.season.value_counts()
    seasons = "; ".join(
        SEASONS[season] + f" in {count_of(count, 'zone')}" * (len(summary) > 1)
        for season, count in counts.items()
    )
    zone = summary.peak_pct.idxmax()
    month = summary.peak_month[zone]
    peak = impact[zone].months.loc[month]
    where = f" in {name_of(zone)}" * (len(summary) > 1)
    interval = f" (95% interval {peak.lower_pct:.0f}% to {peak.upper_pct:.0f}%)"
    return (
        f"Climate raises use {seasons}. Its largest impact is {calendar.month_name[month]}'s"
        f"{where}: {peak.impact_pct:.0f}% above mean use{interval * bool(pd.notna(peak.lower))}."
    )


def _accuracy(impact: ClimateImpact) -> str:
    summary = impact.summary
    wins = summary.model.value_counts()
    share = f" in {wins.iloc[0]} of {len(summary)} zones" * (len(summary) > 1)
    unseen = "whole years" if impact.protocol.name == "years" else "randomly chosen months"
    return (
        f"{title_of(wins.index[0])} had the least cross-validated error{share}. On {unseen} that "
        "were kept out of that choice, the chosen models err by "
        f"{summary.validation_mape.mean():.1f}%."
    )


def _choice_caption(impact: ClimateImpact) -> str:
    rules = impact.protocol
    held = "whole years" if rules.name == "years" else "random months, which flatters them"
    return (
        f"Left: the regressors' mean error and rank over {count_of(rules.repeats, 'repeat')} of "
        f"cross-validation that holds out {held}. Right: each zone's winner on the fifth of the "
        "data that was reserved."
    )


def _summary(impact: ClimateImpact, shown: list[ZoneImpact]) -> Listing:
    rows, caption = impact.summary, "The shape of the year, and where the impact changes sign."
    if len(rows) > MOST_LISTED:
        rows = rows.loc[[zone.zone for zone in shown]]
        caption += " impact_summary.csv has every zone."
    columns = {
        "zone": ("Zone", name_of),
        "shape": ("Shape", "{}"),
        "zero_cold_c": ("Raises use below (°C)", "{:.1f}"),
        "zero_warm_c": ("Raises use above (°C)", "{:.1f}"),
        "peak_month": ("Peak", calendar.month_name.__getitem__),
        "model": ("Regressor", title_of),
        "validation_mape": ("Error on reserved months", "{:.1f}%"),
    }
    return listing(rows.reset_index(), columns, caption)


def _linear(zones: list[ZoneImpact]) -> Listing:
    rows = []
    for zone in zones:
        for season, terms in zone.least_squares().groupby("season", sort=False):
            slopes = terms.set_index("term").reindex(["tmean_c", "precip_mm"])
            percent = slopes[["estimate", "se"]].mul([100, 1_000], axis=0) / zone.mean_use
            spelled = [
                np.nan if np.isnan(slope) else f"{slope:+.2f} ± {se:.2f}"
                for slope, se in percent.to_numpy()
            ]
            months = ", ".join(calendar.month_abbr[month] for month in zone.cold_months)
            rows.append(
                [zone.zone, months if season == "cold" else "All", *spelled, terms.r2.max()]
            )
    columns = {
        "zone": ("Zone", name_of),
        "months": ("Months", "{}"),
        "temperature": ("% per °C", "{:s}"),
        "precipitation": ("% per 10 mm", "{:s}"),
        "r2": ("R²", "{:.2f}"),
    }
    caption = (
        "Least-squares slopes ± one standard error, in percent of mean use; the errors allow for "
        "successive months being alike. One line cannot follow "
        "both heating and cooling, so the cold season is the better guide to precipitation."
    )
    return listing(pd.DataFrame(rows, columns=list(columns)), columns, caption)
