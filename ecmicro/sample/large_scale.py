"""An invented reanalysis and two invented climate models, on coarse grids around the city."""

from pathlib import Path

import numpy as np
import pandas as pd

from ecmicro.sample.city import CENTRE_LAT, CENTRE_LON
from ecmicro.sample.climate import Weather, draw_weather
from ecmicro.weather.netcdf import quiet_netcdf4

LAST_MONTH = "2060-12"
# Each model's bias in °C and its sensitivity; each scenario's warming in °C a decade.
MODELS = {"sim-a": (-1.5, 0.85), "sim-b": (2.0, 1.15)}
SCENARIOS = {"ssp245": 0.25, "ssp585": 0.5}
FILES: tuple[str, ...] = (
    "reanalysis.nc",
    *(f"{model}_{scenario}.nc" for model in MODELS for scenario in SCENARIOS),
)


def write_large_scale(folder: Path, observed: Weather, seed: int) -> None:
    """Write `FILES`. Each run starts with the observed years, in its own weather."""
    rng, names = np.random.default_rng(seed), iter(FILES)
    _write(folder / next(names), observed, 0.0, 1.0, {}, rng)
    months = pd.period_range(observed.months[0], LAST_MONTH, freq="M")
    decades = (np.arange(len(months)) - len(observed.months)).clip(0) / 120
    for model, (bias_c, sensitivity) in MODELS.items():
        weather = draw_weather(months, rng)
        for scenario, rate in SCENARIOS.items():
            about = {"source_id": model, "experiment_id": scenario}
            _write(
                folder / next(names),
                weather,
                bias_c + sensitivity * rate * decades,
                1.5,
                about,
                rng,
            )


def _write(
    path: Path,
    weather: Weather,
    added_c: np.ndarray | float,
    step: float,
    about: dict[str, str],
    rng: np.random.Generator,
) -> None:
    import xarray as xr

    offsets = step * np.array([-1.2, -0.2, 0.8])
    noise = rng.normal(size=(2, len(weather.months), 3, 3))
    tas = 290.2 + 4.5 * weather.season + weather.warm_anomaly_c + added_c
    fields = {
        "tas": (tas[:, None, None] - 0.6 * offsets[:, None] + 0.3 * noise[0], "K"),
        "psl": (101_700 - 250 * np.log(weather.wetness)[:, None, None] + 60 * noise[1], "Pa"),
    }
    variables = {
        n: (("time", "lat", "lon"), v.astype("f4"), {"units": u}) for n, (v, u) in fields.items()
    }
    axes = {
        "time": weather.months.to_timestamp(),
        "lat": CENTRE_LAT + offsets,
        "lon": CENTRE_LON + offsets,
    }
    with quiet_netcdf4():
        xr.Dataset(variables, axes, about | {"title": "Simulated data"}).to_netcdf(path)
