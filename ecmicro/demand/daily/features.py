"""Which columns and variables a daily model uses, under the names that it knows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ecmicro.core.errors import InputError, quote_some
from ecmicro.core.findings import Finding, finding_if_any
from ecmicro.io.columns import key, named_column, require_roles
from ecmicro.io.tables import Table
from ecmicro.weather import variables
from ecmicro.weather.tables import CALENDAR, holds_numbers, known_columns
from ecmicro.weather.units import CELSIUS

# The roles other than weather, and the pattern for each one's column.
ACTIVITY = {
    "holiday": r"(is)?(public|bank|national)?(holiday|feriado|ferie|feiertag)s?(flag|name)?",
    "stringency": r"(covid)?stringency(index)?",
    "workplaces": r"workplaces?",
    "gdp": r"(real|quarterly)?gdp",
}
FEATURE_ROLES = (*variables.ROLES, *ACTIVITY)
ROLES = ("date", "year", "month", "day", "hour", *FEATURE_ROLES)
NOT_THE_MEAN = r"max|min|high|low|dew|d2m|orvalho|wet|feel|apparent|index|chill|soil|water|sea"
# Carbon intensity and emissions follow from demand, so as features they would give it away.
DEMAND = (
    r"(?!.*(rad|solar|ghi|m2))"
    r".*(load|demand|consum|usage|sales|peak|[kmg]wh|[kmg]w$|carbon|co2|emission).*"
)
NO = (
    r"(?i)|0(\.0*)?|false|faux|no?|non|none|nan|n/?a|-|(no|non|not)\W*(a )?holiday|work ?day|normal"
)
MOST_LEVELS = 12


@dataclass(frozen=True)
class FeatureChoice:
    """The user's choice of features, applied to each table and grid in turn.

    Attributes
    ----------
    features, ignore
        The only columns to use, if any are named, and columns not to use.
    offered
        The keys of all columns met so far, by which a misspelt name is found.
    """

    columns: Mapping[str, str]
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    offered: set[str] = field(default_factory=set)

    def of_table(self, table: Table, free: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
        """Return the column of each feature. Text becomes columns of True and False."""
        self.offered.update(key(column) for column in table.frame)
        free = self._wanted(table, free, chosen)
        numeric = [column for column in free if holds_numbers(table, column)]
        names = {c: name for name, c in known_columns(table, numeric, chosen).items()}
        for role, pattern in ACTIVITY.items():
            found = [column for column in free if re.fullmatch(pattern, key(column))]
            exact = [column for column in found if key(column) == role]
            found = [named_column(table, chosen[role])] if role in chosen else exact or found
            names |= {found[0]: role} if len(found) == 1 else {}
        means = [c for c in numeric if c not in names and _may_be_the_mean(c)]
        if "tas" not in names.values() and len(means) == 1:
            names[means[0]] = "tas"
            table.findings += _guessed(means)
        columns: dict[str, str] = {}
        unread = []
        for column in free:
            if names.get(column) == "holiday":
                table.frame[column] = ~table.text(column).str.fullmatch(NO).astype(bool)
                table.headings = {c: text for c, text in table.headings.items() if c != column}
            elif column not in numeric:
                levels = _indicators(table.text(column), column)
                unread += [f"{table.source}: {column}"] * (levels is None)
                table.frame = table.frame.assign(**levels or {})
                columns |= {name: name for name in levels or ()}
                continue
            columns[names.get(column, column)] = column
        table.findings += finding_if_any(
            "text_columns",
            unread,
            f"Columns hold text with over {MOST_LEVELS} different values.",
            "They were not used.",
        )
        return columns

    def takes(self, variable: str) -> bool:
        """Say whether to use a variable of a grid or of a `Weather`, by any of its names."""
        roles = [role for role, name in variables.ROLES.items() if name == variable]
        spellings = {key(name) for name in (variable, feature_name(variable, None, True), *roles)}
        named = {
            name for name in (*self.features, *self.ignore, *self.columns.values())
            if key(name) in spellings or variables.variable_name(name) == variable
        }  # fmt: skip
        self.offered.update(map(key, named))
        asked = named & {*self.features, *self.columns.values()}
        return bool(asked) or not (self.features or named)

    def require_all_met(self) -> None:
        """Refuse a column that was named but is in no file."""
        require_roles(self.columns, ROLES)
        named = [*self.features, *self.ignore, *self.columns.values()]
        if absent := [name for name in named if key(name) not in self.offered]:
            raise InputError(f"No file has a column {quote_some(absent)}. Check its spelling.")

    def _wanted(self, table: Table, free: list[str], chosen: Mapping[str, str]) -> list[str]:
        asked = {key(name) for name in self.features}
        asked |= {key(name) for role, name in self.columns.items() if role in FEATURE_ROLES}
        if self.features:
            return [column for column in free if key(column) in asked]
        timing = [name for role, name in chosen.items() if role not in FEATURE_ROLES]
        unwanted = {key(name) for name in (*self.ignore, *timing, "index")}
        # The models make their own calendar.
        others = [c for c in free if key(c) not in asked]
        unused = [c for c in others if key(c) in unwanted or re.fullmatch(CALENDAR, key(c))]
        alike = [c for c in others if c not in unused and re.fullmatch(DEMAND, key(c))]
        table.findings += finding_if_any(
            "demand_as_feature",
            [f"{table.source}: {column}" for column in alike],
            "Columns look like measures or effects of demand, which a future day would not have.",
            "They were not used. To use one, list the features with --feature.",
        )
        return [column for column in free if column not in (*unused, *alike)]


def feature_name(variable: str, unit: str | None, of_grid: bool = False) -> str:
    """Return what the models call a variable. Temperatures, and nothing else, end in ``_c``.

    >>> feature_name("tas", "°C"), feature_name("soil_temp", "°C"), feature_name("hurs", None, True)
    ('tmean_c', 'soil_temp_c', 'humidity')
    """
    if variable in variables.COLUMNS and (unit or variable != "pr"):
        return variables.COLUMNS[variable]
    if unit == CELSIUS:
        return variable.removesuffix("_c") + "_c"
    usual = (name for name, own in variables.SURFACE.items() if of_grid and variable in own)
    return next(usual, variable)


def as_features(
    rows: pd.DataFrame, units: Mapping[str, str | None], of_grid: bool = False
) -> tuple[pd.DataFrame, list[Finding]]:
    """Rename variables for the models, and put temperatures first."""
    thermal = [name for name in rows if units.get(name) == CELSIUS]
    means = [] if "tas" in thermal else [name for name in thermal if _may_be_the_mean(name)]
    rows = rows[[*thermal, *rows.columns.drop(thermal)]].copy()
    if means:
        rows.insert(0, "tas", rows[means].mean(axis=1))
    return rows.rename(columns=lambda n: feature_name(n, units.get(n), of_grid)), _guessed(means)


def _may_be_the_mean(name: str) -> bool:
    return variables.is_temperature(name) and not re.search(NOT_THE_MEAN, key(name))


def _guessed(means: list[str]) -> list[Finding]:
    return finding_if_any(
        "temperature_guessed",
        means,
        "No column is named as the mean temperature, but some look like it.",
        "Their mean was taken. Choose another with --column temperature=NAME.",
        "major",
    )


def _indicators(cells: pd.Series, column: str) -> dict[str, pd.Series] | None:
    """Return a column for each value but the commonest, or None if there are too many."""
    cells = cells.str.casefold()
    levels = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    if len(levels) > MOST_LEVELS:
        return None
    return {f"{column} is {level or 'empty'}": cells.eq(level).astype(bool) for level in levels[1:]}
