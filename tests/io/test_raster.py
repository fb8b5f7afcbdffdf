import numpy as np
import pytest
import rasterio
from pyproj import CRS, Transformer

from ecmicro.io.raster import Grid, to_web_map, write_geotiff


def marked(epsg, west):
    grid = Grid(CRS(epsg), west, north=4_300_000, cell=5000, shape=(80, 60))
    band = np.zeros(grid.shape)
    band[30, 50], band[0, 0] = 1, np.nan
    return grid, band


def test_geotiff_holds_each_value_at_its_place(tmp_path):
    grid, band = marked(32611, 300_000)
    write_geotiff(tmp_path / "a.tif", grid, {"mean": band, "sd": 2 * band}, "kWh")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.crs.to_epsg(), file.descriptions, file.units[0]) == (
            32611,
            ("mean", "sd"),
            "kWh",
        )
        assert next(file.sample([(552_500, 4_147_500)])).tolist() == [1, 2]
        assert file.read(1, masked=True).mask.sum() == 1
    assert grid.centres(band == 1).tolist() == [[552_500, 4_147_500]]


@pytest.mark.parametrize(("epsg", "west"), [(32611, 300_000), (32660, 600_000)])
def test_web_image_shows_a_cell_where_it_lies_also_across_the_date_line(epsg, west):
    grid, band = marked(epsg, west)
    (image,), ((south, left), (north, right)) = to_web_map(grid, band[None])
    lon, lat = Transformer.from_crs(epsg, 4326, always_xy=True).transform(
        *grid.centres(band == 1)[0]
    )
    top, here, bottom = np.arcsinh(np.tan(np.radians([north, lat, south])))
    expected = (
        np.array([(top - here) / (top - bottom), (lon - left) % 360 / (right - left)]) * image.shape
    )
    np.testing.assert_allclose(np.argwhere(image == 1).mean(axis=0) + 0.5, expected, atol=1)
