"""Use under future climates."""

from __future__ import annotations

import calendar
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecmicro.core.errors import count_of
from ecmicro.plots import projection as plots
from ecmicro.plots.months import MOST_PANELS, name_of
from ecmicro.projection.changes import share_of_further_models
from ecmicro.report.content import Block, Picture, Section, listing

if TYPE_CHECKING:
    from ecmicro.projection.daily import DailyProjection
    from ecmicro.projection.monthly import Projection
    from ecmicro.zones.zoning import Zoning

MOST_ROWS = 16
ADJUSTED = {
    "mean": "was shifted to the observed mean of each calendar month",
    "quantile": "was mapped to the observed distribution of each calendar month",
    "delta": "gave only its change, which was added to the observed record",
    "none": "was used as it is, bias included",
}
KEY_COLUMNS = {
    "zone": ("Zone", lambda zone: zone and name_of(zone)),
    "scenario": ("Scenario", "{}"),
    "period": ("Period", "{}"),
    "warming_c": ("Warming (°C)", "{:+.1f}"),
}


def projection_section(projection: Projection, zoning: Zoning | None = None) -> Section:
    """Show the change by month and by year, and the bias that was taken out."""
    ensemble, months = projection.ensemble, projection.history.table.month
    last = plots.farthest(ensemble).iloc[0]
    how = (
        "Each zone's fitted heating and cooling go on in a straight line beyond the observed "
        "weather."
        if projection.response
        else "Each zone's best regressor is averaged over a month's usual weather. A month outside "
        "the observed weather has no answer."
    )
    caption = f"The change in each calendar month by {last.period}" + (
        f", under {last.scenario}."
        if ensemble.zone.nunique() > MOST_PANELS
        else ". Bands are 95% intervals, for the demand model and the climate models together."
    )
    blocks: list[Block] = [
        f"Changes are from {months.min().year}-{months.max().year}, with homes and habits as they "
        f"were then, and rest on {count_of(projection.table.model.nunique(), 'climate model')}. "
        f"Each run {ADJUSTED[projection.adjustment]}. {how}",
        _scope(projection.summary),
        Picture(projection.plot(), caption),
    ]
    if zoning:
        caption = f"The change by {last.period} under {last.scenario}, by zone."
        blocks.append(Picture(plots.plot_maps(zoning, ensemble), caption))
    rows, note = _listed(projection.summary)
    scaled = not np.allclose(rows.total_change_pct, rows.change_pct, equal_nan=True)
    columns = KEY_COLUMNS | {
        "change_pct": ("Change", "{:+.1f}%"),
        "interval": ("95% interval", "{:s}"),
        "precipitation_pct": ("Due to rain", "{:+.1f}%"),
        **({"adaptation_pct": ("To adapting", "{:+.1f}%")} if rows.adaptation_pct.any() else {}),
        **({"total_change_pct": ("With growth", "{:+.1f}%")} if scaled else {}),
        "beyond_observed_c": ("Beyond observed (°C)", "{:.1f}"),
    }
    blocks += [
        listing(rows, columns, f"The change in annual use.{note}"),
        Picture(
            plots.plot_bias(projection.bias),
            "The raw runs' bias over the observed years: each model's mean over the zones (lines) "
            "and the full range (band). projection_bias.csv has every figure.",
        ),
    ]
    return Section("Use in a changed climate", _conclusions(projection), blocks)


def _conclusions(projection: Projection) -> list[str]:
    years, months = (plots.farthest(t) for t in (projection.summary, projection.ensemble))
    if (months := months.dropna(subset="change_pct")).empty:
        return ["Every projected month lies outside the observed weather, so none has an answer."]
    sentence = (
        f"By {years.period.iloc[0]} under {years.scenario.iloc[0]}, the climate is "
        f"{years.warming_c.mean():.1f} °C warmer"
    )
    if years.change_pct.notna().all():
        sentence += f" and annual use changes by {_span(years.change_pct)}"
    ends = [
        f"{row.change_pct:+.0f}% in {calendar.month_name[row.month_of_year]}"
        + (f" ({name_of(row.zone)})" if len(years) > 1 else "")
        for row in months.loc[[months.change_pct.idxmin(), months.change_pct.idxmax()]].itertuples()
    ]
    return [f"{sentence}. Single months change by {ends[0]} to {ends[1]}."]


def daily_projection_section(projection: DailyProjection) -> Section:
    """Show the change in mean demand, in the peak day and in emissions."""
    rows, note = _listed(projection.summary)
    columns = KEY_COLUMNS | {
        "change_pct": ("Mean demand", "{:+.1f}%"),
        "interval": ("95% interval", "{:s}"),
        "peak_change_pct": ("Annual peak", "{:+.1f}%"),
        "peak_days": ("Peak days a year", "{:.1f}"),
        **({"emissions_t": ("t CO₂ a year", "{:,.0f}")} if "emissions_t" in rows else {}),
    }
    last = plots.farthest(projection.summary)
    conclusion = (
        f"By {last.period.iloc[0]} under {last.scenario.iloc[0]}, mean daily demand changes by "
        f"{_span(last.change_pct)} and the annual peak day by {_span(last.peak_change_pct)}."
    )
    caption = (
        "Changes due to climate alone. A peak day is one above today's 99th percentile, of which "
        f"there are now 3.7 a year.{note}"
    )
    blocks: list[Block] = [
        _scope(projection.summary),
        Picture(projection.plot(), f"The change in each calendar month by {last.period.iloc[0]}."),
        listing(rows, columns, caption),
    ]
    return Section("Daily demand in a changed climate", [conclusion], blocks)


def _scope(summary: pd.DataFrame) -> str:
    """Say what the intervals take for granted about the climate models."""
    if (models := summary.models[summary.models > 0].min()) > 1:
        return (
            "The 95% intervals hold if one of these climate models is right. From "
            f"{count_of(int(models), 'model')}, they would hold a further one like them only about "
            f"{share_of_further_models(int(models)):.0%} of the time."
        )
    return "Where there is one climate model, the 95% intervals take its climate for granted."


def _span(changes: pd.Series) -> str:
    low, high = f"{changes.min():+.1f}%", f"{changes.max():+.1f}%"
    return low if low == high else f"{low} to {high}, depending on the zone"


def _listed(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the rows for a table: all, or else those of the zones that span the range."""
    note = ""
    if len(summary) > MOST_ROWS:
        ranked = plots.farthest(summary).sort_values("change_pct").zone
        count = max(MOST_ROWS * len(ranked) // len(summary), 1)
        shown = ranked.iloc[np.linspace(0, len(ranked) - 1, count).round().astype(int)]
        summary, note = summary[summary.zone.isin(shown)], " These zones span the range."
    interval = summary.lower.map("{:+.1f}".format) + " to " + summary.upper.map("{:+.1f}".format)
    rows = summary.assign(
        interval=interval.where(summary.lower.notna()),
        zone=summary.zone.mask(summary.zone.duplicated(), ""),
    )
    return rows, note
