"""The tables that name the weather and describe the forecast."""

from pydantic import Field

from ecmicro.study.parts.base import Names, Part


class Weather(Part):
    files: Names = []
    columns: dict[str, str] = {}
    temperature_unit: str | None = None
    precipitation_unit: str | None = None
    sheet: str | None = None
    decimal: str | None = None


class Forecast(Part):
    months: int = Field(default=12, ge=1, le=120)
    normal_years: int = Field(default=20, ge=1)
    normal_weather: bool = False
    scenario: Names = []
