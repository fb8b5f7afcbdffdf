import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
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
        with pytest.raises(SystemExit) as stop:
            main(
                [
                    "krige",
                    "points.csv",
                    "--value",
                    "use",
                    "--at",
                    "targets.csv",
                    "--out",
                    "out.csv",
                    *options,
                ]
            )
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
        (["--drift", "steep"], "not a drift"),
        (["--blocks"], "needs polygons"),
        (["--plot", "a.doc"], ".png"),
        (["--at", "none.csv"], "none.csv"),
    ],
)
def test_bad_input_exits_with_one_message_and_writes_nothing(
    krige, tmp_path, capsys, options, message
):
    assert krige(*options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["points.csv", "targets.csv"]
