"""The table that describes the kriged surface."""

from pydantic import Field

from ecmicro.study.parts.base import Part


class Kriging(Part):
    cell_km: float | None = Field(default=None, gt=0)
    use_income: bool = True
