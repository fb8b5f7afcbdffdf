"""The zones: how far they can be relied on, and how they compare with others and with climate."""

from __future__ import annotations

import calendar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ecmicro.core.errors import count_of
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.plots.zones import plot_confidence, plot_cycles, plot_zone_map
from ecmicro.report.content import Block, Listing, Picture, Section, listing
from ecmicro.zones.borders import Borders
from ecmicro.zones.existing import ZoneComparison
from ecmicro.zones.pattern import LEVEL
from ecmicro.zones.scores import chance_fit, zone_means
from ecmicro.zones.selection import PENALTY_PER_ZONE, STABLE, PieceTradeOff
from ecmicro.zones.snapping import Snapping
from ecmicro.zones.zoning import Zoning

METHODS = {
    "spatial": "a search for connected, compact zones that many resamples of the years agree on",
    "kmeans": "k-means, which takes no account of the map",
    "ward": "Ward's method, merging only neighbours",
    "dtw": "dynamic time warping of up to a month, which takes no account of the map",
    "softdtw": "soft dynamic time warping of up to a month, which takes no account of the map",
    "kshape": "k-Shape, which takes no account of the map",
}
SURE = 0.7
MOST_CROSSTAB_COLUMNS = 10
MOST_BORDERS_LISTED = 15


def zones_section(zoning: Zoning, snapping: Snapping | None = None) -> Section:
    """Show the map, the annual cycles and the size of each zone."""
    how = "The zones were given, not drawn here."
    if zoning.settings:
        how = (
            f"Areas with like patterns were grouped by {METHODS[zoning.settings.method]}. "
            "Zones are numbered from the most winter-peaking to the most summer-peaking."
        )
    blocks: list[Block] = [
        Picture(
            plot_zone_map(zoning),
            "The zones. An area without usable bills has its neighbours' zone.",
        ),
        "An area's seasonal pattern is its daily use in each calendar "
        "month, relative "
        f"to its own average. It shows when homes heat and cool, whatever their size. {how}",
    ]
    if snapping:
        blocks.append(f"Boundaries follow larger units. {snapping.conclusion}")
    blocks += [
        Picture(
            plot_cycles(zoning),
            "Each zone's mean year, in per cent above or below its own average.",
        ),
        _summary(zoning),
    ]
    return Section("The zones", _headlines(zoning), blocks)


def reliability_section(zoning: Zoning, trade_off: PieceTradeOff | None) -> Section:
    """Show held-out fit, confidence, and the curves behind the number of zones and pieces."""
    holdout, conclusions = zoning.holdout, []
    validation = (
        "The data cannot be split into two periods of a year or more with these zones in each, so "
        f"the fit of {zoning.fit:.0%} is on the data that they were drawn from, which "
        "flatters them."
    )
    if holdout:
        validation = (
            f"The same method was run on {holdout.earlier.period} alone and judged on "
            f"{holdout.later.period}. Those zones explain {holdout.fit:.0%} of the differences in "
            "the later years' seasonal patterns (the held-out fit). Zones drawn on the later years "
            f"agree with them at {holdout.stability:.2f} (the stability: an adjusted Rand index, "
            "1 for the same zones and 0 for unrelated ones)."
        )
        if holdout.stability < STABLE and zoning.worth_drawing:
            conclusions.append(
                "The boundaries are not stable: zones drawn on the earlier and on the later years "
                f"agree at only {holdout.stability:.2f} out of 1. Another number of zones may "
                "hold better."
            )
    elif not zoning.settings:
        validation = (
            f"The zones explain {zoning.fit:.0%} of the differences in seasonal pattern over "
            f"{zoning.territory.period}. They were given, so no years are held out: if they were "
            "drawn from these bills, that figure flatters them."
        )
    if (chance := chance_fit(len(zoning.labels), zoning.areas_with_data)) >= 0.01:
        validation += f" As many zones dealt out at random would explain {chance:.0%}."
    if zoning.territory.halves is None:
        validation += " Under two years cannot tell a lasting pattern from the weather of the time."
    sure = (zoning.confidence[zoning.territory.has_data] >= SURE).mean()
    blocks: list[Block] = [
        validation,
        Picture(
            plot_confidence(zoning),
            "The probability that an area's zone is right, if the land does fall into this many "
            f"zones. It is {SURE:.0%} or more for {sure:.0%} of the areas with data; the dark "
            "areas are in doubt.",
        ),
    ]
    if zoning.curve:
        caption = (
            f"Why {count_of(zoning.curve.chosen, 'zone')}: among the numbers that give "
            "stable zones, "
            f"each further zone must add {100 * PENALTY_PER_ZONE:g} points of held-out fit."
        )
        if not zoning.worth_drawing:
            caption = "Why one zone: seasonal patterns are not shown to follow the map."
        blocks.append(Picture(zoning.curve.plot(), caption))
    if trade_off and trade_off.is_flat:
        caps = trade_off.table.max_pieces
        blocks.append(
            f"On the earlier years, caps from {caps.min()} to {caps.max()} pieces all gave as many "
            "pieces, and held-out fits within a point of each other."
        )
    elif trade_off:
        caption = (
            "What more pieces would buy. "
            "Each point is a zoning of the earlier years, judged on the later, and drawn with "
            "less effort than the zones above."
        )
        blocks.append(Picture(trade_off.plot(), caption))
    return Section("How far the zones can be relied on", conclusions, blocks)


