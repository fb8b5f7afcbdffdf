"""Emissions as the product of demand and carbon intensity."""

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.io.energy_units import MWH_A_DAY


def tonnes_per_unit(unit: str | None) -> float:
    """Return the tonnes of CO₂ in a day at one unit of demand and 1 g/kWh.

    >>> tonnes_per_unit("MW")
    0.024
    """
    if unit is None:
        raise InputError(
            "Emissions need the unit of demand. State it with --unit (unit in a study file), such "
            "as MW or MWh."
        )
    return MWH_A_DAY[unit] / 1_000


def emissions(
    demand: pd.DataFrame, intensity: pd.DataFrame, correlation: float, unit: str | None
) -> pd.DataFrame:
    """Return ``carbon_intensity`` and ``emissions_t`` with its 95% interval.

    Parameters
    ----------
    demand, intensity
        The ``mean`` and ``sd`` of each.
    correlation
        Of their errors. Unexpected demand is usually met by dirtier plants.
    """
    factor, grams = tonnes_per_unit(unit), intensity["mean"].clip(lower=0)
    of_demand, of_intensity = demand.sd * grams, intensity.sd * demand["mean"]
    mean = demand["mean"] * grams + correlation * demand.sd * intensity.sd
    reach = 1.96 * np.sqrt(
        of_demand**2 + of_intensity**2 + 2 * correlation * of_demand * of_intensity
    )
    tonnes = {"emissions_t": mean, "emissions_lower": mean - reach, "emissions_upper": mean + reach}
    return pd.DataFrame(
        {"carbon_intensity": grams} | {name: factor * v.clip(lower=0) for name, v in tonnes.items()}
    )
