"""Paths of population, GDP and carbon intensity, which scale a projection."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.core.findings import Finding
from ecmicro.core.spelling import takes
from ecmicro.demand.daily.emissions import grams_per_kwh
from ecmicro.io.columns import find_column, key, missing_column
from ecmicro.io.dates import year_number
from ecmicro.io.files import PathLike
from ecmicro.io.ids import match_keys
from ecmicro.io.tables import Table, read_each
from ecmicro.io.usage_columns import YEAR
from ecmicro.weather.periods import Years
from ecmicro.weather.runs import LABELS, scenario_name

QUANTITIES = {
    "population": (r"(total)?(population|pop)(index|thousands?|millions?)?",),
    "gdp": (r"(real)?gdp(?!.*(capita|head|person|growth)).*",),
    "carbon_intensity": (r"(carbon|co2|emissions?|grid)(intensity|factor).*",),
}
# An assumption for users to replace: use per household grows far more slowly than income.
INCOME_ELASTICITY = 0.3


class Growth(NamedTuple):
    """Multiples of the base year's number of households, and of its use per household."""

    households: float
    per_household: float

    @property
    def total(self) -> float:
        return self.households * self.per_household


@dataclass(frozen=True, repr=False, eq=False)
class Paths:
    """Values by year, read off straight lines between the years given.

    Attributes
    ----------
    table
        ``zone, scenario, year`` and any of `QUANTITIES`. A row with no zone or no scenario stands
        for those that have no rows of their own.
    """

    table: pd.DataFrame
    source: str = "the paths"
    findings: tuple[Finding, ...] = ()

    def level(self, quantity: str, zone: object, scenario: str, years: Years) -> float:
        """Return the mean over these years; NaN if there is no such path."""
        return float(self._yearly(quantity, zone, scenario, years).mean())

    def growth(
        self,
        zone: object,
        scenario: str,
        years: Years,
        base_year: int,
        income_elasticity: float = INCOME_ELASTICITY,
    ) -> Growth:
        """Return the mean growth since the base year, which is 1 where there is no path.

        Households follow population. Their use follows GDP per head, with the elasticity.
        """
        people, gdp = (
            self._yearly(name, zone, scenario, years)
            / self._yearly(name, zone, scenario, Years(base_year, base_year))
            for name in ("population", "gdp")
        )
        people = np.nan_to_num(people, nan=1.0)
        each = np.nan_to_num(gdp / people, nan=1.0) ** income_elasticity
        return Growth(float(people.mean()), float(np.average(each, weights=people)))

    def _yearly(self, quantity: str, zone: object, scenario: str, years: Years) -> np.ndarray:
        wanted = np.arange(years.first, years.last + 1)
        if quantity not in self.table:
            return np.full(len(wanted), np.nan)
        own, scenario = match_keys(pd.Index([str(zone)]))[0], scenario_name(scenario).lower()
        for labels in ((own, scenario), (own, ""), ("", scenario), ("", "")):
            if (path := self._paths.get((quantity, *labels))) is not None:
                break
        else:
            raise InputError(
                f"{self.source} has no {quantity} for {str(zone)!r} under {scenario}. Add rows for "
                "it, or rows with no zone or no scenario, which stand for all."
            )
        if years.first < path[0, 0] or years.last > path[0, -1]:
            raise InputError(
                f"{self.source}: {quantity} runs from {path[0, 0]:.0f} to {path[0, -1]:.0f}, but "
                f"{years.first if years.first < path[0, 0] else years.last} is needed. A path must "
                "reach from the observed years to the end of the last period."
            )
        return np.interp(wanted, *path)

    @cached_property
    def _paths(self) -> dict[tuple[str, ...], np.ndarray]:
        rows = self.table.assign(
            zone=match_keys(self.table.zone), scenario=self.table.scenario.str.lower()
        )
        long = rows.melt(["zone", "scenario", "year"]).dropna().sort_values("year")
        groups = long.groupby(["variable", "zone", "scenario"])
        return {labels: part[["year", "value"]].to_numpy().T for labels, part in groups}

    def __repr__(self) -> str:
        names = ", ".join(name for name in QUANTITIES if name in self.table)
        return f"Paths of {names} from {self.table.year.min()} to {self.table.year.max()}"


@takes()
def read_paths(
    source: PathLike | pd.DataFrame, *, by: str | None = None, decimal: str | None = None
) -> Paths:
    """Read ``year`` and any of ``population``, ``gdp`` and ``carbon_intensity``.

    ``zone`` (or the column ``by``) and ``scenario`` are optional. Population and GDP may be in any
    unit. Carbon intensity is in g/kWh unless its heading says otherwise, as in ``lb/MWh``.

    Parameters
    ----------
    source
        A table or a DataFrame.
    by
        The column that names the zones.
    decimal
        The decimal mark, where the file leaves it open.

    Returns
    -------
    Paths
        For `project_demand` and `project_daily`.

    Examples
    --------
    >>> paths = read_paths(pd.DataFrame({"year": [2020, 2050], "population": [100, 130]}))
    >>> paths.table.population.tolist()
    [100.0, 130.0]
    """
    zone_names = (re.escape(key(by or "zone")), "zone")
    found = read_each(source, lambda table: _interpret(table, zone_names), decimal=decimal)
    rows = pd.concat([paths.table for paths in found]).drop_duplicates()
    cells = rows.melt(["zone", "scenario", "year"]).dropna().drop_duplicates()
    if len(twice := cells[cells.duplicated(["zone", "scenario", "year", "variable"])]):
        raise InputError(
            f"{found[0].source}: {twice.variable.iloc[0]} has two values for {twice.year.iloc[0]}. "
            "Keep one, or tell them apart in a zone or a scenario column."
        )
    return Paths(rows, found[0].source, tuple(f for paths in found for f in paths.findings))


def _interpret(table: Table, zone_names: tuple[str, ...]) -> Paths:
    table.option = None
    columns = {name: find_column(table, name, patterns) for name, patterns in QUANTITIES.items()}
    if not any(columns.values()):
        raise missing_column(table, "population", "population, gdp or carbon_intensity")
    if (year := find_column(table, "year", YEAR)) is None:
        raise missing_column(table, "year", "the year")
    rows = pd.DataFrame({name: table.numbers(column) for name, column in columns.items() if column})
    rows = rows.dropna(how="all")
    for name in rows:
        column = str(columns[name])
        if (unfit := rows[name] < 0 if name == "carbon_intensity" else rows[name] <= 0).any():
            raise table.cell_error(column, table.text(column)[unfit.idxmax()], "is too low.")
        if name == "carbon_intensity":
            rows[name] *= grams_per_kwh(table.heading(column))
    years = table.text(year)[rows.index]
    if (unread := years.map(year_number).isna()).any():
        raise table.cell_error(year, years[unread].iloc[0], "is not a year.")
    for role, patterns in {"zone": zone_names, "scenario": LABELS["scenario"]}.items():
        label = find_column(table, role, patterns)
        rows[role] = table.text(label) if label else ""
    rows = rows.assign(year=years.map(year_number), scenario=rows.scenario.map(scenario_name))
    return Paths(rows, table.source, tuple(table.findings))