def _headlines(zoning: Zoning) -> list[str]:
    areas, zones = count_of(zoning.areas_with_data, "area"), count_of(len(zoning.labels), "zone")
    if zoning.pattern.verdict == "no zones":
        return [
            f"The {areas} with data show no zones worth drawing: their seasonal patterns do not "
            "follow the map in any lasting way. Any zones below group areas that are alike for "
            "reasons other than their place."
        ]
    holdout = zoning.holdout
    fit = (
        f"{holdout.fit if holdout else zoning.fit:.0%} of the differences between areas in "
        f"seasonal use{', in years that they were not drawn on' if holdout else ''}"
    )
    if not zoning.worth_drawing:
        below = f" The {zones} below explain {fit}, but their places on the map could be chance."
        return [
            f"With data for {areas}, there are {zoning.pattern.verdict} whether seasonal patterns "
            f"follow the map in a lasting way.{below if len(zoning.labels) > 1 else ''}"
        ]
    headlines = [
        f"The {areas} with data fall into {zones} in {count_of(zoning.pieces, 'piece')}. "
        f"The zones explain {fit}."
    ]
    known = zoning.summary.peak_month.notna().to_numpy()
    if known.sum() > 1:
        # Ranked as the zones are numbered, with every area counting alike.
        territory = zoning.territory
        means = zone_means(territory.seasons.typical, zoning.codes, 1.0 * territory.has_data)
        lean = pd.Series(territory.summer_over_winter(means), zoning.labels)[known]
        first, last = (_peak(zoning, zone) for zone in lean.sort_values().index[[0, -1]])
        headlines.append(f"At one end, {first}; at the other, {last}.")
    return headlines


def _peak(zoning: Zoning, zone: object) -> str:
    """Name the zone's peak month, unless the scatter of its areas could have made that peak."""
    inside = (zoning.zones == zone).to_numpy() & zoning.territory.has_data
    profiles, row = zoning.territory.seasons.typical[inside], zoning.summary.loc[zone]
    areas, months = profiles.shape
    if areas > 1:
        error = np.sqrt(profiles.var(axis=0, ddof=1).mean() / areas)
        # Bonferroni's bound, since any month could have been the highest.
        bar = stdtrit((areas - 1) * max(months - 1, 1), 1 - LEVEL / months) * error
        if profiles.mean(axis=0).max() <= bar or row.peak_pct < 0.5:
            return f"{zone_name(zone)} has no clear peak"
    month = calendar.month_name[row.peak_month]
    return f"{zone_name(zone)} peaks in {month}, {row.peak_pct:.0f}% above its average"


def _summary(zoning: Zoning) -> Listing:
    columns = {
        "zone": ("Zone", "{}"),
        "areas": ("Areas with data", "{:,}"),
        "households": ("Households", "{:,.0f}"),
        "pieces": ("Pieces", "{:,}"),
        "hec": (f"{zoning.panel.unit} per household a month", "{:,.0f}"),
        "peak_month": ("Peak month", "{}"),
        "peak_pct": ("Peak above average", "{:.0f}%"),
        "confidence": ("Mean confidence", "{:.0%}"),
    }
    summary = zoning.summary.reset_index()
    summary["peak_month"] = summary.peak_month.map(dict(enumerate(calendar.month_name)))
    caption = "The zones in figures."
    if zoning.territory.neighbours.land_masses.any():
        caption += " Being detached from the rest does not make land a further piece."
    return listing(summary, columns, caption, list(zone_colours(zoning.labels).values()))


