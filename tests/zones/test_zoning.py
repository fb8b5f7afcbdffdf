"""The forms that zones come in, what a zoning writes, and which of its findings are major."""

import pickle
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import ecmicro as ec
from ecmicro.zones.territory import severity_by_households
from ecmicro.zones.zoning import zones_by_area

FORMS = {
    "zoning": lambda zoning: zoning,
    "column": lambda _: "official_zone",
    "dict": lambda zoning: zoning.zones.to_dict(),
    "table": lambda zoning: zoning.to_frame(),
    "areas": lambda zoning: zoning.areas,
    "ids as numbers, shuffled": lambda zoning: zoning.zones.rename(int).sample(
        frac=1, random_state=0
    ),
    "repeated rows": lambda zoning: pd.concat([zoning.zones] * 2),
}


def severities(result):
    return {finding.code: finding.severity for finding in result.findings}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_zones_gives_the_same_result(form, tiny_inputs, tiny_zoning):
    zones = FORMS[form](tiny_zoning)
    assert ec.assign_zones(*tiny_inputs, zones).zones.equals(tiny_zoning.zones)
    assert ec.compare_zones(tiny_zoning, zones).agreement == 1
    surface = ec.krige_surface(*tiny_inputs, zones, cell_km=5)
    assert list(surface.summary.index) == list(tiny_zoning.labels)
    assert "surface_without_zone" not in severities(surface)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (pd.Series([1, 2, 3], ["a", "b", "b"], name="zone"), "'b' has more than one zone"),
        ([1, 2], "not a list"),
        ("zones.csv", "read_zone_table"),
    ],
)
def test_zones_that_cannot_be_used_are_refused_with_the_cause(zones, message):
    with pytest.raises(ec.InputError, match=message):
        zones_by_area(zones)


@pytest.mark.parametrize("name", ["regress", "fit_curves", "assess_fields", "compare_zone_models"])
def test_plain_labels_in_place_of_a_zoning_get_the_way_out(name, tiny_zoning):
    with pytest.raises(ec.InputError, match="assign_zones"):
        getattr(ec, name)(tiny_zoning.zones)


def test_kriging_and_imputation_match_ids_that_lost_their_leading_zero(tiny_inputs, tiny_zoning):
    panel, areas = tiny_inputs
    mixed = areas.rename(index={name: name.lstrip("0") for name in areas.index[::2]})
    surfaces = [ec.krige_surface(panel, each, tiny_zoning, cell_km=5) for each in (areas, mixed)]
    np.testing.assert_array_equal(*(surface.bands["mean"] for surface in surfaces))
    pd.testing.assert_frame_equal(ec.fill_panel(panel, mixed).hec, ec.fill_panel(panel, areas).hec)


def test_one_variable_needs_no_list(tiny_inputs):
    zoning = ec.find_zones(*tiny_inputs, 2, method="ward", variables="income")
    assert zoning.settings.variables == ("income",)


def test_numbered_labels_are_in_numerical_order_even_as_text(tiny_inputs, tiny_zoning):
    labels = tiny_zoning.zones.map(dict(zip(tiny_zoning.labels, ["10", "9"], strict=True)))
    assert list(ec.assign_zones(*tiny_inputs, labels).labels) == ["9", "10"]


def test_a_pickled_zoning_can_still_be_validated(tiny_inputs):
    snapped = ec.snap_zones(ec.find_zones(*tiny_inputs, 3, method="ward"), "district")
    copy = pickle.loads(pickle.dumps(snapped))
    assert copy.fits == snapped.fits
    earlier = pd.Series(copy.holdout.earlier_zones, copy.zones.index)
    assert earlier.groupby(copy.areas.district).nunique().max() == 1


def test_folds_are_snapped_as_the_zoning_was_even_if_that_loses_a_zone(tiny_inputs):
    snapped = ec.snap_zones(ec.find_zones(*tiny_inputs, 4, method="ward"), "official_zone")
    assert severities(snapped)["zone_lost_in_snapping"] == "major"
    predictions = ec.compare_zone_models(snapped, [], folds=2).predictions
    assert predictions.groupby(["validation", "fold"]).zone.nunique().max() <= 2


def test_what_holds_energy_names_its_unit(tmp_path):
    city = ec.simulate_city(60, months=24)
    panel = ec.read_usage(city.usage.rename(columns={"kwh": "therms"}))
    zoning = ec.assign_zones(panel, city.areas.assign(unit="B"), "official_zone")
    for result in (
        zoning,
        ec.regress(zoning),
        ec.fit_curves(zoning),
        ec.fill_panel(panel, city.areas),
    ):
        result.write(tmp_path)
    for name in ("zone_summary", "regression", "gp_regression", "estimated_cells"):
        assert set(pd.read_csv(tmp_path / f"{name}.csv").unit) == {"therms"}
    areas = gpd.read_file(tmp_path / "zones.gpkg")
    assert set(areas.unit) == {"therms"} and set(areas.unit_given) == {"B"}


