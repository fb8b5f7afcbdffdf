"""A tiered tariff, as its TOML file has it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields
from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
import pandas as pd
import pydantic
import tomli_w

from ecmicro.core.errors import InputError, quote_some
from ecmicro.io.columns import key
from ecmicro.io.files import PathLike, read_toml
from ecmicro.io.pairs import zone_key
from ecmicro.rates.seasons import ALL, season_of_days

FORMAT = 1
ELECTRIC_HEAT = r"(all|fully?)?elec(tric(ity)?)?(space)?(heat(ed|ing)?)?"

Amount = Annotated[float, pydantic.Field(ge=0, strict=True, allow_inf_nan=False)]
Share = Annotated[Amount, pydantic.Field(lt=1)]
# By zone, then season, then heating type.
Allowances = Amount | Mapping[Any, Amount | Mapping[Any, Amount | Mapping[Any, Amount]]]
EXPECTED = {
    "allowance_kwh_per_day": "numbers from 0 up, without quotes",
    "tier_limits": "a list of numbers from 0 up, in square brackets and without quotes",
    "tier_prices": "a list of numbers from 0 up, in square brackets and without quotes",
    "seasons": "a table, under [seasons]",
    "discounts": "a table of shares below 1, such as 0.3 for 30%",
    "name": "text in quotes",
}


@dataclass(frozen=True, kw_only=True)
class Tariff:
    """An inclining-block tariff: prices by tier, with tiers in multiples of a baseline allowance.

    Parameters
    ----------
    allowance_kwh_per_day
        A number, or a table by zone. A zone's value may be a table by season or heating type, or by
        season and then heating type. ``all`` stands for any that is not listed.
    tier_limits
        Where each tier but the last ends, in multiples of the allowance.
    tier_prices
        For each kWh: one list, or a table of lists by season.
    fixed_charge_per_day
        In the tariff's currency.
    minimum_bill_per_day
        A floor under the fixed and energy charges together.
    seasons
        By name: a list of months, or a first and last day such as ``05-01/10-31``.
    discounts
        By programme: the share taken off the whole bill.
    name
        For the reader.

    Examples
    --------
    >>> Tariff(allowance_kwh_per_day=10, tier_limits=[1], tier_prices=[0.1, 0.2]).prices.tolist()
    [[0.1, 0.2]]
    """

    allowance_kwh_per_day: Allowances
    tier_limits: Sequence[Amount]
    tier_prices: Sequence[Amount] | Mapping[str, Sequence[Amount]]
    fixed_charge_per_day: Amount = 0.0
    minimum_bill_per_day: Amount = 0.0
    seasons: Mapping[str, Any] = field(default_factory=dict)
    discounts: Mapping[str, Share] = field(default_factory=dict)
    name: str = ""

    def __post_init__(self) -> None:
        _validate(vars(self))
        season_of_days(self.seasons)
        if len({key(name) for name in ("", *self.discounts)}) <= len(self.discounts):
            raise InputError("Two `discounts` have the same name, or one has none.")
        if (np.diff(self.tier_limits, prepend=0) <= 0).any():
            raise InputError(
                "The tiers are out of order: `tier_limits` must rise from above 0, not "
                f"{self.tier_limits}."
            )
        _ = self.prices

    @property
    def season_names(self) -> list[str]:
        return list(self.seasons) or [ALL]

    @property
    def prices(self) -> np.ndarray:
        """Seasons by tiers."""
        by_season = self.tier_prices
        if not isinstance(by_season, Mapping):
            by_season = dict.fromkeys(self.season_names, by_season)
        if set(by_season) != set(self.season_names):
            raise InputError(
                f"`tier_prices` are for {quote_some(by_season, 6)}, but the seasons are "
                f"{quote_some(self.season_names, 6)}. Give each season its list."
            )
        tiers = len(self.tier_limits) + 1
        if wrong := [len(each) for each in by_season.values() if len(each) != tiers]:
            raise InputError(
                f"{tiers - 1} `tier_limits` make {tiers} tiers, but there are {wrong[0]} "
                "`tier_prices`."
            )
        return np.array([by_season[season] for season in self.season_names], float)

    def allowances(self, zones: Sequence[object], heating: Sequence[str]) -> np.ndarray:
        """Return zones by seasons by heating types, in kWh a day."""

        def find(zone: object, *labels: str) -> float:
            value = _entry(self.allowance_kwh_per_day, "zone", [str(zone)])
            while isinstance(value, Mapping):
                value = _entry(value, "season or heating type", labels)
            return value

        cells = [find(zone, s, h) for zone in zones for s in self.season_names for h in heating]
        return np.array(cells, float).reshape(len(zones), -1, len(heating))

    def discount_of(self, programme: str) -> float:
        """Return the share taken off the bills of a programme; 0 for any that is not listed."""
        return next((v for k, v in self.discounts.items() if key(k) == key(programme)), 0.0)

    def bill(
        self,
        kwh: float,
        start: str,
        end: str,
        zone: object = ALL,
        heating: str = ALL,
        programme: str = "",
    ) -> float:
        """Return one bill, to the cent. ``end`` is the read date, and is not billed.

        >>> Tariff(allowance_kwh_per_day=10, tier_limits=[1], tier_prices=[0.1, 0.2]).bill(
        ...     400, "2024-04-01", "2024-05-01"
        ... )
        50.0
        """
        season = season_of_days(self.seasons, pd.date_range(start, end, inclusive="left"))
        if not len(season) or pd.Timestamp(start) >= pd.Timestamp(end):
            raise InputError(f"A bill from {start} to {end} has no days.")
        days = np.bincount(season, minlength=len(self.season_names))[:, None]
        allowance = self.allowances([zone], [heating])[0]
        _, gross, top_up = self.charges(kwh * days / days.sum(), days, allowance)
        # A half cent rounds up, although its nearest float may lie just below.
        return round(float((gross + top_up).sum()) * (1 - self.discount_of(programme)) + 1e-9, 2)

    def charges(
        self, usage: np.ndarray, days: np.ndarray, allowance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bill arrays of seasons by bills. Negative use is charged, and credited, nothing.

        Returns
        -------
        The use in each tier, on a new first axis; the fixed and energy charges; and what the
        minimum bill adds to them.
        """
        baseline = allowance * days
        above = np.array([(usage - limit * baseline).clip(0) for limit in (0, *self.tier_limits)])
        above[:-1] -= above[1:]
        gross = np.einsum("tsb,st->sb", above, self.prices) + self.fixed_charge_per_day * days
        short = (self.minimum_bill_per_day - gross.sum(axis=0) / days.sum(axis=0)).clip(0)
        return above, gross, short * days

    def to_toml(self) -> str:
        """Return the text of a file that `read_tariff` reads."""
        keys = ("name", "fixed_charge_per_day", "minimum_bill_per_day", "tier_limits")
        content = dict.fromkeys(keys) | asdict(self)
        spare = [
            key
            for key in ("name", "minimum_bill_per_day", "seasons", "discounts")
            if not content[key]
        ]
        return tomli_w.dumps(
            {"format": FORMAT} | {k: v for k, v in content.items() if k not in spare}
        )


