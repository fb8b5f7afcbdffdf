"""Billing a part under a tariff, and adding up groups in a way that privacy can judge."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.bills.records import run_starts
from ecmicro.core.errors import InputError, count_of, quote_some
from ecmicro.core.names import sorted_zones
from ecmicro.core.privacy import Privacy
from ecmicro.io.columns import key
from ecmicro.io.ids import match_ids
from ecmicro.rates.customers import Customers, Part
from ecmicro.rates.seasons import ALL, season_of_days
from ecmicro.rates.tariff import Tariff, label_key

UNKNOWN_HEATING = "other"


class Zones(NamedTuple):
    """The zones that have bills, and each area's position among them.

    An area without a zone has position 0, and is ``lacking``.
    """

    labels: pd.Index
    of_area: np.ndarray
    lacking: np.ndarray = np.zeros(0, bool)

    @classmethod
    def of(cls, customers: Customers, zones: pd.Series, drawn: bool = False) -> Zones:
        """Areas may lack ``drawn`` zones, as for want of a shape. A user's table must be whole."""
        zones, ids = zones.astype(str), customers.area_ids
        matched = match_ids(ids, zones.index).map(zones).reindex(ids)
        # A histogram may be by zone already.
        matched = ids.to_series() if matched.isna().all() and ids.isin(zones).all() else matched
        lacking = matched.isna().to_numpy() & customers.billed
        # The area of a lone account cannot be named, so nobody could add it.
        named = customers.nameable(ids[lacking]) if lacking.any() and not drawn else ids[:0]
        if len(named) or lacking.sum() == customers.billed.sum():
            raise InputError(
                f"The zone table lacks {count_of(lacking.sum(), 'area')} with bills"
                f"{f', such as {quote_some(named)}' * bool(len(named))}; it has "
                f"{quote_some(zones.index)}. Every area needs a zone: add them."
            )
        labels = pd.Index(sorted_zones(matched[customers.billed].dropna()), name="zone")
        return cls(labels, labels.get_indexer(matched).clip(0), lacking)


