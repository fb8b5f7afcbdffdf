import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from ecmicro.core.errors import InputError
from ecmicro.panel.reading import read_usage
from ecmicro.plots.surface import map_layers
from ecmicro.zonal.imputation import fill_panel
from ecmicro.zonal.surface import krige_surface, log_average_use

MONTHS = pd.period_range("2020-01", periods=24, freq="M")
SEASON = 1 + 0.3 * np.sin(np.arange(24) * np.pi / 6)


@pytest.fixture(scope="module")
def town():
    """Square kilometres with lanes between them and a lake; the east uses twice as much."""
    random = np.random.default_rng(0)
    column, row = np.delete(np.mgrid[:14, :12].reshape(2, -1), [40, 41, 52, 53], axis=1)
    x, y = 400_000 + 1000 * column, 3_760_000 + 1000 * row
    ids = pd.Index([f"9{n:04}" for n in range(len(x))], name="area_id")
    areas = gpd.GeoDataFrame(
        {"income": 10 ** random.normal(4.8, 0.15, len(x)), "zone": np.where(column < 11, 1, 2)},
        ids,
        geometry=shapely.box(x, y, x + 900, y + 900),
        crs=32611,
    )
    areas["use"] = areas.zone * (2 + row / 20) * areas.income**0.5 * random.normal(1, 0.01, len(x))
    hec = pd.DataFrame(np.outer(areas.use, SEASON), ids, MONTHS.astype(str).rename("month"))
    rows = (100 * hec * random.normal(1, 0.005, hec.shape)).stack().rename("kwh").reset_index()
    return areas, read_usage(rows.assign(households=100))


def without(panel, positions):
    return panel.hiding(np.isin(np.arange(len(panel.area_ids)), positions)[:, None])


@pytest.fixture(scope="module")
def surface(town):
    areas, panel = town
    lacking = areas.assign(income=areas.income.mask(areas.index == "90020"))
    return krige_surface(
        without(panel, range(5, 164, 9)), lacking, areas.zone.drop("90001"), cell_km=0.1
    )


def test_geotiff_holds_kwh_at_areas_that_the_fit_did_not_see(town, surface, tmp_path):
    hidden = town[0][5::9]
    surface.to_geotiff(tmp_path / "surface.tif")
    with rasterio.open(tmp_path / "surface.tif") as file:
        mean, sd, lower, upper = np.array(
            list(file.sample(shapely.get_coordinates(hidden.centroid)))
        ).T
        assert file.units[0] == "kWh per household a month"
    np.testing.assert_allclose(mean, hidden.use, rtol=0.04)
    assert np.mean((lower < hidden.use) & (hidden.use < upper)) > 0.8
    assert np.median(sd / mean) == pytest.approx(0.012, abs=0.005)


def test_lanes_and_the_lake_leave_no_gap(surface):
    assert np.isfinite(list(surface.bands.values()))[:, 5:-5, 5:-5].all()
    assert surface.summary["borrows"].to_dict() == {1: False, 2: True}
    assert {f.code: f.examples for f in surface.findings} == {
        "small_zone": ("2",),
        "surface_without_income": ("90020",),
        "surface_without_zone": ("90001",),
    }


def test_ground_beyond_the_territory_stays_empty_and_points_will_do(town):
    areas, panel = town
    corner = (areas.centroid.x > 406_000) & (areas.centroid.y > 3_766_000)
    points = areas.set_geometry(areas.centroid).to_crs(4326)
    mean = krige_surface(without(panel, np.flatnonzero(corner)), points, cell_km=0.25).bands["mean"]
    assert np.isnan(mean[:15, -15:]).all()
    assert np.isfinite(mean[-25:-8, 8:-8]).all()


def test_average_use_is_not_lowered_by_missing_summers(town):
    areas, panel = town
    summers = np.outer(np.arange(len(areas)) < 20, SEASON > 1)
    np.testing.assert_allclose(10 ** log_average_use(panel.hiding(summers)), areas.use, rtol=0.006)
    np.testing.assert_allclose(10 ** log_average_use(panel), panel.hec.mean(axis=1))


def test_impossible_surfaces_are_refused(town):
    areas, panel = town
    with pytest.raises(InputError, match="grid cells is over the limit"):
        krige_surface(panel, areas, cell_km=0.001)
    with pytest.raises(InputError, match="ids match"):
        krige_surface(panel, areas.rename(index=lambda name: "x" + name))


def test_figures_and_layers_show_the_surface(surface):
    mean_axes, sd_axes = surface.plot().axes[:2]
    np.testing.assert_array_equal(mean_axes.images[0].get_array(), surface.bands["mean"])
    np.testing.assert_array_equal(sd_axes.images[0].get_array(), surface.bands["sd"])
    titles = [axes.get_title("left").split("\n")[0] for axes in surface.plot_variograms().axes]
    assert titles == ["Zone 1", "Global, for 1 small zone"]
    mean, sd = map_layers(surface)
    low, high = (float(mean.names[end].replace(",", "")) for end in (0, -1))
    assert float(sd.names[-1]) < low < np.nanmedian(surface.bands["mean"]) < high
    np.testing.assert_allclose(np.mean(mean.bounds, axis=0), [34.03, -118.007], atol=0.01)


def test_filling_marks_its_estimates_and_keeps_what_was_published(town):
    areas, panel = town
    hidden = np.random.default_rng(1).random(panel.hec.shape) < 0.05
    hidden[[30, 31]] = True
    filling = fill_panel(panel.hiding(hidden), areas.drop(["90031", "90032"]))
    hidden[31] = False
    assert (filling.estimated == hidden).all(axis=None)
    assert filling.hec.loc["90031"].isna().all()
    assert filling.findings[-1].examples == ("90031",)
    rows = filling.to_frame().assign(truth=panel.hec.to_numpy().ravel())
    published, estimates = rows[rows.flag.isna()], rows[rows.estimated]
    assert (published.hec == published.truth).all()
    np.testing.assert_allclose(
        estimates.hec.drop(range(720, 744)), estimates.truth.drop(range(720, 744)), rtol=0.02
    )
    assert estimates.truth.between(estimates.lower, estimates.upper).mean() == pytest.approx(
        0.95, abs=0.04
    )
    assert filling.plot(area_ids="90030").axes[0].get_title("left") == "Area 90030"


def test_intervals_cover_for_areas_that_have_no_month_at_all(town):
    areas, panel = town
    # The west alone, since filling knows nothing of the step between the zones.
    hidden = without(panel, range(0, 128, 3))
    rows = fill_panel(hidden, areas[areas.zone == 1], use_income=False).to_frame()
    estimates = rows.assign(truth=panel.hec.to_numpy().ravel())[rows.estimated]
    # An area's months stand or fall together, so these are 43 trials.
    assert estimates.truth.between(estimates.lower, estimates.upper).mean() > 0.85
