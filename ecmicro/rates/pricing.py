"""Prices that recover a revenue."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ecmicro.core.errors import InputError
from ecmicro.rates.billing import AppliedTariff, Dimensions, Services
from ecmicro.rates.customers import Customers, Part
from ecmicro.rates.tariff import Tariff

ADJUSTABLE = ("tiers", "upper", "fixed")
TOLERANCE = 1e-4
DECIMALS = 5
MOST_STEPS = 30


def revenue(customers: Customers, dimensions: Dimensions, applied: AppliedTariff) -> float:
    """Return what all bills come to."""
    return float(sum(customers.each(partial(_revenue_of, dimensions, applied))))


def _revenue_of(dimensions: Dimensions, applied: AppliedTariff, part: Part) -> float:
    return Services(part, dimensions).revenue(applied).sum()


def solve_prices(
    customers: Customers, dimensions: Dimensions, applied: AppliedTariff, target: float, adjust: str
) -> tuple[AppliedTariff, float]:
    """Return the tariff whose rounded prices recover ``target``, and the factor behind them.

    Parameters
    ----------
    adjust
        What is scaled: all ``tiers``, the ``upper`` ones, or the ``fixed`` charge.
    """
    if adjust not in ADJUSTABLE:
        raise InputError(f"{adjust!r} is not a way to adjust prices. Use {', '.join(ADJUSTABLE)}.")
    if not 0 < target < np.inf:
        raise InputError(f"The revenue to recover must be above 0, not {target:,.0f}.")

    def at(factor: float, decimals: int = 12) -> tuple[AppliedTariff, float]:
        trial = applied._replace(tariff=_scaled(applied.tariff, factor, adjust, decimals))
        return trial, revenue(customers, dimensions, trial) - target

    # Revenue is straight in the factor but for minimum bills, so the secant method is quick.
    (before, floor), (factor, gap) = (0.0, at(0)[1]), (1.0, at(1)[1])
    what = {
        "tiers": "the tier prices",
        "upper": "the upper tiers' prices",
        "fixed": "the fixed charge",
    }[adjust]
    if floor >= 0 and abs(gap) > TOLERANCE * target:
        raise InputError(
            f"A revenue of {target:,.0f} cannot be reached: with {what} at zero, the bills still "
            f"come to {floor + target:,.0f}. Raise the target, or adjust something else (--adjust)."
        )
    earlier_gap = floor
    for _ in range(MOST_STEPS):
        if abs(gap) <= 1e-3 * TOLERANCE * target:
            break
        step = gap * (factor - before) / (gap - earlier_gap) if gap != earlier_gap else -factor
        before, earlier_gap, factor = factor, gap, max(factor - step, factor / 10)
        gap = at(factor)[1]
    for decimals in range(DECIMALS, 9) if abs(gap) <= TOLERANCE * target else ():
        rounded, gap = at(factor, decimals)
        if abs(gap) <= TOLERANCE * target:
            if (np.diff(rounded.tariff.prices) < 0)[np.diff(applied.tariff.prices) >= 0].any():
                raise InputError(
                    f"A revenue of {target:,.0f} would put the tiers out of order, with an "
                    "upper one cheaper than the first. Raise the target, or adjust all tiers."
                )
            return rounded, factor
    raise InputError(
        f"A revenue of {target:,.0f} cannot be reached by scaling {what}, which hardly move the "
        "bills. Adjust something else (--adjust)."
    )


def _scaled(tariff: Tariff, factor: float, adjust: str, decimals: int) -> Tariff:
    def scaled(price: float) -> float:
        return round(float(price * factor), decimals)

    def tiers(prices: Sequence[float]) -> list[float]:
        return [scaled(p) if tier or adjust == "tiers" else p for tier, p in enumerate(prices)]

    if adjust == "fixed":
        return replace(tariff, fixed_charge_per_day=scaled(tariff.fixed_charge_per_day))
    if isinstance(tariff.tier_prices, Mapping):
        return replace(tariff, tier_prices={s: tiers(p) for s, p in tariff.tier_prices.items()})
    return replace(tariff, tier_prices=tiers(tariff.tier_prices))
