"""Use and income: linear regression and GP regression in each zone."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.report.content import Block, Listing, Picture, Section, listing, spell_p
from ecmicro.zonal.design import ALL
from ecmicro.zonal.gp import ZoneCurves
from ecmicro.zonal.regression import Regression


def regression_section(ordinary: Regression, weighted: Regression | None) -> Section:
    """Show the regression overall and in each zone."""
    name = ordinary.covariates[0]
    subject = name.removeprefix("log_")
    blocks: list[Block] = [
        f"Each area's mean log use per household is regressed on {', '.join(ordinary.covariates)}. "
        "The intervals allow for neighbouring areas being alike. The figures describe areas, not "
        "single households, and show association, not cause.",
        Picture(
            ordinary.plot(), f"Use against {subject}. Each dot is an area, in its zone's colour."
        ),
        *(_slopes(ordinary, weighted, term) for term in ordinary.covariates),
    ]
    return Section(f"Use and {subject}", [_conclusion(ordinary)], blocks)


def _conclusion(regression: Regression) -> str:
    name = regression.covariates[0]
    overall = regression.term(name).iloc[0]
    logged = name.startswith("log_")
    step = f"10% more {name.removeprefix('log_')}" if logged else f"one unit more of {name}"
    change = 100 * (
        (1.1 if logged else 10) ** overall[["estimate", "lower", "upper"]].astype(float) - 1
    )
    sentence = (
        f"An area with {step} uses {abs(change.estimate):.2g}% "
        f"{'more' if change.estimate >= 0 else 'less'} per household (95% interval "
        f"{change.lower:+.2g}% to {change.upper:+.2g}%; R² {overall.r2:.2f})."
    )
    if pd.isna(p_value := overall.p_zones_differ):
        return sentence
    verdict = "differs" if p_value < 0.05 else "does not clearly differ"
    return f"{sentence} This slope {verdict} between zones ({spell_p(p_value)})."


def _slopes(ordinary: Regression, weighted: Regression | None, term: str) -> Listing:
    def interval(rows: pd.DataFrame) -> pd.Series:
        return rows.lower.map(figure.format) + " to " + rows.upper.map(figure.format)

    rows = ordinary.term(term)
    # All rows share their decimals: two, or enough for two digits of the largest slope.
    decimals = int(np.clip(1 - np.floor(np.log10(rows.estimate.abs().max() or 1)), 2, 12))
    figure = f"{{:.{decimals}f}}"
    by_households = (weighted.term(term) if weighted else rows.iloc[:0]).reindex(rows.index)
    rows = rows.assign(
        label=["All areas" if zone == ALL else zone_name(zone) for zone in rows.index],
        interval=interval(rows),
        weighted=by_households.estimate,
        weighted_interval=interval(by_households).where(by_households.estimate.notna()),
    )
    columns = {
        "label": ("Zone", "{}"),
        "n": ("Areas", "{:,}"),
        "estimate": ("Slope", figure),
        "interval": ("95% interval", "{:s}"),
        "r2": ("R²", "{:.2f}"),
        "weighted": ("Slope, weighted by households", figure),
        "weighted_interval": ("95% interval", "{:s}"),
    }
    colours = zone_colours(ordinary.zoning.labels)
    return listing(
        rows, columns, f"The slope of log10 use on {term}.", [colours.get(z) for z in rows.index]
    )


def curves_section(curves: ZoneCurves) -> Section:
    """Show the curve of each zone along each covariate."""
    subjects = [term.removeprefix("log_") for term in curves.covariates]
    blocks: list[Block] = [
        "A Gaussian process lets the relation bend where the data asks for it, and trusts an area "
        f"more the more households it has. {curves.conclusion}",
        *(
            Picture(
                curves.plot(term=term), f"Use against {subject}, on a log scale. A dot is an area."
            )
            for term, subject in zip(curves.covariates, subjects, strict=True)
        ),
    ]
    return Section(f"How use bends with {subjects[0]}", blocks=blocks)
