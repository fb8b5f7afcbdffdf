"""A tiered tariff, as its TOML file has it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from ecmicro.errors import InputError, quote_some
from ecmicro.io.columns import key
from ecmicro.io.files import PathLike, read_toml
from ecmicro.io.pairs import zone_key
from ecmicro.rates.seasons import ALL, season_of_days

FORMAT = 1
ELECTRIC_HEAT = r"(all|fully?)?elec(tric(ity)?)?(space)?(heat(ed|ing)?)?"


@dataclass(frozen=True, kw_only=True)
class Tariff:
    """Prices by tier, where a tier's size is a multiple of a daily allowance.

    Attributes
    ----------
    allowance_kwh_per_day
        A number, or a table by zone. A zone's value may be a table by season or heating type, or by
        season and then heating type. ``all`` stands for any that is not listed.
    tier_limits
        Where each tier but the last ends, in multiples of the allowance.
    tier_prices
        For each kWh: one list, or a table of lists by season.
    minimum_bill_per_day
        A floor under the fixed and energy charges together.
    seasons
        By name: a list of months, or a first and last day such as ``05-01/10-31``.
    discounts
        By programme: the share taken off the whole bill.
    """

    allowance_kwh_per_day: Any
    tier_limits: Sequence[float]
    tier_prices: Any
    fixed_charge_per_day: float = 0.0
    minimum_bill_per_day: float = 0.0
    seasons: Mapping[str, Any] = field(default_factory=dict)
    discounts: Mapping[str, float] = field(default_factory=dict)
    name: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.seasons, Mapping) and isinstance(self.discounts, Mapping)):
            raise InputError("`seasons` and `discounts` are tables, such as [seasons].")
        season_of_days(self.seasons)
        for name in ("fixed_charge_per_day", "minimum_bill_per_day"):
            _numbers(name, [getattr(self, name)])
        if (_numbers("discounts", list(self.discounts.values())) >= 1).any():
            raise InputError("`discounts` are shares below 1, such as 0.3 for 30%.")
        if len({key(name) for name in ("", *self.discounts)}) <= len(self.discounts):
            raise InputError("Two `discounts` have the same name, or one has none.")
        _numbers("allowance_kwh_per_day", _leaves(self.allowance_kwh_per_day))
        limits = _numbers("tier_limits", self.tier_limits)
        if (np.diff(limits, prepend=0) <= 0).any():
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
        lists = [self.tier_prices] * len(self.season_names)
        if isinstance(self.tier_prices, Mapping):
            if set(self.tier_prices) != set(self.season_names):
                raise InputError(
                    f"`tier_prices` are for {quote_some(self.tier_prices, 6)}, but the seasons are "
                    f"{quote_some(self.season_names, 6)}. Give each season its list."
                )
            lists = [self.tier_prices[season] for season in self.season_names]
        prices, tiers = [_numbers("tier_prices", each) for each in lists], len(self.tier_limits) + 1
        if wrong := [len(each) for each in prices if len(each) != tiers]:
            raise InputError(
                f"{tiers - 1} `tier_limits` make {tiers} tiers, but there are {wrong[0]} "
                "`tier_prices`."
            )
        return np.array(prices)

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
    """Read and check a tariff file."""
    content, source = read_toml(path, FORMAT)
    content.pop("format", None)
    content = {key.strip().lower(): value for key, value in content.items()}
    known = {each.name: each for each in fields(Tariff)}
    if unknown := [key for key in content if key not in known]:
        close = difflib.get_close_matches(unknown[0], known, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The keys are {', '.join(known)}."
        raise InputError(f"{source}: `{unknown[0]}` is not a known key. {hint}")
    needed = [k for k, f in known.items() if f.default is MISSING and f.default_factory is MISSING]
    if absent := [key for key in needed if key not in content]:
        raise InputError(f"{source}: `{absent[0]}` is missing. It must stand above any [table].")
    try:
        return Tariff(**content)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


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


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [leaf for each in value.values() for leaf in _leaves(each)]
    return [value]


def _numbers(key: str, values: Any) -> np.ndarray:
    if not isinstance(values, list | tuple):
        raise InputError(f"`{key}` is a list of numbers in square brackets, not {values!r}.")
    for value in values:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < np.inf:
            raise InputError(f"`{key}` takes numbers from 0 up, without quotes, not {value!r}.")
    return np.array(values, float)
