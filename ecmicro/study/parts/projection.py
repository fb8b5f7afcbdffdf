"""The table that describes projections."""

from ecmicro.study.parts.base import Keyword, Names, Part


class Projection(Part):
    scenarios: Names = []
    periods: Names = ["2036-2045"]
    method: Keyword | None = None
    bias: Keyword | None = None
    adapt: dict[str, str | int] | Keyword | None = None
    paths: str | None = None
    income_elasticity: float | None = None
    columns: dict[str, str] = {}
    temperature_unit: str | None = None
    precipitation_unit: str | None = None
