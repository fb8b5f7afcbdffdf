"""The columns of a daily table as numbers, under the names that the models know."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ecmicro.errors import InputError
from ecmicro.findings import finding_if_any
from ecmicro.io import numbers
from ecmicro.io.columns import key, named_column
from ecmicro.io.tables import Table
from ecmicro.io.units import EXTREMES_C, NO_VALUE_CODES, TO_CELSIUS, to_celsius, to_millimetres
from ecmicro.io.weather_tables import PRECIPITATION, TEMPERATURE, TMAX, TMIN

DEW_POINT = r"(mean|avg)?(dew(point)?(temp(erature)?)?|td|tdps|d2m)(deg)?[cfk]?"
HOLIDAY = r"(is)?(public|bank|national)?(holiday|feriado|ferie|feiertag)s?(flag|name)?"
# Each role's name here, and the patterns for a column's key.
KNOWN = {
    "temperature": ("tmean_c", TEMPERATURE),
    "tmax": ("tmax_c", (*TMAX, "mx2t|t2mmax")),
    "tmin": ("tmin_c", (*TMIN, "mn2t|t2mmin")),
    "dewpoint": ("dewpoint_c", (DEW_POINT,)),
    "precipitation": ("precip_mm", PRECIPITATION),
    "holiday": ("holiday", (HOLIDAY,)),
    "stringency": ("stringency", (r"(covid)?stringency(index)?",)),
    "workplaces": ("workplaces", (r"workplaces?",)),
    "gdp": ("gdp", (r"(real|quarterly)?gdp",)),
}
THERMAL = r"temp(?!o)|tmean|tavg|tmax|tmin|t2m|dew|drybulb|wetbulb"
NOT_THE_MEAN = r"max|min|high|low|dew|orvalho|wet|feel|apparent|soil|water|sea"
NOT_A_LEVEL = r"range|diff|anom|delta|spread|std|sd$|flag|quality|attempt"
CALENDAR = r"year|yr|month|day|dow|doy|toy|week|quarter|weekday|dayofweek|dayofyear|index|column\d+"
# Carbon intensity and emissions follow from demand, so as features they would give it away.
DEMAND = (
    r"(?!.*(rad|solar|ghi|m2))"
    r".*(load|demand|consum|usage|sales|peak|[kmg]wh|[kmg]w$|carbon|co2|emission).*"
)
NO = (
    r"(?i)|0(\.0*)?|false|faux|no?|non|none|nan|n/?a|-|(no|non|not)\W*(a )?holiday|work ?day|normal"
)
MOST_LEVELS = 12


def feature_values(
    table: Table,
    columns: Sequence[str],
    chosen: Mapping[str, str],
    temperature_unit: str | None,
    all_year: bool,
) -> pd.DataFrame:
    """Return these columns as numbers. Temperatures are in °C, and their names end in ``_c``."""
    names = _known_names(table, columns, chosen)
    values: dict[str, pd.Series] = {}
    thermal, unread = {}, []
    for column in columns:
        name = names.get(column, column)
        if name == "holiday":
            values[name] = (~table.text(column).str.fullmatch(NO)).astype(float)
        elif not _holds_numbers(table, column):
            levels = _indicators(table.text(column), column)
            unread += [column] * (levels is None)
            values |= levels or {}
        elif name.endswith("_c") or _is_thermal(column):
            thermal[column] = name if name.endswith("_c") else f"{name}_c"
        elif name == "precip_mm":
            values |= _precipitation(table, column)
        else:
            values[name] = _measured(table, column)
    table.findings += finding_if_any(
        "text_columns",
        [f"{table.source}: {column}" for column in unread],
        f"Columns hold text with over {MOST_LEVELS} different values.",
        "They were not used.",
    )
    warmth = _temperatures(table, thermal, temperature_unit, all_year)
    return pd.DataFrame(warmth | values, table.frame.index)


def _known_names(table: Table, columns: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Rename each column that alone plays a role. Rivals keep their names and are all used."""
    names = {named_column(table, chosen[role]): KNOWN[role][0] for role in KNOWN if role in chosen}
    for name, patterns in KNOWN.values():
        for pattern in (key(name), *patterns):
            found = [c for c in columns if c not in names and re.fullmatch(pattern, key(c))]
            if name not in names.values() and len(found) == 1:
                names[found[0]] = name
    return names


