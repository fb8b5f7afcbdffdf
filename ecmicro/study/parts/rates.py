"""The table that describes the rate design."""

from ecmicro.study.parts.base import Keyword, Names, Part, Text


class Rates(Part):
    tariff: str | None = None
    baseline_share: float | dict[str, float] = 0.55
    bills: Names = []
    columns: dict[str, str] = {}
    first_month: Text = None
    last_month: Text = None
    schedule: Names = []
    rule: Keyword | None = None
    allowed: tuple[float, float] | None = None
    target_revenue: float | None = None
    adjust: Keyword | None = None
    cap: float | None = None
    present_zones: str | None = None
    normalise: bool = False
    spread: float | None = None
