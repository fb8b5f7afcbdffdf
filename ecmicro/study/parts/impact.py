"""The table that describes the monthly impact of climate."""

from typing import Annotated

from pydantic import Field

from ecmicro.study.parts.base import Keyword, Names, Part


class Impact(Part):
    protocol: Keyword | None = None
    models: Names | None = None
    repeats: int | None = Field(default=None, ge=1)
    draws: int | None = Field(default=None, ge=0)
    cold_months: list[Annotated[int, Field(ge=1, le=12)]] | None = None
