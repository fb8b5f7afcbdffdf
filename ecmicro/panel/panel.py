"""The panel: use per household, areas by months."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding
from ecmicro.core.result import Result, Summary
from ecmicro.core.stage import Skipped
from ecmicro.core.statistics import nanmedian
from ecmicro.io.dates import to_months

# A cell's code in `Panel.flag_codes` is its position here.
FLAGS = (
    "", "missing", "suppressed", "no_households", "not_positive", "gross_error", "masked",
    "incomplete", "spike",
)  # fmt: skip
# A month with under this share of the usual customers holds only some of them.
FULL_COVERAGE = 0.7
# Net of rooftop solar, use falls to zero and below, where its logarithm says nothing. As shares of
# an area's median: the least use that `log_hec` takes, and where `log_daily` turns linear.
LOG_FLOOR = {"kWh": 0.25, "therms": 1e-3}
LOG_KNEE = 0.75


@dataclass(frozen=True, repr=False, eq=False)
class Panel(Result):
    """Monthly use by area. Every frame is areas by months, with no month left out.

    Attributes
    ----------
    usage, households, published_hec
        As published, flagged cells included. ``households`` is NaN where the files have only
        averages or only totals. Bills of two or three months are calendarised.
    unit
        ``kWh`` or ``therms``.
    ledger
        For a panel made from bills: all that was read, and the lines that add up to it.
    read_cycles
        Where some areas' totals are not billed monthly: ``area_id, months_per_bill, billed_in``,
        and ``monthly_until`` or ``monthly_from`` if that changed.
    """

    usage: pd.DataFrame
    households: pd.DataFrame
    published_hec: pd.DataFrame
    flag_codes: pd.DataFrame
    unit: str = "kWh"
    findings: tuple[Finding, ...] = ()
    ledger: pd.DataFrame | None = None
    read_cycles: pd.DataFrame | None = None

    @property
    def area_ids(self) -> pd.Index:
        return self.usage.index

    @property
    def months(self) -> pd.PeriodIndex:
        return self.usage.columns

    @cached_property
    def usable(self) -> pd.DataFrame:
        """True where the cell has no flag."""
        return self.flag_codes == 0

    @cached_property
    def hec(self) -> pd.DataFrame:
        """Use per household; NaN where the cell is flagged."""
        return self.published_hec.where(self.usable)

    @cached_property
    def has_hec(self) -> bool:
        """Whether use per household is known. Totals without counts give only the shape of use."""
        return bool(self.published_hec.notna().any(axis=None) or self.usage.isna().all(axis=None))

    def require_hec(self, purpose: str) -> None:
        """Refuse, or in a study skip, an analysis of use per household where that is unknown."""
        if not self.has_hec:
            raise Skipped(
                f"{purpose} needs use per household, and the usage has totals without counts. "
                "Give the usage or the areas a column called households."
            )

    @cached_property
    def use(self) -> pd.DataFrame:
        """Use per household or, without counts, the area's total; NaN where the cell is flagged."""
        return self.hec if self.has_hec else self.usage.where(self.usable)

    @property
    def measure(self) -> str:
        """What `use` is counted in, for an axis or a sentence."""
        return f"{self.unit} per {'household' if self.has_hec else 'area'}"

    @cached_property
    def log_hec(self) -> pd.DataFrame:
        """Log10 of use per household, floored for net metering; NaN where the cell is flagged."""
        return np.log10(np.maximum(self.hec, LOG_FLOOR[self.unit] * usual_size(self.hec)))

    @cached_property
    def log_daily(self) -> np.ndarray:
        """Log10 of daily `use`, continued along its tangent where use is low.

        Daily, so that February is not a dip; and linear, so that low net use is not exaggerated.
        """
        daily = self.use / self.months.days_in_month.to_numpy()
        return softened_log(daily.to_numpy(), LOG_KNEE * usual_size(daily))

    @cached_property
    def level(self) -> pd.Series:
        """Each area's mean log10 use per household.

        Where months are missing, the area's offset from the other areas in the months that it has
        stands for the rest, so that lacking a summer does not lower its level.
        """
        log_hec = self.log_hec
        level = log_hec.mean(axis=1)
        # Alternating means converge on the two-way least-squares fit.
        for _ in range(1 if self.usable.all(axis=None) else 5):
            month_effect = log_hec.sub(level, axis=0).mean()
            level = (log_hec - (month_effect - month_effect.mean())).mean(axis=1)
        return level.rename("level")

    @cached_property
    def coverage(self) -> pd.Series:
        """Each month's customers, or without counts its areas, as a share of a full month's."""
        counted = self.households.notna().any(axis=None)
        totals = (
            self.households if counted else self.usage.fillna(self.published_hec).notna()
        ).sum()
        # High enough to be a full month where most are not, and still no outlier.
        full = totals[totals > 0].quantile(0.9, interpolation="lower")
        return (totals / full).rename("coverage")

    @cached_property
    def mean_households(self) -> pd.Series:
        """Each area's mean count over its usable months of full coverage; NaN without counts."""
        counts = self.households.where(self.usable)
        in_full = counts.loc[:, self.coverage >= FULL_COVERAGE].mean(axis=1)
        return in_full.fillna(counts.mean(axis=1)).rename("households")

    def between(self, first: str | None = None, last: str | None = None) -> Panel:
        """Return the months from ``first`` to ``last``. A bare year stands for all its months."""
        wanted = self.months.isin(months_between(self.months, first, last))
        return self.with_frames([frame.loc[:, wanted] for frame in self.frames])

    def over(self, months: pd.PeriodIndex) -> Panel:
        """Return these months. Any that the panel lacks is missing in every area."""
        return self._reindexed(columns=months)

    def select(self, area_ids: pd.Index) -> Panel:
        """Return these areas, in this order. Any that the panel lacks has only missing months."""
        return self._reindexed(index=pd.Index(area_ids, name="area_id"))

    def flagging(self, cells: np.ndarray, flag: str) -> Panel:
        """Return the panel with a flag on the marked cells, which broadcast to areas by months."""
        marked = np.broadcast_to(cells, self.usage.shape)
        return replace(self, flag_codes=self.flag_codes.mask(marked, FLAGS.index(flag)))

    def hiding(self, cells: np.ndarray) -> Panel:
        """Return the panel with the marked cells flagged as missing, to hold them out of a fit."""
        return self.flagging(cells, "missing")

    def renamed(self, area_ids: pd.Index) -> Panel:
        """Return the same areas under other ids."""
        return self.with_frames([f.set_axis(area_ids.rename("area_id")) for f in self.frames])

    def to_frame(self) -> pd.DataFrame:
        """Return one row per cell: ``area_id, month, usage, households, hec, flag, unit``."""
        rows, columns = self.usage.shape
        from_codes = pd.Categorical.from_codes
        return pd.DataFrame({
            "area_id": from_codes(np.arange(rows).repeat(columns), self.area_ids),
            "month": from_codes(np.tile(np.arange(columns), rows), self.months.astype(str)),
            "usage": self.usage.to_numpy().ravel(),
            "households": self.households.to_numpy().ravel(),
            "hec": self.published_hec.to_numpy().ravel(),
            "flag": from_codes(self.flag_codes.to_numpy().ravel() - 1, FLAGS[1:]),
            "unit": from_codes(np.zeros(rows * columns, np.int8), [self.unit]),
        })  # fmt: skip

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return ``panel.csv`` and any ``ledger.csv`` and ``read_cycles.csv``."""
        ledger = {} if self.ledger is None else {"ledger.csv": self.ledger.assign(unit=self.unit)}
        cycles = {} if self.read_cycles is None else {"read_cycles.csv": self.read_cycles}
        return {"panel.csv": self.to_frame(), **ledger, **cycles}

    def _summary(self) -> Summary:
        return [
            f"Panel of {count_of(len(self.area_ids), 'area')} from {self.months[0]} to "
            f"{self.months[-1]}, in {self.unit}: {self.usable.to_numpy().mean():.1%} of cells "
            f"usable, {count_of(len(self.findings), 'finding')}"
        ]

    @property
    def frames(self) -> list[pd.DataFrame]:
        """``usage``, ``households``, ``published_hec`` and ``flag_codes``."""
        return [self.usage, self.households, self.published_hec, self.flag_codes]

    def with_frames(self, frames: list[pd.DataFrame]) -> Panel:
        """Return the panel with other `frames`."""
        usage, households, hec, flags = frames
        return replace(
            self, usage=usage, households=households, published_hec=hec, flag_codes=flags
        )

    def _reindexed(self, **axis: pd.Index) -> Panel:
        flags = self.flag_codes.reindex(**axis, fill_value=FLAGS.index("missing"))
        return self.with_frames([*(frame.reindex(**axis) for frame in self.frames[:-1]), flags])


def softened_log(use: np.ndarray, knee: np.ndarray | float) -> np.ndarray:
    """Return log10 of use, continued along its tangent below a knee."""
    return np.log10(np.maximum(use, knee)) + np.minimum(use / knee - 1, 0) / np.log(10)


def usual_size(use: pd.DataFrame) -> np.ndarray:
    """Return a column with the median size of each area's use, whichever its sign."""
    return nanmedian(np.abs(use.to_numpy()), axis=1)[:, None]


def months_between(months: pd.PeriodIndex, first: str | None, last: str | None) -> pd.PeriodIndex:
    """Return those of the months from ``first`` to ``last``, or refuse if there are none."""
    ordinals = months.asi8
    low = ordinals[0] if first is None else _month_bound(first, "01")
    high = ordinals[-1] if last is None else _month_bound(last, "12")
    if not (wanted := (ordinals >= low) & (ordinals <= high)).any():
        raise InputError(
            f"No month lies between {first or 'the start'} and {last or 'the end'}: the data "
            f"runs from {months[0]} to {months[-1]}."
        )
    return months[wanted]


def _month_bound(text: str, month_if_year: str) -> int:
    text = str(text).strip()
    spelled = f"{text}-{month_if_year}" if len(text) == 4 and text.isdigit() else text
    month = to_months([spelled], "The period")[0]
    if month is None:
        raise InputError(f"{text!r} is not a month. Write it as YYYY-MM.")
    return month
