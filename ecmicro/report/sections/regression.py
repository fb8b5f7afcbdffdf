"""Use and income: linear regression and GP regression in each zone."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.report.content import Block, Listing, Picture, Section, listing, spell_p
from ecmicro.zonal.design import ALL, WITHIN
from ecmicro.zonal.gp import ZoneCurves
from ecmicro.zonal.regression import Regression


def regression_section(ordinary: Regression, weighted: Regression | None) -> Section:
    """Show the regression overall and in each zone."""
    name = ordinary.covariates[0]
    subject = name.removeprefix("log_")
    blocks: list[Block] = [
        f"Each area's mean log use per household is regressed on {', '.join(ordinary.covariates)}. "
        "One line through all areas also takes in the differences between zones, such as their "
        "climate; the slope within zones leaves those out. The slope between nearby areas "
        "(generalised least squares) leaves out whatever changes slowly across the map, and is "
        "the more precise. The intervals allow for neighbouring areas being alike. The figures "
        "describe areas, not single households, and show association, not cause.",
        Picture(
            ordinary.plot(), f"Use against {subject}. Each dot is an area, in its zone's colour."
        ),
        *(_slopes(ordinary, weighted, term) for term in ordinary.covariates),
    ]
    return Section(f"Use and {subject}", [_conclusion(ordinary)], blocks)


def _conclusion(regression: Regression) -> str:
    name = regression.covariates[0]
    rows, logged = regression.term(name), name.startswith("log_")
    step = f"10% more {name.removeprefix('log_')}" if logged else f"one unit more of {name}"

    def change(slope: float) -> float:
        return 100 * ((1.1 if logged else 10) ** slope - 1)

    def interval(lower: float, upper: float) -> str:
        return f"{change(lower):+.2g}% to {change(upper):+.2g}%"

    overall, within = rows.iloc[0], WITHIN in rows.index
    main = rows.iloc[1] if within else overall
    text = (
        f"{'Within a zone, an' if within else 'An'} area with {step} uses "
        f"{abs(change(main.estimate)):.2g}% {'more' if main.estimate >= 0 else 'less'} per "
        f"household (95% interval {interval(main.lower, main.upper)}"
        f"{', so this could be chance' * bool(main.lower < 0 < main.upper)})."
    )
    if within:
        text += f" Ignoring the zones gives {change(overall.estimate):+.2g}%."
    text += (
        f" Between nearby areas it is {change(main.gls_estimate):+.2g}% "
        f"({interval(main.gls_lower, main.gls_upper)})."
    )
    if pd.isna(p_value := overall.p_zones_differ):
        return text
    verdict = "differs" if p_value < 0.05 else "does not clearly differ"
    return f"{text} This slope {verdict} between zones ({spell_p(p_value)})."


def _slopes(ordinary: Regression, weighted: Regression | None, term: str) -> Listing:
    def spelled(rows: pd.DataFrame, prefix: str = "") -> pd.Series:
        slope, lower, upper = (
            rows[prefix + name].map(figure.format) for name in ("estimate", "lower", "upper")
        )
        return (slope + " (" + lower + " to " + upper + ")").where(rows.estimate.notna())

    rows = ordinary.term(term)
    # All rows share their decimals: two, or enough for two digits of the largest slope.
    decimals = int(np.clip(1 - np.floor(np.log10(rows.estimate.abs().max() or 1)), 2, 12))
    figure = f"{{:.{decimals}f}}"
    by_households = (weighted.term(term) if weighted else rows.iloc[:0]).reindex(rows.index)
    names = {ALL: "All areas", WITHIN: "Within zones"}
    rows = rows.assign(
        label=[names.get(zone) or zone_name(zone) for zone in rows.index],
        plain=spelled(rows),
        weighted=spelled(by_households),
        nearby=spelled(rows, "gls_"),
    )
    columns = {
        "label": ("Zone", "{}"),
        "n": ("Areas", "{:,}"),
        "plain": ("Slope", "{:s}"),
        "r2": ("R²", "{:.2f}"),
        "weighted": ("Weighted by households", "{:s}"),
        "nearby": ("Between nearby areas", "{:s}"),
    }
    colours = zone_colours(ordinary.zoning.labels)
    caption = f"The slope of log10 use on {term}, with its 95% interval."
    return listing(rows, columns, caption, [colours.get(zone) for zone in rows.index])


def curves_section(curves: ZoneCurves) -> Section:
    """Show the curve of each zone along each covariate."""
    subjects = [term.removeprefix("log_") for term in curves.covariates]
    blocks: list[Block] = [
        "A Gaussian process lets the relation bend where the data asks for it, and trusts an area "
        "more the more households it has. What nearby areas share is put down to their place, so "
        "a curve need not run through the middle of its dots, and its height is less sure than "
        f"its shape. {curves.conclusion}",
        *(
            Picture(
                curves.plot(term=term), f"Use against {subject}, on a log scale. A dot is an area."
            )
            for term, subject in zip(curves.covariates, subjects, strict=True)
        ),
    ]
    return Section(f"How use bends with {subjects[0]}", blocks=blocks)
