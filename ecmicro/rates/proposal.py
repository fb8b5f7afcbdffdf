"""Allowances, prices and their phase-in, from the bills that may be shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.core.privacy import Privacy
from ecmicro.rates.allowances import Use, allowance_groups, measure_use, set_allowances
from ecmicro.rates.billing import AppliedTariff, Dimensions
from ecmicro.rates.gate import Gate
from ecmicro.rates.impacts import Comparison, bill_impacts, deciles_of
from ecmicro.rates.pricing import revenue, solve_prices
from ecmicro.rates.proof import proof_groups
from ecmicro.rates.tariff import allowance_table
from ecmicro.rates.transition import phase_in


class Case(NamedTuple):
    """What a rate design is asked for. `ecmicro.design_rates` describes the options.

    Attributes
    ----------
    normal
        `AppliedTariff.climate` for normal weather, if allowances are to be set in it.
    """

    dimensions: Dimensions
    before: AppliedTariff
    shares: np.ndarray
    rule: str
    normal: np.ndarray | None
    target_revenue: float | None
    adjust: str
    cap: float
    income: np.ndarray | None
    privacy: Privacy

    def allowances(self, use: Use, unit: str) -> pd.DataFrame:
        """Return the allowances for this use: to 0.1 kWh, or to 0.01 therms."""
        return set_allowances(
            use, self.dimensions, self.shares, self.rule, 1 if unit == "kWh" else 2
        )


class Proposal(NamedTuple):
    """The proposed tariff, which is ``comparison.after``, and what it does."""

    allowances: pd.DataFrame
    comparison: Comparison
    factor: float
    revenues: tuple[float, float]
    billed: float
    impacts: pd.DataFrame
    by_area: pd.DataFrame
    steps: pd.DataFrame


def propose(gate: Gate, case: Case, announce: Callable[[str], None]) -> tuple[Gate, Proposal]:
    """Design the tariff, and again without any accounts that the new tiers would give away."""
    dimensions, before = case.dimensions, case.before
    groupings = allowance_groups, partial(proof_groups, before)
    announce("Applying the privacy rule")
    checked = gate.passing(*groupings)
    while True:
        gate, customers = checked, checked.customers
        announce("Dimensions the allowances")
        actual = measure_use(customers, dimensions)
        use = actual if case.normal is None else measure_use(customers, dimensions, case.normal)
        allowances = case.allowances(use, customers.unit)
        cells = allowances.kwh_per_day.to_numpy().reshape(dimensions.shape)
        table = allowance_table(
            cells, list(dimensions.zones.labels), dimensions.seasons, dimensions.heating
        )
        draft = AppliedTariff(
            replace(before.tariff, allowance_kwh_per_day=table), dimensions.zones, cells
        )
        announce("Solving the prices")
        earned = revenue(customers, dimensions, before)
        target = earned if case.target_revenue is None else case.target_revenue
        after, factor = solve_prices(customers, dimensions, draft, target, case.adjust)
        if (checked := gate.passing(partial(proof_groups, after))) is gate:
            announce("Measuring the bill impacts")
            revenues = earned, revenue(customers, dimensions, after)
            comparison = Comparison(before, after, deciles_of(actual.services), case.cap)
            impacts, by_area = bill_impacts(
                customers, dimensions, comparison, case.privacy, case.income
            )
            steps, interim = phase_in(
                customers, dimensions, comparison, impacts, revenues, case.adjust, case.privacy
            )
            # Each year's prices are an equation too.
            years = [partial(proof_groups, applied) for applied in interim]
            if not years or (checked := gate.passing(*years)) is gate:
                billed = float(actual.totals[0].sum())
                outcome = allowances, comparison, factor, revenues, billed, impacts, by_area, steps
                return gate, Proposal(*outcome)
        checked = checked.passing(*groupings)
