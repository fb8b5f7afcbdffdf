"""Intel Macs get neither PyTorch nor GPyTorch."""

import json
import sys

import pytest

import ecmicro as ec
from ecmicro.io import output


def test_a_study_without_pytorch_leaves_out_gp_regression_and_says_why(tmp_path, monkeypatch):
    for name in ("gpytorch", "gpytorch.constraints"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in [
        n for n in sys.modules if n.startswith(("ecmicro.geostat.gp", "ecmicro.zonal.gp"))
    ]:
        monkeypatch.delitem(sys.modules, name)
        monkeypatch.delattr(name, raising=False)
    monkeypatch.setattr(output, "RECORDED_PACKAGES", ("not-installed", "numpy"))
    city = ec.simulate_city(80, months=24, seed=1)
    city.usage.to_csv(tmp_path / "usage.csv", index=False)
    city.areas.to_file(tmp_path / "areas.gpkg")
    (tmp_path / "study.toml").write_text(
        'format = 1\nskip = ["reliability", "fields", "kriging"]\n[usage]\nfiles = ["usage.csv"]\n'
        '[areas]\nfile = "areas.gpkg"\n[zones]\ncount = 2\nmethod = "ward"\n'
    )

    results = ec.run_study(tmp_path / "study.toml", tmp_path / "results")

    assert any("needs PyTorch" in reason for reason in results.skipped.values())
    assert set(results["models"].table.model) == {"linear", "kriging"}
    manifest = json.loads((tmp_path / "results/manifest.json").read_text())
    assert list(manifest["versions"]) == ["ecmicro", "numpy"]
    with pytest.raises(ec.InputError, match="Intel Macs"):
        ec.fit_curves(results["zoning"])
