"""The table that describes daily demand."""

from pydantic import Field

from ecmicro.study.parts.base import Names, Part, Text


class Daily(Part):
    files: Names = []
    target: str = "demand"
    by: str | None = None
    zones: Names = []
    weather: Names = []
    population: str | None = None
    country: str | None = None
    stringency: str | None = None
    mobility: str | None = None
    gdp: str | None = None
    carbon_intensity: str | None = None
    features: Names = []
    ignore: Names = []
    columns: dict[str, str] = {}
    unit: str | None = None
    temperature_unit: str | None = None
    timezone: str | None = None
    hour_ending: bool = False
    first_day: Text = None
    last_day: Text = None
    sheet: str | None = None
    decimal: str | None = None
    quantiles: list[float] | None = None
    draws: int | None = Field(default=None, ge=0)
    test: bool | None = None
