"""The units and fuels of billed energy, as files spell them."""

import re
from typing import NamedTuple

from ecmicro.core.errors import InputError
from ecmicro.io.columns import key, words

ELECTRICITY, GAS = "electricity", "gas"
FUELS = {
    ELECTRICITY: r"(electric(ity|al)?|elec?|el|e|power)(service|meter|usage|supply)?",
    GAS: r"((natural|nat|mains)?gas|ng|g)(service|meter|usage|supply)?",
}
OTHER_SERVICES = r"(waste|chilled|hot)?water|w|sewer(age)?|steam|propane|(fuel|heating)?oil"
# The international-table Btu.
KWH_A_THERM = 29.307107
# Natural gas has about 1.04 therms in a CCF, and propane 2.5.
PLAUSIBLE_HEAT_CONTENT = (0.5, 3.5)


class Unit(NamedTuple):
    """A unit's size in kWh or, for a volume, in CCF; and the fuel that it usually measures."""

    spelling: str
    size: float
    fuel: str = ""
    is_volume: bool = False


# Longer spellings come first, since "therm" is part of "dekatherm".
UNITS = {
    "kWh": Unit(r"kwhr?s?|kilowatthours?", 1.0, ELECTRICITY),
    "MWh": Unit(r"mwhs?|megawatthours?", 1e3, ELECTRICITY),
    "GWh": Unit(r"gwhs?|gigawatthours?", 1e6, ELECTRICITY),
    "Wh": Unit(r"whs?|watthours?", 1e-3, ELECTRICITY),
    "Dth": Unit(r"de[ck]atherms?|dths?", 10 * KWH_A_THERM, GAS),
    "therms": Unit(r"therms?|thms?", KWH_A_THERM, GAS),
    "MMBtu": Unit(r"mmbtus?|millionbtus?", 10 * KWH_A_THERM),
    "kBtu": Unit(r"kbtus?|thousandbtus?", KWH_A_THERM / 100),
    "Btu": Unit(r"btus?", KWH_A_THERM / 1e5),
    "GJ": Unit(r"gj|gigajoules?", 1e3 / 3.6),
    "MJ": Unit(r"mj|megajoules?", 1 / 3.6),
    "CCF": Unit(r"ccfs?|hcf", 1.0, GAS, is_volume=True),
    "MCF": Unit(r"mcfs?", 10.0, GAS, is_volume=True),
    "m3": Unit(r"m3|cubicmet(?:er|re)s?", 0.353147, GAS, is_volume=True),
}
ANY_UNIT = "|".join(unit.spelling for unit in UNITS.values())
# Bills also list these, which are no energy.
OTHER_QUANTITIES = r"[km]w|[km]va(rh?|h)?|k?gal(lon)?s?|lit(er|re)s?|[km]lbs?|usd|dollars?|days?"


def unit_named(text: str) -> str | None:
    """Return the unit that a heading or a cell names.

    >>> [unit_named(text) for text in ("TotalkWh", "usage_wh", "Dekatherms", "wholesale")]
    ['kWh', 'Wh', 'Dth', None]
    """
    for name, unit in UNITS.items():
        # Two letters may be part of any word, and MBtu is a thousand or a million.
        if any(re.fullmatch(unit.spelling, word) for word in (*words(text), key(text))) or (
            len(name) > 2 and name != "Btu" and re.search(unit.spelling, key(text))
        ):
            return None if name == "Btu" and "mbtu" in key(text) else name
    return None


def stated_unit(text: str) -> str:
    """Return the unit that a user states."""
    if (name := unit_named(text)) is None:
        raise InputError(f"{text!r} is not a known unit. Use one of {', '.join(UNITS)}.")
    return name


def fuel_named(text: str) -> str | None:
    """Return `ELECTRICITY` or `GAS`, if the text is a name or a code for one."""
    return next(
        (fuel for fuel, spelling in FUELS.items() if re.fullmatch(spelling, key(text))), None
    )


def stated_fuel(text: str | None) -> str | None:
    """Return the fuel that a user asks for. Any other label of a fuel column stands for itself."""
    return text and (fuel_named(text) or key(text))


def reported_unit(fuel: str, units: set[str]) -> str:
    """Return the unit of results: therms for gas, unless it is billed in kWh, and else kWh."""
    in_watt_hours = all(UNITS[name].fuel == ELECTRICITY for name in units)
    return "therms" if fuel == GAS and not in_watt_hours else "kWh"


def conversion(unit: str, target: str, heat_content: float | None, source: str) -> float:
    """Return what one ``unit`` is in ``target``. ``heat_content`` is in therms per CCF."""
    if not UNITS[unit].is_volume:
        return UNITS[unit].size / UNITS[target].size
    low, high = PLAUSIBLE_HEAT_CONTENT
    if heat_content is None or not low <= heat_content <= high:
        raise InputError(
            f"{source}: use is in {unit}, a volume. State the gas's heat content in therms per "
            "CCF, such as --heat-content 1.037; bills show it as the therm factor."
        )
    return UNITS[unit].size * heat_content * (KWH_A_THERM / UNITS[target].size)
