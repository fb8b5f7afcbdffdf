"""How to read weather: what the user states, and what the analysis needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ecmicro.io.tables import Table
from ecmicro.weather.units import Converter
from ecmicro.weather.variables import AIR_TEMPERATURES, is_surface_weather

# From a table, its free columns and the columns chosen by role, to the column of each variable.
ColumnChooser = Callable[[Table, list[str], Mapping[str, str]], dict[str, str]]


@dataclass(frozen=True)
class Reading:
    """The settings of the one reader.

    Attributes
    ----------
    columns
        From a role to the column or variable that plays it.
    by
        The column that names zones, in the tables that have it.
    wanted
        Says from its name whether to read a variable.
    choose
        Picks a table's columns, in place of ``wanted``.
    required
        The variables that are refused if their unit is open.
    cells
        From the ``lon, lat`` of a grid's cells to the positions of those to load.
    derive
        Add daily extremes from hours, wind speed from its components and the mean temperature from
        its extremes.
    by_run
        Split tables by model and scenario.
    normals
        Accept tables without a year or a month, as climate normals are.
    for_load
        The weather is for a model of daily load. Its stations may have a population and share a
        zone, and times in UTC are refused if nothing gives the local day.
    option
        The command-line option that names columns, for messages.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    temperature_unit: str | None = None
    precipitation_unit: str | None = None
    timezone: str | None = None
    hour_ending: bool = False
    sheet: str | None = None
    decimal: str | None = None
    by: str | None = None
    wanted: Callable[[str], bool] = is_surface_weather
    choose: ColumnChooser | None = None
    required: tuple[str, ...] = (*AIR_TEMPERATURES, "pr")
    cells: Callable[[np.ndarray], np.ndarray] | None = None
    derive: bool = True
    to_pascals: bool = True
    by_run: bool = False
    normals: bool = False
    for_load: bool = False
    option: str | None = "--weather-column"

    def converter(self, source: str, all_year: bool, sub_daily: bool) -> Converter:
        """Return the converter of one table or file."""
        units = self.temperature_unit, self.precipitation_unit
        return Converter(source, *units, self.required, all_year, sub_daily, self.to_pascals)
