"""Allowances, prices and their phase-in, from the bills that may be shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ecmicro.privacy import Privacy
from ecmicro.rates.allowances import Use, allowance_groups, measure_use, set_allowances
from ecmicro.rates.billing import Schedule, Setting
from ecmicro.rates.gate import Gate
from ecmicro.rates.impacts import Question, bill_impacts, deciles_of
from ecmicro.rates.pricing import revenue, solve_prices
from ecmicro.rates.proof import proof_groups
from ecmicro.rates.tariff import allowance_table
from ecmicro.rates.transition import phase_in


class Case(NamedTuple):
    """What a rate design is asked for. `ecmicro.design_rates` describes the options.

    Attributes
    ----------
    normal
        `Schedule.climate` for normal weather, if allowances are to be set in it.
    """

    setting: Setting
    before: Schedule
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
        return set_allowances(use, self.setting, self.shares, self.rule, 1 if unit == "kWh" else 2)


class Proposal(NamedTuple):
    """The proposed schedule, which is ``question.after``, and what it does."""

    allowances: pd.DataFrame
    question: Question
    factor: float
    revenues: tuple[float, float]
    billed: float
    impacts: pd.DataFrame
    by_area: pd.DataFrame
    steps: pd.DataFrame


def propose(gate: Gate, case: Case, announce: Callable[[str], None]) -> tuple[Gate, Proposal]:
    """Design the tariff, and again without any accounts that the new tiers would give away."""
    setting, before = case.setting, case.before
    groupings = allowance_groups, partial(proof_groups, before)
    announce("Applying the privacy rule")
    checked = gate.passing(*groupings)
    while True:
        gate, customers = checked, checked.customers
        announce("Setting the allowances")
        actual = measure_use(customers, setting)
        use = actual if case.normal is None else measure_use(customers, setting, case.normal)
        allowances = case.allowances(use, customers.unit)
        cells = allowances.kwh_per_day.to_numpy().reshape(setting.shape)
        table = allowance_table(cells, list(setting.zones.labels), setting.seasons, setting.heating)
        draft = Schedule(replace(before.tariff, allowance_kwh_per_day=table), setting.zones, cells)
        announce("Solving the prices")
        earned = revenue(customers, setting, before)
        target = earned if case.target_revenue is None else case.target_revenue
        after, factor = solve_prices(customers, setting, draft, target, case.adjust)
        if (checked := gate.passing(partial(proof_groups, after))) is gate:
            announce("Measuring the bill impacts")
            revenues = earned, revenue(customers, setting, after)
            question = Question(before, after, deciles_of(actual.services), case.cap)
            impacts, by_area = bill_impacts(customers, setting, question, case.privacy, case.income)
            steps, interim = phase_in(
                customers, setting, question, impacts, revenues, case.adjust, case.privacy
            )
            # Each year's prices are an equation too.
            years = [partial(proof_groups, schedule) for schedule in interim]
            if not years or (checked := gate.passing(*years)) is gate:
                billed = float(actual.totals[0].sum())
                outcome = allowances, question, factor, revenues, billed, impacts, by_area, steps
                return gate, Proposal(*outcome)
        checked = checked.passing(*groupings)