def borders_section(borders: Borders) -> list[Section]:
    """Show which borders are steps and which are slopes, if there are any to speak of."""
    if borders.table.empty or not borders.zoning.worth_drawing:
        return []
    table = borders.table.nlargest(MOST_BORDERS_LISTED, "contacts").sort_index()
    table = table.assign(
        border=table.zone.astype(str) + " and " + table.other_zone.astype(str),
        bounds=[
            f"{row.lower:.0%} to {row.upper:.0%}" if pd.notna(row.jump) else None
            for row in table.itertuples()
        ],
    )
    columns = {
        "border": ("Zones", "{}"),
        "areas": ("Areas", "{:,}"),
        "difference_pct": ("Difference", "{:.1f}%"),
        "jump": ("At the border", "{:.0%}"),
        "bounds": ("95% bounds", "{:}"),
        "verdict": ("Verdict", str.capitalize),
    }
    caption = (
        "The areas near each border, how much its zones' patterns differ in a typical month, and "
        "the share of that which falls at the border. The lower bound allows for the border having "
        "been chosen from these data."
    )
    if len(table) < len(borders.table):
        caption += f" These are the {len(table)} longest borders; borders.csv has all."
    blocks: list[Block] = [
        f"{borders.conclusion} Zones can be drawn on any smooth gradient, so each border is tested "
        "(a regression discontinuity). At a step, seasonal use jumps from one area to the next. At "
        "a slope, less than half of the difference between the zones falls at the border, and a "
        "line nearby would serve about as well.",
        Picture(borders.plot(), "Each border's verdict, which is for its whole length."),
        listing(table, columns, caption),
    ]
    return [Section("Steps or slopes?", [borders.conclusion], blocks)]


def comparison_section(comparison: ZoneComparison) -> Section:
    """Set the zones beside an existing zoning."""
    ours, theirs = comparison.table.to_dict("records")
    name = "" if comparison.other.name == "existing" else f"{comparison.other.name}: "
    conclusion = (
        f"The existing zoning ({name}{count_of(theirs['zones'], 'zone')} in "
        f"{count_of(theirs['pieces'], 'piece')}) explains {theirs['fit']:.0%} where these zones "
        f"explain {ours['fit']:.0%}. Adopting them would move {comparison.moved_share:.0%} of "
        f"{comparison.counted}."
    )
    validation = "Both were given, and both are judged on all years."
    if comparison.held_out:
        validation = (
            "Both are judged on the later years. Zones drawn here were drawn again for this on "
            "the earlier years alone; given zones are taken as they are, whatever years they saw."
        )
    elif comparison.zoning.settings:
        validation = "No years could be held out, so the comparison flatters the zones drawn here."
    pairing = (
        "existing and new zones are paired one to one, so that as many as possible stay in place"
    )
    if left_over := theirs["zones"] - len(comparison.pairing):
        pairing += (
            f"; that leaves {count_of(left_over, 'existing zone')} without a partner, all of whose "
            f"{comparison.counted} count as moved"
        )
    blocks: list[Block] = [
        f"{conclusion} That is {comparison.moved:,.0f} {comparison.counted}, when {pairing}.",
        validation,
        Picture(comparison.plot(), "The two zonings. Each map has its own colours."),
    ]
    crosstab = comparison.crosstab
    crosstab = crosstab.rename(index=zone_name, columns=str).rename_axis(
        index="New zone", columns="Existing zone"
    )
    if len(crosstab.columns) > len(crosstab):
        crosstab = crosstab.T
    if len(crosstab.columns) <= MOST_CROSSTAB_COLUMNS:
        headings = [f"column {position}" for position in range(len(crosstab.columns))]
        cells = (
            crosstab.set_axis(headings, axis=1)
            .replace(0, float("nan"))
            .assign(label=crosstab.index)
        )
        columns: dict[str, tuple[str, str]] = {"label": (str(crosstab.index.name), "{}")}
        columns |= {
            key: (label, "{:,.0f}") for key, label in zip(headings, crosstab.columns, strict=True)
        }
        caption = (
            f"{comparison.counted.capitalize()} by {str(crosstab.index.name).lower()} (rows) and "
            f"{str(crosstab.columns.name).lower()} (columns)."
        )
        blocks.append(listing(cells, columns, caption))
    return Section("Against the existing zones", [conclusion], blocks)
