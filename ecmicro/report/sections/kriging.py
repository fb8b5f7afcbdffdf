"""The random-field tests, the kriged surface, and whether zones improve the models."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.report.content import Block, Picture, Section, listing
from ecmicro.zonal.field_tests import FieldTests
from ecmicro.zonal.imputation import Imputation
from ecmicro.zonal.model_comparison import MODEL_NAMES, VALIDATION_NAMES, ModelComparison
from ecmicro.zonal.surface import Surface

ZONES_IN_A_FIGURE = 6
MOST_DRAWN = 18
MOST_VARIOGRAMS = 16


def fields_section(tests: FieldTests) -> Section:
    """Give each zone's verdict, and show its pairs of areas."""
    rows = pd.DataFrame({
        "zone": list(tests.zones),
        "areas": [zone.points for zone in tests.zones.values()],
        "verdict": tests.verdicts.to_numpy(),
    })  # fmt: skip
    columns = {
        "zone": ("Zone", zone_name),
        "areas": ("Areas", "{:,}"),
        "verdict": ("Verdict", "{}"),
    }
    colours = zone_colours(tests.zones)
    blocks: list[Block] = [
        "Kriging's intervals assume that log use is a Gaussian random field: normal about its "
        "mean, and alike in its covariance throughout a zone and in every direction. Each test is "
        "calibrated on fields simulated from the zone's own fitted model, and the verdicts allow "
        "for the number of tests.",
        listing(
            rows,
            columns,
            "Each zone's verdict. field_tests.csv has every statistic.",
            [colours[zone] for zone in tests.zones],
        ),
    ]
    zones = list(tests.zones)[:MOST_DRAWN]
    figures = -(-len(zones) // ZONES_IN_A_FIGURE)
    step = -(-len(zones) // figures)
    for first in range(0, len(zones), step):
        caption = (
            "Pairs of areas within a zone: their distance, the covariance of their monthly series "
            "of log10 use, and the one against the other. A straight QQ plot is a normal "
            "histogram. These describe the pairs; they are not the tests."
        )
        # Zones of a handful of areas have too few pairs to draw.
        with suppress(InputError):
            figure = tests.plot(zones=zones[first : first + step])
            blocks.append(Picture(figure, "The same for further zones." if first else caption))
    return Section("Is use a Gaussian random field?", [tests.conclusion], blocks)


def surface_section(surface: Surface, imputation: Imputation) -> Section:
    """Show the surface with its uncertainty, the covariances behind it, and the filled gaps."""
    mean, sd = surface.bands["mean"], surface.bands["sd"]
    low, high = np.nanpercentile(mean, [5, 95])
    conclusion = (
        f"Over nine tenths of the territory, kriging puts use between {low:,.0f} and {high:,.0f} "
        f"{surface.unit}, typically to within {np.nanmedian(sd / mean):.0%} (one standard "
        "deviation)."
    )
    blocks: list[Block] = [
        f"Each zone is kriged from its own areas{', following income' * surface.uses_income}, in "
        f"cells of {surface.grid.cell / 1000:g} km. A cell shows the use expected of an area "
        "centred there. surface.tif has the mean, the standard deviation and the 95% interval.",
        Picture(surface.plot(), "Use per household, and its uncertainty. Lines are zone borders."),
    ]
    if len(surface.summary) <= MOST_VARIOGRAMS:
        caption = (
            "How unlike two areas are (half the squared difference of log10 use) at each "
            "distance: as observed (dots) and as fitted (line). The fit is by likelihood, which "
            "follows near neighbours most, so it may leave the far dots."
        )
        blocks.append(Picture(surface.plot_variograms(), caption))
    if count := int(imputation.estimated.to_numpy().sum()):
        caption = (
            f"Examples of the {count_of(count, 'area-month')} that could not be used, estimated "
            "from the area's other months and its neighbours. estimated_cells.csv lists them all; "
            "no other result uses them."
        )
        blocks.append(Picture(imputation.plot(), caption))
    return Section("Use between the areas", [conclusion], blocks)


def model_comparison_section(comparison: ModelComparison) -> Section:
    """Set each model without zones beside the same model per zone."""
    table = comparison.table
    plain = table[table.scope == "global"].reset_index(drop=True)
    zoned = table[table.scope == "per_zone"].reset_index(drop=True)
    rows = zoned.assign(
        validation=zoned.validation.mask(zoned.validation.duplicated(), ""),
        **{
            score: plain[score].map(spelling.format) + " → " + zoned[score].map(spelling.format)
            for score, spelling in {
                "rmse": "{:.3f}",
                "crps": "{:.3f}",
                "coverage": "{:.0%}",
            }.items()
        },
    )
    columns = {
        "validation": ("Held out", lambda key: VALIDATION_NAMES.get(key, "").split(" held")[0]),
        "model": ("Model", MODEL_NAMES.__getitem__),
        "rmse": ("RMSE", "{:s}"),
        "crps": ("CRPS", "{:s}"),
        "coverage": ("In the 95% interval", "{:s}"),
        "zoning": ("Zoning", "{}"),
    }
    blocks: list[Block] = [
        "Each model predicts the mean use of areas that it did not see. In every fold the zones "
        "are drawn anew without those areas, which then take their neighbours' zone. Zones follow "
        "the shape of the year, not its level, so they need not help here. The verdicts are about "
        "this territory's areas, and the tests share their data, so they are not separate votes.",
        comparison.conclusion,
        listing(rows, columns, "Scores without zones → per zone. Errors are in log10 units."),
        Picture(comparison.plot(), "The same scores. Lower errors are better."),
    ]
    counts = zoned.zoning.value_counts()
    conclusion = (
        f"In {len(zoned)} tests of predicting an unseen area's level of use, zones help in "
        f"{counts.get('helps', 0)}, hurt in {counts.get('hurts', 0)} and make no clear difference "
        f"in {counts.get('no clear change', 0)}."
    )
    return Section("Does zoning help?", [conclusion], blocks)