def read_tariff(path: PathLike) -> Tariff:
    """Read and check a tariff file.

    Parameters
    ----------
    path
        A TOML file with the parameters of `Tariff` as its keys.

    Returns
    -------
    Tariff

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "flat.toml")
    ...     _ = path.write_text("allowance_kwh_per_day=9\\ntier_limits=[]\\ntier_prices=[0.2]")
    ...     read_tariff(path).bill(500, "2024-06-01", "2024-07-01")
    100.0
    """
    content, source = read_toml(path, FORMAT)
    content = {name.strip().lower(): value for name, value in content.items() if name != "format"}
    try:
        _validate(content)
        return Tariff(**content)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@cache
def _model() -> type[pydantic.BaseModel]:
    hints, keys = get_type_hints(Tariff, include_extras=True), dict[str, Any]()
    for each in fields(Tariff):
        is_needed = each.default is MISSING and each.default_factory is MISSING
        keys[each.name] = hints[each.name], ... if is_needed else None
    return pydantic.create_model("Tariff", __config__=pydantic.ConfigDict(extra="forbid"), **keys)


def _validate(content: Mapping[str, Any]) -> None:
    """Check a tariff's keys and types, and word the first complaint plainly."""
    try:
        _model().model_validate(content)
    except pydantic.ValidationError as error:
        # A misspelt key also leaves the right one missing. The deepest error is the aptest.
        problem = max(error.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
    else:
        return
    name, known = str(problem["loc"][0]), _model().model_fields
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The keys are {', '.join(known)}."
        raise InputError(f"`{name}` is not a known key. {hint}")
    if problem["type"] == "missing":
        raise InputError(f"`{name}` is missing. It must stand above any [table].")
    expected = EXPECTED.get(name, "a number from 0 up, without quotes")
    raise InputError(f"`{name}` takes {expected}, not {problem['input']!r}.")


def allowance_table(
    allowances: np.ndarray, zones: Sequence[object], seasons: Sequence[str], heating: Sequence[str]
) -> dict[str, Any]:
    """Undo `Tariff.allowances`, leaving out the levels that are only ``all``."""

    def nested(values: np.ndarray, levels: list[Sequence[str]]) -> Any:
        if not levels:
            return float(values)
        table = {
            name: nested(each, levels[1:]) for name, each in zip(levels[0], values, strict=True)
        }
        return table[ALL] if list(table) == [ALL] else table

    return {
        str(zone): nested(each, [seasons, heating])
        for zone, each in zip(zones, allowances, strict=True)
    }


def label_key(label: object) -> str:
    """Reduce a zone, season or heating type to what its spellings share.

    >>> label_key("All-Electric"), label_key(" North_coast"), label_key("01")
    ('electric', 'north coast', '1')
    """
    return "electric" if re.fullmatch(ELECTRIC_HEAT, key(str(label))) else zone_key(label)


def _entry(table: Any, kind: str, labels: Sequence[str]) -> Any:
    if not isinstance(table, Mapping):
        return table
    by_key = {label_key(name): value for name, value in table.items()}
    for label in map(label_key, [*(each for each in labels if each != ALL), ALL]):
        if label in by_key:
            return by_key[label]
    raise InputError(
        f"The tariff has allowances for {quote_some(table, 8)}, but none for the {kind} "
        f"{quote_some(labels)}. Add it, or an entry `all`."
        + " If the tariff has other zones than the new ones, give those with --present-zones."
        * (kind == "zone")
    )
