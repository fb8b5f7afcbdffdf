"""Account-level bills for some of the invented city's homes."""

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError
from ecmicro.sample.simulation import SimulatedCity

# The standard deviation of homes' annual use within an area, over its mean.
HOME_SPREAD = 0.5


def simulate_bills(
    city: SimulatedCity,
    accounts: int = 60,
    months: int = 12,
    *,
    defects: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate account-level bills over a city's last months.

    One area in five is billed every other month.

    Parameters
    ----------
    city
        From `simulate_city`.
    accounts, months
        How many accounts each area has, and how many months are billed.
    defects
        Add move-ins, estimated reads, cancellations, rebills, net metering and some businesses.
    seed
        The same seed gives the same bills.

    Returns
    -------
    pandas.DataFrame
        ``account_id, area_id, start, end, kwh, read_type, class, heating, programme``.

    Examples
    --------
    >>> import ecmicro as ec
    >>> bills = ec.simulate_bills(ec.simulate_city(30), accounts=20, defects=False)
    >>> bills.account_id.nunique()
    600
    """
    if accounts < 1 or not 2 <= months <= len(city.weather.months):
        raise InputError(
            f"Bills need an account in each area, and 2 to {len(city.weather.months)} months."
        )
    rng, period = np.random.default_rng(seed), city.weather.months[-months:]
    area = np.arange(len(city.areas)).repeat(accounts)
    lengths = period.days_in_month.to_numpy()
    cycle = np.append(0, lengths.cumsum()) + rng.integers(0, 28, (len(area), 1))
    edges = (cycle + rng.integers(-1, 2, cycle.shape)).clip(0, lengths.sum())
    electric = rng.random(len(area)) < 0.25
    winter = np.cos(2 * np.pi * (period.month.to_numpy() - 1) / 12)
    size = rng.gamma(HOME_SPREAD**-2, HOME_SPREAD**2, (len(area), 1))
    monthly = (
        city.hec[area, -months:] * size * (1 + (electric[:, None] - 0.25) * (0.2 + 0.3 * winter))
    )
    monthly *= rng.gamma(60, 1 / 60, monthly.shape)
    month = np.searchsorted(lengths.cumsum(), edges).clip(max=months - 1)
    rows = np.arange(len(area))[:, None]
    meter = monthly.cumsum(axis=1)[rows, month] - (monthly / lengths)[rows, month] * (
        lengths.cumsum()[month] - edges
    )
    is_read = (area[:, None] % 5 != 4) | (np.arange(months + 1) % 2 == months % 2)
    estimated = (rng.random(edges.shape) < 0.01) & defects
    estimated[:, [0, -1]] = False
    meter += estimated * monthly[rows, month] * rng.uniform(-0.3, 0.3, edges.shape)
    if defects:
        is_read &= np.arange(months + 1) >= rng.integers(0, months, (len(area), 1)) * (
            rng.random((len(area), 1)) < 0.05
        )
    account, read = np.nonzero(is_read)
    days = np.datetime64(period[0].start_time, "D") + edges[account, read]
    business = (rng.random(len(area)) < 0.02) & defects
    low_income = rng.random(len(area)) < 9_000 / city.areas.income.to_numpy()[area]
    bills = pd.DataFrame({
        "account_id": 7_000_000 + account[1:],
        "area_id": city.areas.index[area[account[1:]]],
        "start": days[:-1],
        "end": days[1:],
        "kwh": np.diff(meter[account, read].round()).astype(int),
        "read_type": np.where(estimated[account, read], "estimated", "actual")[1:],
        "class": np.where(business, "Commercial", "Residential")[account[1:]],
        "heating": np.where(electric, "electric", "basic")[account[1:]],
        "programme": np.where(low_income, "assistance", "")[account[1:]],
    })[(account[1:] == account[:-1]) & (days[1:] > days[:-1])]  # fmt: skip
    return _with_defects(bills, rng) if defects else bills.reset_index(drop=True)


def _with_defects(bills: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Misread some bills, and put them right in later rows."""
    solar = (bills.account_id % 200 == 0) & bills.start.dt.month.isin([4, 5])
    bills = bills.assign(kwh=bills.kwh.mask(solar, -bills.kwh // 10))
    chance = rng.random(len(bills))
    misread = bills.assign(kwh=bills.kwh + 1_000 * (chance < 0.01))
    cancelled = misread[chance < 0.005]
    parts = [misread, cancelled.assign(kwh=-cancelled.kwh), bills[chance < 0.01]]
    return pd.concat(parts, ignore_index=True)
