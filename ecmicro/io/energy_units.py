"""Units of load and of carbon intensity, as headings spell them."""

import re

from ecmicro.errors import InputError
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
    units = {unit.lower(): unit for unit in MWH_A_DAY}
    if stated is not None:
        if key(stated) not in units:
            raise InputError(f"{stated!r} is not a unit of load. Use {', '.join(MWH_A_DAY)}.")
        return units[key(stated)]
    named = re.search(r"[kmgt]wh|(?<![a-z])[kmg]w|[kmg]w(?![a-z])", heading.lower())
    return units[named[0]] if named else None


def grams_per_kwh(heading: str) -> float:
    """Return what one unit of the heading is in g/kWh, which is meant if it names none.

    >>> grams_per_kwh("Carbon intensity (kg CO2/kWh)"), grams_per_kwh("carbon_intensity")
    (1000.0, 1.0)
    """
    named = re.search(r"(kg|lb|g|t)(?:onne|on)?s?(?:co2e?q?)?(?:per)?([kmg]wh)$", key(heading))
    return GRAMS[named[1]] * PER_ENERGY[named[2]] if named else 1.0