def _is_thermal(column: str) -> bool:
    return bool(re.search(THERMAL, key(column))) and not re.search(NOT_A_LEVEL, key(column))


def _temperatures(
    table: Table, names: Mapping[str, str], unit: str | None, all_year: bool
) -> dict[str, pd.Series]:
    raw = {column: _measured(table, column) for column in names}
    raw = {column: values for column, values in raw.items() if values.notna().any()}
    if not raw:
        return {}
    means = [c for c in raw if names[c] == "tmean_c"] or [
        c for c in raw if not re.search(NOT_THE_MEAN, key(names[c]))
    ]
    lead = (means or sorted(raw, key=lambda column: raw[column].median()))[0]
    in_cells = table.text(lead).head(200).str.extract(r"(°\s?[CFcf])$")[0].dropna().head(1)
    heading = " ".join([table.heading(lead), *in_cells])
    known = pd.Series(to_celsius(raw[lead], table.source, heading, unit, all_year), raw[lead].index)
    celsius = {}
    for column, values in raw.items():
        # A maximum may pass any limit for means, so it takes the unit that brings it nearest.
        readings = [(values + offset) * factor for offset, factor in TO_CELSIUS.values()]
        nearest = min(readings, key=lambda each: abs(each.median() - known.median()))
        celsius[names[column]] = (
            known if column == lead else nearest.where(nearest.between(*EXTREMES_C))
        )
        lost = table.text(column)[table.numbers(column).notna() & celsius[names[column]].isna()]
        table.findings += finding_if_any(
            "impossible_weather",
            [f"{table.source}, row {row}: {value}" for row, value in lost.items()],
            "Weather values are impossible, or are codes for a missing value.",
            "They were read as missing.",
        )
    if "tmean_c" in celsius or not means:
        return celsius
    table.findings += finding_if_any(
        "temperature_guessed",
        means,
        "No column is named as the mean temperature, but some look like it.",
        "Their mean was taken. Choose another with --column temperature=NAME.",
    )
    mean = pd.DataFrame({column: celsius[names[column]] for column in means}).mean(axis=1)
    if len(means) == 1:
        del celsius[names[means[0]]]
    return {"tmean_c": mean} | celsius


def _precipitation(table: Table, column: str) -> dict[str, pd.Series]:
    values = _measured(table, column)
    try:
        depth = to_millimetres(values, table.source, table.heading(column))
    except InputError:
        # The models do not need the unit, so an unknown one only keeps the column's own name.
        return {column: values}
    return {"precip_mm": pd.Series(depth, values.index)}


def _measured(table: Table, column: str) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(table.frame[column]):
        # Weather services write T for a trace of rain and M for a missing value.
        table.frame[column] = table.text(column).replace({"T": "0", "M": ""})
    values = table.numbers(column)
    return values.mask(values.isin([code for code in NO_VALUE_CODES if code < -99]))


def _holds_numbers(table: Table, column: str) -> bool:
    if pd.api.types.is_numeric_dtype(table.frame[column]):
        return True
    cells = table.text(column)
    sample = cells[~cells.str.fullmatch(numbers.MISSING)].head(200)
    return sample.empty or bool(sample.map(numbers.looks_like_number).mean() > 0.5)


def _indicators(cells: pd.Series, column: str) -> dict[str, pd.Series] | None:
    """Return a 0 or 1 column for each value but the commonest, or None if there are too many."""
    cells = cells.str.casefold()
    levels = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    if len(levels) > MOST_LEVELS:
        return None
    return {
        f"{column} is {level or 'empty'}": cells.eq(level).astype(np.float64)
        for level in levels[1:]
    }
