"""The terms of the default model. Each block of columns gets a penalty of its own."""

import numpy as np
from scipy.linalg import solve_triangular

from ecmicro.demand.daily.calendar import days_from_easter, picked_by
from ecmicro.demand.daily.drivers import EFFECTIVE, YEAR_DAYS, day_numbers, harmonics
from ecmicro.demand.daily.signals import Layout, Signals

Blocks = dict[str, np.ndarray]

# The feasts that move with Easter, and the days beside them.
EASTER_DAYS = (-49, -48, -47, -46, -3, -2, -1, 0, 1, 2, 39, 40, 49, 50, 60, 61)
YEAR_END_DAYS = 21
# Days between the knots of the random-walk level, of AR(1) spells, and of drifting coefficients.
LEVEL_STEP, SPELL_STEP, DRIFT_STEP = 42, 14, 182
MOST_KNOTS = 400
SPELL_DAYS = 30
# A trend fades over about two years, because a short record cannot vouch for it longer.
TREND_DAYS = 730
WORKDAY_SHARE = 0.7


def all_terms(layout: Layout, days: Signals, hold_level: bool = False) -> Blocks:
    """Return every block of columns.

    Parameters
    ----------
    hold_level
        Give every day the level of the last fitted day, so that only weather and calendar vary.
    """
    blocks = _calendar(layout, days) | _other_drivers(layout, days)
    if layout.main:
        blocks |= _temperature(layout, days)
    return blocks | _level(layout, days, hold_level)


def days_outside(layout: Layout, days: Signals) -> np.ndarray:
    """Return how long before or after the fitted days each day lies."""
    day = day_numbers(days.dates)
    return np.maximum(day - layout.last_day, layout.first_day - day).clip(0)


def future_variances(layout: Layout, days: Signals, blocks: Blocks) -> dict[str, np.ndarray]:
    """Return how many of each block's variances have built up since the fitted days."""
    years = days_outside(layout, days) / YEAR_DAYS
    return {
        "level": years,
        "habits": years * np.sum(_drifting_effects(layout, days) ** 2, axis=1),
        "spells": (1 - np.sum(blocks["spells"] ** 2, axis=1)).clip(0) * (years > 0),
    }


def noise_terms(layout: Layout, days: Signals) -> np.ndarray:
    """Return the columns on which the log of the noise's variance depends."""
    effective = days.values.get(EFFECTIVE, np.zeros(len(days.dates)))
    kinds = [days.is_lost_workday(), days.is_bridge, days.weekday >= 5, _year_end(days) >= 4]
    return np.column_stack(
        [effective**0, *kinds, harmonics(days.dates, 1, 1), effective, effective**2]
    )


def tree_features(days: Signals) -> np.ndarray:
    """Return the columns that boosting splits on."""
    calendar = [days.is_workday(), days.weekday, days.dates.day_of_year, days.is_holiday()]
    recent = [v for name, v in days.values.items() if not name.endswith((": days", ": weeks"))]
    return np.column_stack([*calendar, days.is_bridge, *recent]).astype(float)


def _calendar(layout: Layout, days: Signals) -> Blocks:
    weekday, work, bridge = _weekdays(days), days.is_workday(), days.is_bridge
    monday, *_, friday, saturday, sunday = weekday.T
    holiday, lost = days.is_holiday(), days.is_lost_workday
    year_end = _year_end(days)[:, None]
    turn_of_year = np.exp(-0.5 * ((year_end - np.arange(0, YEAR_END_DAYS, 2)) / 2) ** 2)
    # A holiday has less work to remove at the weekend.
    holiday_weight = holiday * (1 - 0.6 * saturday - 0.85 * sunday)
    around = [
        *(bridge, bridge * monday, bridge * (1 - monday), lost() * monday, lost() * friday),
        *(lost(shift) * work * (1 - bridge) for shift in (-1, 1)),
        *(lost(shift) * work for shift in (-2, 2)),
        *(lost(shift) * saturday for shift in (-2, -1, 2)),
        *(lost(shift) * sunday for shift in (-2, 1)),
        (days.is_holiday(-1) - lost(-1)) * work,
    ]
    each_holiday = picked_by(layout.holidays + layout.unlisted, days.dates)
    christmas_week = (year_end >= 6) & (year_end <= 14)
    return {
        "constant": np.full((len(work), 1), 10.0),
        "weekday": weekday,
        "holiday": np.column_stack([lost(), holiday * saturday, holiday * sunday]),
        "each holiday": _interactions(each_holiday, holiday_weight),
        "around holidays": np.column_stack(around),
        "turn of the year": _interactions(turn_of_year, np.column_stack([work**0, work])),
        "feast days": np.hstack(
            [year_end == [6, 7, 8, 13, 14, 15], _interactions(christmas_week, work)]
        ),
        "easter": days_from_easter(days.dates)[:, None] == np.array(EASTER_DAYS),
        "season": harmonics(days.dates, 1, 3, decay=1),
        "weeks of the year": harmonics(days.dates, 4, 26, decay=1),
        "vacations": _interactions(harmonics(days.dates, 1, 16, decay=0.7), work - WORKDAY_SHARE),
        "weekday by season": _interactions(harmonics(days.dates, 1, 1), weekday),
    }


