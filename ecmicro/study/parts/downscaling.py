"""The table that describes downscaling."""

from ecmicro.study.parts.base import Keyword, Names, Part


class Downscaling(Part):
    stations: str | None = None
    target: str = "tmean_c"
    unit: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    predictors: Names = []
    scenarios: Names = []
    period: str | None = None
    compare: bool = False
    regressor: str | None = None
    cells: int | None = None
    radius_km: float | None = None
    components: int | None = None
    indices: Names = []
    lags: int | None = None
    selection: str | None = None
    keep: int | None = None
    change: Keyword | None = None
    detrend: bool = False
    impute: bool = False
    bias: Keyword | None = None