@dataclass(frozen=True, eq=False)
class Dimensions:
    """What all passes over the bills share.

    Attributes
    ----------
    season_days
        Seasons by the running count of their days, from ``first_day``.
    heating_of, programme_of
        By kind: its position in ``heating`` and in ``programmes``, where 0 is no discount.
    """

    zones: Zones
    seasons: list[str]
    first_day: int
    season_days: np.ndarray
    heating: list[str]
    heating_of: np.ndarray
    programmes: list[str]
    programme_of: np.ndarray

    @classmethod
    def of(
        cls, customers: Customers, zones: Zones, tariff: Tariff, priced: np.ndarray
    ) -> Dimensions:
        """Lay out the bills, of which the ``priced`` kinds are on the tariff."""
        season = season_of_days(tariff.seasons, customers.dates)
        counts = np.cumsum(season == np.arange(len(tariff.season_names))[:, None], axis=1)
        kinds = customers.kinds
        types, seen = kinds.heating.str.casefold(), (kinds.rows > 0) & priced
        types = types.replace("", UNKNOWN_HEATING if types[seen].ne("").any() else ALL)
        types = types.groupby(types.map(label_key)).transform("min")
        heating, programmes = pd.Index(sorted(set(types[seen]))), ["", *tariff.discounts]
        programme_of = pd.Index(programmes).map(key).get_indexer(kinds.programme.map(key))
        return cls(
            zones,
            tariff.season_names,
            customers.days[0],
            np.pad(counts, [(0, 0), (1, 0)]).astype(float),
            heating.tolist(),
            heating.get_indexer(types).clip(0),
            programmes,
            programme_of.clip(0),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of a table of allowances."""
        return len(self.zones.labels), len(self.seasons), len(self.heating)


class AppliedTariff(NamedTuple):
    """A tariff laid over the areas.

    Attributes
    ----------
    allowances
        The tariff's own zones by seasons by heating types.
    climate
        New zones by the running total of a factor on each day's use, if use is to be scaled.
    """

    tariff: Tariff
    zones: Zones
    allowances: np.ndarray
    climate: np.ndarray | None = None

    @classmethod
    def of(cls, tariff: Tariff, zones: Zones, dimensions: Dimensions) -> AppliedTariff:
        return cls(tariff, zones, tariff.allowances(list(zones.labels), dimensions.heating))


class Tally(NamedTuple):
    """Each group's accounts, and the largest account's size and the total of each of its values."""

    accounts: np.ndarray
    largest: np.ndarray
    totals: np.ndarray

    def __add__(self, other: Tally) -> Tally:  # type: ignore[override]
        largest = np.maximum(self.largest, other.largest)
        return Tally(self.accounts + other.accounts, largest, self.totals + other.totals)

    @property
    def exposure(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `Privacy` judges, by the first value."""
        return self.accounts, self.totals[..., 0], self.largest[..., 0]

    @classmethod
    def stacked(cls, tallies: list[Tally]) -> Tally:
        """Put tallies of the same groups side by side, as cells of those groups."""
        return cls(*(np.stack(arrays, axis=1) for arrays in zip(*tallies, strict=True)))


class Grouping(NamedTuple):
    """Groups whose total of some quantity is published, and the rule that each must pass.

    Attributes
    ----------
    group, value, among
        Each service's group and quantity, and whether it counts as an account of the group.
    """

    group: np.ndarray
    size: int
    value: np.ndarray
    among: np.ndarray
    rule: Privacy


class Services:
    """A part's bills, and its services: the stretches of one account in one area, of one kind."""

    def __init__(self, part: Part, dimensions: Dimensions) -> None:
        bills, self.dimensions = part.bills, dimensions
        self.start, self.end = (bills[side] - dimensions.first_day for side in ("start", "end"))
        self.days = dimensions.season_days[:, self.end] - dimensions.season_days[:, self.start]
        self.net_daily = bills["usage"] / (self.end - self.start)
        self._daily = self.net_daily.clip(0)
        self._weight = part.weight
        differs = [bills[name][1:] != bills[name][:-1] for name in ("account", "area", "kind")]
        self._firsts = run_starts(np.any(differs, axis=0))
        self._lengths = np.diff(self._firsts, append=len(bills))
        services = bills[self._firsts]
        self.account, self.area = services["account"].astype(np.int64), services["area"]
        self.zone = dimensions.zones.of_area[self.area]
        self.heating, self.programme = (
            dimensions.heating_of[services["kind"]],
            dimensions.programme_of[services["kind"]],
        )

    @cached_property
    def service_days(self) -> np.ndarray:
        """Seasons by services."""
        return self.by_service(self.days)

    @cached_property
    def heads(self) -> np.ndarray:
        """How many accounts each service is. A synthetic one counts by its share of the period."""
        if self._weight is None:
            return np.ones(len(self.account))
        return self.service_days.sum(axis=0) / (self.dimensions.season_days.shape[1] - 1)

    def usage(self, climate: np.ndarray | None = None) -> np.ndarray:
        """Return the use that is billed, as seasons by bills. Negative use is not."""
        if climate is None:
            return self._daily * self.days
        zone = self.by_bill(self.zone)
        factor = (climate[zone, self.end] - climate[zone, self.start]) / (self.end - self.start)
        return self._daily * factor * self.days

    def allowance(self, applied: AppliedTariff) -> np.ndarray:
        """Return the daily allowances, as seasons by bills."""
        return self.by_bill(applied.allowances[applied.zones.of_area[self.area], :, self.heating].T)

    def charges(self, applied: AppliedTariff) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `Tariff.charges`, added up by service."""
        billed = applied.tariff.charges(
            self.usage(applied.climate), self.days, self.allowance(applied)
        )
        tiers, gross, top_up = map(self.by_service, billed)
        return tiers, gross, top_up

    def revenue(self, applied: AppliedTariff) -> np.ndarray:
        """Return what is paid, as seasons by services."""
        _, gross, top_up = self.charges(applied)
        paid = 1 - np.array([0, *applied.tariff.discounts.values()])
        return (gross + top_up) * paid[self.programme]

    def by_bill(self, values: np.ndarray) -> np.ndarray:
        """Repeat each service's values for its bills."""
        return values.repeat(self._lengths, axis=-1)

    def weighted(self, values: np.ndarray) -> np.ndarray:
        """Multiply each bill's values by the number of real bills that it stands for."""
        return values if self._weight is None else values * self._weight

    def by_service(self, values: np.ndarray) -> np.ndarray:
        """Add up each service's bills."""
        return np.add.reduceat(self.weighted(values), self._firsts, axis=-1)

    def tally(
        self,
        group: np.ndarray,
        size: int,
        *values: np.ndarray,
        among: np.ndarray | None = None,
        sized: int = 1,
    ) -> Tally:
        """Add up the services' values by group. An account counts once in a group.

        Only the services marked in ``among`` count as accounts of their group. The largest account
        is found for the first ``sized`` values.
        """
        totals = np.column_stack([np.bincount(group, each, size) for each in values])
        _, groups, heads, sizes = self._members(group, size, values[:sized], among)
        largest = np.zeros((sized, size))
        for peak, own in zip(largest, sizes, strict=True):
            np.maximum.at(peak, groups, own)
        return Tally(np.bincount(groups, heads, size), largest.T, totals)

    def accounts_over(self, grouping: Grouping, ceilings: np.ndarray) -> np.ndarray:
        """Return the accounts that have more than their group's ceiling."""
        group, size, value, among, _ = grouping
        accounts, groups, _, (own,) = self._members(group, size, [value], among)
        return accounts[own > ceilings[groups]]

    def _members(
        self, group: np.ndarray, size: int, values: Sequence[np.ndarray], among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return each pair of an account and a group, its heads, and the size of its values."""
        rows = slice(None) if among is None else among
        keys, first, member = np.unique((self.account * size + group)[rows], True, True)
        heads = self.heads[rows][first]
        # A synthetic bill for under one account is part of a bin, and no customer.
        sizes = [np.abs(np.bincount(member, v[rows], len(keys))) / heads.clip(1) for v in values]
        return keys // size, keys % size, heads, sizes
