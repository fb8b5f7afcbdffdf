"""The tables that name the inputs and describe the zones."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ecmicro.study.parts.base import Keyword, Names, Part, Text, lowered


class Usage(Part):
    files: Names
    columns: dict[str, str] = {}
    customer_class: Names = []
    id_pattern: str | None = None
    fuel: str | None = None
    unit: str | None = None
    heat_content: float | None = None
    sheet: Names = []
    decimal: str | None = None
    first_month: Text = None
    last_month: Text = None
    table: str | None = None
    end_inclusive: bool | None = None
    degree_days: str | None = None
    memory_gb: float | None = None


class Privacy(Part):
    min_accounts: int | None = None
    max_share: float | None = None


class Areas(Part):
    file: str
    columns: dict[str, str] = {}
    id_pattern: str | None = None
    crs: Text = None
    layer: str | None = None


class Attributes(Part):
    file: str
    columns: dict[str, str] = {}
    id_pattern: str | None = None
    sheet: str | None = None
    decimal: str | None = None


class Zones(Part):
    count: Annotated[int | Literal["auto"] | None, BeforeValidator(lowered)] = None
    method: Keyword | None = None
    max_pieces: int | None = None
    min_areas: int | None = Field(default=None, ge=1)
    min_households: float | None = Field(default=None, ge=0)
    compactness: float | None = None
    weighted: bool | None = None
    normalise: Keyword | None = None
    variables: Names | None = None
    variable_share: float | None = None
    neighbours: str | None = None
    existing: str | None = None
    snap_to: str | None = None
    compare: str | None = None


class Climate(Part):
    stations: str | None = None
    columns: Names = []


class Models(Part):
    covariates: Names | None = None
