"""The tests of each zone as a Gaussian random field."""

from contextlib import suppress

import pandas as pd

from ecmicro.errors import InputError
from ecmicro.plots.layers import zone_name
from ecmicro.plots.style import zone_colours
from ecmicro.report.content import Block, Picture, Section, listing
from ecmicro.zonal.fields import FieldTests

ZONES_IN_A_FIGURE = 6
MOST_DRAWN = 18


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
            figure = tests.plot(zones[first : first + step])
            blocks.append(Picture(figure, "The same for further zones." if first else caption))
    return Section("Is use a Gaussian random field?", [tests.conclusion], blocks)
