import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from ecmicro.cli import main


def truth(x, y, income):
    return 400 * 10 ** (0.2 * np.sin((x - 300_000) / 3000) + (y - 3_750_000) / 1e5 + income / 1e6)


@pytest.fixture
def krige(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(0, [1e4, 1e4, 2e5], (130, 3)), columns=["x", "y", "income"])
    table += [300_000, 3_750_000, 0]
    table[:100].assign(use=truth(*table[:100].T.to_numpy()) * random.normal(1, 0.005, 100)).to_csv(
        "points.csv", index=False
    )
    table[100:].assign(id=[f"00{n}" for n in range(30)], mean=1).to_csv("targets.csv", index=False)

    def krige(*options):
        usual = {"--value": "use", "--at": "targets.csv", "--out": "out.csv"}
        rest = [word for pair in usual.items() if pair[0] not in options for word in pair]
        with pytest.raises(SystemExit) as stop:
            main(["krige", "points.csv", *rest, *options])
        return stop.value.code

    return krige


@pytest.mark.parametrize(
    "options", [[], ["--crs", "EPSG:32611", "--drift", "linear"], ["--engine", "classical"]]
)
def test_targets_come_back_in_order_with_predictions(krige, options):
    assert krige("--log", "--covariate", "income", *options) == 0
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert out["id"].tolist() == [f"00{n}" for n in range(30)]
    assert list(out)[4:9] == ["input_mean", "mean", "sd", "lower", "upper"]
    assert np.abs(out["mean"] / truth(out.x, out.y, out.income) - 1).median() < 0.015


def test_blocks_and_plot(krige, tmp_path, capsys):
    square = shapely.box(302_000, 3_752_000, 308_000, 3_758_000)
    gpd.GeoDataFrame({"income": [1e5, None]}, geometry=[square] * 2, crs=32611).to_crs(
        4326
    ).to_file("b.gpkg")
    options = ["--at", "b.gpkg", "--blocks", "--log", "--covariate", "income", "--crs", "32611"]
    assert krige(*options, "--plot", "variogram.png") == 0
    x, y = np.mgrid[302_050:308_000:100, 3_752_050:3_758_000:100]
    np.testing.assert_allclose(
        pd.read_csv("out.csv")["mean"], [truth(x, y, 1e5).mean(), np.nan], rtol=0.005
    )
    assert (tmp_path / "variogram.png").read_bytes().startswith(b"\x89PNG")
    assert "Targets lack a coordinate or a covariate" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--value", "kwh"], "no column 'kwh'"),
        (["--out", "points.csv"], "is an input"),
        (["--drift", "steep"], "--drift must be one of constant, linear"),
        (["--blocks"], "needs polygons"),
        (["--plot", "a.doc"], ".png"),
        (["--at", "none.csv"], "none.csv"),
        (["--out", "a.shp"], "cannot be written as .shp"),
        (["--out", "a.tif"], "regular grid"),
        (["--out", "a.geojson"], "Give --crs"),
        (["--out", "a.png", "--plot", "a.png"], "cannot be written as .png"),
        (["--drift", "linear", "--drift", "constant"], "--drift is given 2 times"),
        (["--column", "x=x", "--column", "x =y"], "--column gives 'x' 2 times"),
    ],
)
def test_bad_input_exits_with_one_message_and_writes_nothing(
    krige, tmp_path, capsys, options, message
):
    assert krige(*options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["points.csv", "targets.csv"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.parquet", pd.read_parquet),
        ("a.xlsx", lambda name: pd.read_excel(name, engine="openpyxl", dtype={"id": object})),
        ("a.gpkg", gpd.read_file),
        ("a.geojson", gpd.read_file),
    ],
)
def test_the_format_follows_the_extension(krige, name, read):
    assert krige("--crs", "32611") == krige("--crs", "32611", "--out", name) == 0
    plain, out = pd.read_csv("out.csv", dtype={"id": str}), read(name)
    assert out.id.tolist() == plain.id.tolist()
    numbers = ["x", "y", "mean", "sd", "lower", "upper"]
    np.testing.assert_allclose(out[numbers].to_numpy(), plain[numbers])
    if "geometry" in out:
        assert out.crs == ("EPSG:32611" if name == "a.gpkg" else "EPSG:4326")
        np.testing.assert_allclose(out.to_crs(32611).get_coordinates(), plain[["x", "y"]])


@pytest.mark.parametrize("options", [[], ["--crs", "32611"]])
def test_a_grid_of_targets_becomes_a_raster_with_each_value_in_its_place(krige, options):
    x, y = np.meshgrid(np.linspace(301e3, 309e3, 7), np.linspace(3751e3, 3759e3, 4))
    grid = pd.DataFrame({"x": x.ravel(), "y": y.ravel()}).round(1).drop(8)
    grid.sample(frac=1, random_state=0).to_csv("targets.csv", index=False)
    assert krige(*options) == krige(*options, "--out", "a.tif") == 0
    plain = pd.read_csv("out.csv")
    with rasterio.open("a.tif") as raster:
        assert raster.shape == (4, 7) and raster.crs == ("EPSG:32611" if options else None)
        assert np.isnan(raster.read(1)).sum() == 1
        assert raster.bounds.left == pytest.approx(301e3 - 8e3 / 12)
        assert raster.bounds.top == pytest.approx(3759e3 + 8e3 / 6)
        sampled = list(raster.sample(plain[["x", "y"]].to_numpy()))
        np.testing.assert_allclose(sampled, plain[list(raster.descriptions)], rtol=1e-6)


@pytest.mark.parametrize("name", ["targets.csv", "targets.gpkg"])
def test_a_crs_that_neither_file_is_in_is_refused(krige, capsys, name):
    for file in ("points.csv", "targets.csv"):
        table = pd.read_csv(file)
        shapes = gpd.GeoSeries.from_xy(table.pop("x"), table.pop("y"), crs=32611).to_crs(4326)
        table.assign(lon=shapes.x, lat=shapes.y).to_csv(file, index=False)
    shapes.to_file("targets.gpkg")
    assert krige("--at", name, "--crs", "3310") == 2
    assert "--crs has no effect" in capsys.readouterr().err
    assert krige("--at", name, "--crs", "4326") == 0
