"""Independent climate data, zone by zone."""

import numpy as np
from matplotlib.figure import Figure

from ecmicro.plots.style import INK, new_figure, styled, zone_colours
from ecmicro.zones.evidence import ClimateEvidence

MOST_PANELS = 4


@styled
def plot_evidence(evidence: ClimateEvidence) -> Figure:
    """Draw each variable's values at the sites in each zone, with the zone's mean."""
    colours = zone_colours(evidence.zones)
    variables = evidence.table.variable[:MOST_PANELS]
    figure = new_figure(7.5, 2.9)
    jitter = np.random.default_rng(0)
    for axes, name in zip(
        figure.subplots(1, len(variables), squeeze=False)[0], variables, strict=True
    ):
        sites = evidence.values[evidence.values.variable == name]
        for position, (zone, colour) in enumerate(colours.items()):
            values = sites.value[sites.zone == zone]
            x = position + jitter.uniform(-0.22, 0.22, len(values))
            axes.scatter(x, values, 14 if len(sites) < 500 else 3, colour, linewidths=0)
            axes.hlines(values.mean(), position - 0.38, position + 0.38, color=INK, linewidth=1.2)
        axes.set_xticks(range(len(colours)), [str(zone)[:8] for zone in colours])
        axes.set(
            title=name[:1].upper() + name[1:], xlabel="Zone", ylabel=evidence.units.get(name, name)
        )
        axes.grid(axis="y")
    return figure
