"""The table of areas that the models of each zone are fitted to."""

from collections.abc import Sequence

import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.attributes import numeric_attribute
from ecmicro.zones.zoning import Zoning


def area_table(zoning: Zoning, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Return ``zone, level, households, x, y`` and the covariates, by ``area_id``.

    ``level`` is mean log10 use per household and ``x, y`` are in km. Areas that lack the level or a
    covariate are left out; ``households`` is NaN where there are no counts.

    Parameters
    ----------
    covariates
        Columns of the areas. ``log_NAME`` is the log10 of the column ``NAME``.
    """
    territory = zoning.territory
    x, y = territory.neighbours.centres.T
    table = pd.DataFrame(
        {"zone": zoning.zones, "level": zoning.panel.level, "households": territory.households}
    ).assign(x=x, y=y)
    for name in covariates:
        if name in ("zone", "level"):
            raise InputError(f"{name!r} cannot be a covariate. Rename the column.")
        table[name] = numeric_attribute(territory.areas, name)
    return table.dropna(subset=["level", *covariates])