def test_results_in_one_folder_write_all_of_their_files(tiny_inputs, tmp_path):
    zoning, imputation = (
        ec.find_zones(*tiny_inputs, "auto", method="ward"),
        ec.fill_panel(*tiny_inputs),
    )
    surface = ec.krige_surface(*tiny_inputs, zoning, cell_km=5)
    for result in (
        zoning,
        ec.regress(zoning),
        ec.regress(zoning, weighted=True),
        surface,
        imputation,
    ):
        result.write(tmp_path)
    assert {path.name.removesuffix(".csv") for path in tmp_path.glob("[!.]*")} == {
        "zones", "zones.gpkg", "zone_summary", "annual_cycles", "zone_counts", "regression",
        "regression_weighted", "surface.tif", "kriging_models", "estimated_cells",
    }  # fmt: skip
    assert (
        len(pd.read_csv(tmp_path / "estimated_cells.csv")) == (~imputation.panel.usable).sum().sum()
    )
    with rasterio.open(tmp_path / "surface.tif") as file:
        np.testing.assert_array_equal(file.read(1), surface.bands["mean"])
        assert file.units[0] == "kWh per household a month"


def test_folds_cope_with_a_covariate_that_is_constant_in_a_zone(tiny_inputs, monkeypatch):
    monkeypatch.setattr("ecmicro.zonal.model_comparison.find_spec", lambda _: None)
    panel, areas = tiny_inputs
    areas = areas.assign(height=areas.elevation_m.where(areas.official_zone == "East", 0))
    zoning = ec.assign_zones(panel, areas, "official_zone")
    predictions = ec.compare_zone_models(zoning, "height", folds=2).predictions
    assert np.isfinite(predictions[["mean", "sd"]]).all(axis=None)


@pytest.mark.parametrize(
    ("first", "others", "share", "usable", "expected"),
    [
        (1, 100, 1, True, "minor"),
        (100, 100, 1, True, "major"),
        (100, 100, 1 / 12, True, "minor"),
        (np.nan, np.nan, 1, True, "major"),
        (100, 100, 1, False, "major"),
        (np.nan, 100, 1, False, "minor"),
    ],
)
def test_severity_goes_by_households(tiny_inputs, first, others, share, usable, expected):
    panel = tiny_inputs[0]
    is_first = np.arange(60) == 0
    counts = np.where(is_first, first, others)[:, None] * np.ones(24)
    panel = replace(panel, households=pd.DataFrame(counts, panel.area_ids, panel.months))
    panel = panel.hiding(is_first[:, None] & (not usable))
    assert severity_by_households(panel, share * is_first) == expected


def test_gaps_are_major_only_where_they_are_many(tiny_inputs):
    panel, areas = tiny_inputs
    panel = panel.select(panel.area_ids[panel.usable.all(axis=1)])
    few, many = np.zeros((2, *panel.hec.shape), bool)
    few[:3, 0], many[:5], many[5:, :2] = True, True, True
    assert severities(ec.fill_panel(panel.hiding(few), areas)) == {
        "estimated_from_history": "minor"
    }
    found = severities(ec.fill_panel(panel.hiding(many), areas.drop(panel.area_ids[:2])))
    assert list(found.values()) == ["major"] * 3
    zoning = ec.assign_zones(panel.hiding(many), areas, "official_zone")
    assert severities(zoning)["no_usable_month"] == "major"


@pytest.mark.parametrize(("count", "expected"), [(1, "minor"), (12, "major")])
def test_findings_are_major_where_they_touch_many_households(small_zoning, count, expected):
    panel, areas = small_zoning.panel, small_zoning.territory.areas
    areas = areas.assign(income=areas.income.fillna(50_000))
    some = panel.mean_households.nsmallest(count).index
    zones = small_zoning.zones.drop(some)
    poorer = areas.assign(income=areas.income.drop(some))
    zoning = ec.assign_zones(panel, poorer, zones)
    found = (
        severities(zoning)
        | severities(ec.regress(zoning))
        | severities(ec.compare_zones(zoning, zones))
        | severities(ec.assign_zones(panel, areas.drop(some), zones))
        | severities(ec.krige_surface(panel, poorer, zones, cell_km=5))
    )
    codes = "newly_assigned no_covariate not_compared no_geometry surface_without_zone"
    assert {found[code] for code in [*codes.split(), "surface_without_income"]} == {expected}


def test_a_zone_without_a_model_of_its_own_is_major(tiny_inputs, tiny_zoning):
    labels = tiny_zoning.zones.astype(str)
    labels[tiny_zoning.territory.households.nlargest(3).index] = "small"
    zoning = ec.assign_zones(*tiny_inputs, labels)
    assert severities(ec.regress(zoning))["zone_not_regressed"] == "major"
    assert severities(ec.fit_curves(zoning))["too_few_for_a_curve"] == "major"
    assert zoning.severity([]) == "minor"


def test_part_of_a_year_and_a_city_without_zones_are_major():
    city = ec.simulate_city(100, months=24, contrast=0, defects=False)
    panel = ec.read_usage(city.usage)
    panel = panel.between(last=str(panel.months[7]))
    found = severities(ec.find_zones(panel, city.areas, 2, method="ward"))
    assert found["part_of_a_year"] == found["no_zones"] == "major"


def test_curves_predict_a_geodataframe_for_one(tiny_inputs, tiny_zoning):
    areas, curves = tiny_inputs[1][::-1], ec.fit_curves(tiny_zoning)
    predicted = curves.predict(areas)
    assert predicted.geometry.geom_equals(areas.geometry).all() and predicted.crs == areas.crs
    plain = curves.predict(pd.DataFrame(areas.drop(columns="geometry")))
    pd.testing.assert_frame_equal(pd.DataFrame(predicted.drop(columns="geometry")), plain)