def _temperature(layout: Layout, days: Signals) -> Blocks:
    values, effective = days.values, days.values[EFFECTIVE]
    distances = ("today", "yesterday", "two days ago", "3 days", "10 days", "30 days")

    def from_effective(name: str) -> np.ndarray:
        (mean, sd, *_), (centre, scale, *_) = layout.statistics[name], layout.statistics[EFFECTIVE]
        return (mean + sd * values[name] - centre) / scale - effective

    curve = np.column_stack([effective, _spline_basis(layout, days, EFFECTIVE, 5)])
    kinds = np.column_stack([days.is_workday() - WORKDAY_SHARE, (days.weekday == 6) - 1 / 7])
    knot_counts = {"today": 7, "1 days": 7, "3 days": 7, "10 days": 7, EFFECTIVE: 12}
    return {
        "temperature": np.column_stack([values[name] for name in (*distances, "1 days")]),
        **{
            f"bends, {name}": _spline_basis(layout, days, name, count)
            for name, count in knot_counts.items()
        },
        # The past counts differently when heating than when cooling.
        "memory": _interactions(
            _regimes(layout, days), np.column_stack([*map(from_effective, distances)])
        ),
        "temperature by kind of day": _interactions(curve, kinds),
        "temperature by season": _interactions(curve, harmonics(days.dates, 1, 2, decay=1)),
        "temperature by weekday": _interactions(_weekdays(days), effective),
        "temperature by holiday": _interactions(
            np.column_stack([days.is_lost_workday(), days.is_bridge]), effective
        ),
    }


def _other_drivers(layout: Layout, days: Signals) -> Blocks:
    when = np.column_stack([harmonics(days.dates, 1, 1), days.is_workday() - WORKDAY_SHARE])
    blocks = {}
    for name in layout.others:
        spans = np.column_stack([days.values[f"{name}: {s}"] for s in ("today", "days", "weeks")])
        blocks[f"{name}: straight"] = spans
        blocks[f"{name}: bends"] = _spline_basis(layout, days, f"{name}: today", 5)
        blocks[f"{name}: by calendar"] = _interactions(when, spans[:, :2])
        if layout.main:
            blocks[f"{name}: by temperature"] = _interactions(_regimes(layout, days), spans[:, :2])
    return blocks


def _level(layout: Layout, days: Signals, hold: bool) -> Blocks:
    """Return the terms in time. Each is zero, or fades to zero, from the last fitted day on."""
    since = (day_numbers(days.dates) - layout.last_day) * (not hold)
    span = layout.last_day - layout.first_day
    within = since.clip(-span, 0)
    outside = since - within
    trend = within - np.sign(outside) * TREND_DAYS * np.expm1(-np.abs(outside) / TREND_DAYS)

    def knots(step: int) -> tuple[np.ndarray, float]:
        spacing = max(step, span / MOST_KNOTS)
        return -np.arange(0, span + 1, spacing), spacing

    def random_walk(step: int) -> np.ndarray:
        ends, spacing = knots(step)
        return ((within[:, None] - ends) / spacing).clip(-1, 0) * np.sqrt(spacing / YEAR_DAYS)

    def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(np.abs(first[:, None] - second) / SPELL_DAYS, 60))

    # In this basis, independent coefficients give spells that fade over `SPELL_DAYS`.
    at = knots(SPELL_STEP)[0]
    spells = solve_triangular(
        np.linalg.cholesky(correlation(at, at)), correlation(at, since), lower=True
    ).T
    return {
        "trend": trend[:, None] / YEAR_DAYS,
        "level": random_walk(LEVEL_STEP),
        "spells": spells * (not hold),
        "habits": _interactions(random_walk(DRIFT_STEP), _drifting_effects(layout, days)),
    }


def _drifting_effects(layout: Layout, days: Signals) -> np.ndarray:
    """Return the effects that may drift over the years: of work, and of heat and cold."""
    effective = days.values.get(EFFECTIVE)
    thermal = [] if effective is None else [effective, 2 * np.abs(effective) - 1.6]
    return np.column_stack([days.is_workday() - WORKDAY_SHARE, *thermal])


def _spline_basis(layout: Layout, days: Signals, name: str, count: int) -> np.ndarray:
    """Return smoothed hinges at the knots, so that shrinking their weights straightens a curve."""
    knots = layout.knots(name, count)
    rounding = 0.6 * (knots[1] - knots[0])
    corners = np.hypot(days.values[name][:, None] - knots, rounding) - np.hypot(knots, 1)
    return corners / np.sqrt(count)


def _regimes(layout: Layout, days: Signals, count: int = 5) -> np.ndarray:
    """Return soft steps from cold days to warm ones."""
    knots = 0.85 * layout.knots(EFFECTIVE, count)
    return np.tanh((days.values[EFFECTIVE][:, None] - knots) / (knots[1] - knots[0])) / np.sqrt(
        count
    )


def _weekdays(days: Signals) -> np.ndarray:
    return np.eye(7)[days.weekday]


def _year_end(days: Signals) -> np.ndarray:
    """Count the days from 18 December to 7 January, and give all others a distant number."""
    month, day = days.dates.month.to_numpy(), days.dates.day.to_numpy()
    count = np.select([month == 12, month == 1], [day - 18, day + 13], -1)
    return np.where((count >= 0) & (count < YEAR_END_DAYS), count, -40)


def _interactions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the product of every column of one with every column of the other."""
    first, second = (np.column_stack([each]).astype(float) for each in (first, second))
    width = first.shape[1] * second.shape[1]
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), width)
