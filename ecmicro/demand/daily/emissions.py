"""Units of load and of carbon intensity, and emissions as the product of the two."""

import re

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.statistics import Z_95
from ecmicro.io.columns import key

# The MWh in a day at one unit of mean power, or in one unit of energy.
MWH_A_DAY = {"kW": 0.024, "MW": 24.0, "GW": 24e3, "kWh": 1e-3, "MWh": 1.0, "GWh": 1e3, "TWh": 1e6}
GRAMS = {"kg": 1e3, "t": 1e6, "lb": 453.592, "g": 1.0}
PER_ENERGY = {"kwh": 1.0, "mwh": 1e-3, "gwh": 1e-6}


def load_unit(heading: str, stated: str | None = None) -> str | None:
    """Return the unit of power or energy that the user states or the heading names, if any.

    >>> load_unit("load_mwmed"), load_unit("TotalkWh"), load_unit("demand")
    ('MW', 'kWh', None)
    """
    if stated is not None:
        return stated_unit(stated)
    named = re.search(r"[kmgt]wh|(?<![a-z])[kmg]w|[kmg]w(?![a-z])", heading.lower())
    return stated_unit(named[0]) if named else None


def stated_unit(text: str) -> str:
    """Return the unit of load that is meant, in any letter case."""
    units = {unit.lower(): unit for unit in MWH_A_DAY}
    if key(text) not in units:
        raise InputError(f"{text!r} is not a unit of load. Use {', '.join(MWH_A_DAY)}.")
    return units[key(text)]


def grams_per_kwh(heading: str) -> float:
    """Return what one unit of the heading is in g/kWh, which is meant if it names none.

    >>> grams_per_kwh("Carbon intensity (kg CO2/kWh)"), grams_per_kwh("carbon_intensity")
    (1000.0, 1.0)
    """
    named = re.search(r"(kg|lb|g|t)(?:onne|on)?s?(?:co2e?q?)?(?:per)?([kmg]wh)$", key(heading))
    return GRAMS[named[1]] * PER_ENERGY[named[2]] if named else 1.0


def tonnes_per_unit(unit: str | None) -> float:
    """Return the tonnes of CO₂ in a day at one unit of demand and 1 g/kWh.

    >>> tonnes_per_unit("MW")
    0.024
    """
    if unit is None:
        raise InputError(
            "Emissions need the unit of demand. State it with --unit, such as MW or MWh."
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
    half_width = Z_95 * np.sqrt(
        of_demand**2 + of_intensity**2 + 2 * correlation * of_demand * of_intensity
    )
    tonnes = {
        "emissions_t": mean,
        "emissions_lower": mean - half_width,
        "emissions_upper": mean + half_width,
    }
    return pd.DataFrame(
        {"carbon_intensity": grams} | {name: factor * v.clip(lower=0) for name, v in tonnes.items()}
    )
