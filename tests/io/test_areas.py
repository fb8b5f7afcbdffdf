import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import ecmicro as ec
from ecmicro.io.areas import findings_of

IDS = ["06037101110", "06037101122", "06037101210"]


@pytest.fixture
def tracts():
    boxes = [shapely.box(-118.3 + i / 100, 34, -118.29 + i / 100, 34.01) for i in range(3)]
    return gpd.GeoDataFrame({"GEOID": IDS}, geometry=boxes, crs=4326)


def codes(areas):
    return {finding.code for finding in findings_of(areas)}


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.shp", "a.shp.zip", "a.parquet"])
def test_shapes_are_read_from_any_format_and_crs(tmp_path, tracts, name):
    projected = tracts.to_crs(3310)
    (projected.to_parquet if name.endswith("parquet") else projected.to_file)(tmp_path / name)
    areas = ec.read_areas(tmp_path / name)
    assert list(areas.index) == IDS
    np.testing.assert_allclose(areas.to_crs(4326).bounds, tracts.bounds, atol=1e-7)


def test_a_table_of_coordinates_gives_points(write):
    areas = ec.read_areas(write("a.csv", "ZIP;Latitude;Longitude\n01001;42,06;-72,62\n"))
    assert areas.geometry["01001"].coords[0] == (-72.62, 42.06)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("34.0,-118.2", "swapped"), ("40.7,-74.0", "swapped"), ("381000,3770000", "not degrees")],
)
def test_impossible_coordinates_are_refused(write, row, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.read_areas(write("a.csv", f"zip,lon,lat\n1,{row}\n"))


def test_a_truncated_map_file_is_refused(tmp_path, write, tracts):
    tracts.to_file(tmp_path / "whole.geojson")
    with pytest.raises(ec.InputError, match=r"a\.geojson.*truncated"):
        ec.read_areas(write("a.geojson", (tmp_path / "whole.geojson").read_bytes()[:300]))


def test_a_bow_tie_is_repaired_without_losing_a_half(tracts):
    tracts.loc[0, "geometry"] = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    areas = ec.read_areas(tracts)
    assert areas.is_valid.all()
    assert areas.geometry.iloc[0].area == pytest.approx(2)
    assert "invalid_polygon" in codes(areas)


def test_a_row_for_the_whole_city_is_left_out(tracts):
    city = tracts.dissolve().assign(GEOID="16000US0644000")
    areas = ec.read_areas(pd.concat([tracts, city], ignore_index=True))
    assert list(areas.index) == IDS
    assert "whole_region" in codes(areas)


def test_an_area_in_several_rows_is_joined(tracts):
    areas = ec.read_areas(tracts.assign(GEOID=[IDS[0], IDS[0], IDS[2]]))
    assert areas.geometry.iloc[0].area == pytest.approx(2e-4)


@pytest.mark.parametrize(
    "spell",
    [str, int, float, "14000US{}".format, "1400000US{}".format, lambda id_: f"{int(id_):,}"],
)
def test_ids_match_however_they_were_stored(tracts, spell):
    table = pd.DataFrame({"GEOID": [spell(i) for i in IDS[::-1]], "Median income": [3, 2, 1]})
    joined = ec.join_attributes(ec.read_areas(tracts), table)
    assert joined.income.to_dict() == dict(zip(IDS, [1, 2, 3], strict=True))


def test_a_census_table_is_read_with_its_label_row_and_codes(write, tracts):
    text = (
        "GEO.id,GEO.id2,HD01_VD01,HD02_VD01\n"
        "Id,Id2,Estimate; Median household income,Margin of Error; Median household income\n"
        f'1400000US{IDS[0]},{IDS[0]},"250,000+",***\n'
        f"1400000US{IDS[1]},{IDS[1]},-,**\n"
        f"1400000US{IDS[2]},{IDS[2]},51000,900\n"
    )
    joined = ec.join_attributes(ec.read_areas(tracts), write("acs.csv", text))
    np.testing.assert_array_equal(joined.income, [250_000, np.nan, 51_000])
    assert "top_coded" in codes(joined)


@pytest.mark.parametrize(("id_", "cause"), [("90001", "do not match"), ("6.0371E+10", "rounded")])
def test_ids_that_cannot_match_are_refused(write, tracts, id_, cause):
    with pytest.raises(ec.InputError, match=cause):
        ec.join_attributes(ec.read_areas(tracts), write("i.csv", f"geoid,income\n{id_},5\n"))


def test_published_area_files(real_data):
    folder = real_data / "areas"
    zcta = ec.read_areas(folder / "california_zcta.gpkg")
    joined = ec.join_attributes(zcta[["geometry"]], folder / "acs_2016_income.csv")
    known = zcta.income.notna()
    pd.testing.assert_series_equal(joined.income[known], zcta.income[known])
    official = ec.read_zone_table(folder / "cec_climate_zones.xlsx")
    assert (official.reindex(zcta.index) == zcta.cec_zone)[zcta.cec_zone.notna()].all()
    assert ec.read_areas(folder / "la_tracts.geojson").index.str.fullmatch(r"06037\d{6}").all()
    points = ec.read_areas(folder / "la_block_group_points.csv")
    assert len(points) == 6425
    assert points.index.str.startswith("06037").all()


CENSUS = [
    ["NAME", "B19013_001E", "state", "county", "tract"],
    ["Tract 1011.10", "68972", "06", "037", "101110"],
    ["Tract 1011.10, elsewhere", "-666666666", "06", "059", "101110"],
]


@pytest.mark.parametrize("name", ["api.json", "api.csv", "spreadsheet.csv"])
def test_a_census_api_table_joins_by_state_county_and_tract(write, name):
    areas = ec.read_areas(
        pd.DataFrame({"GEOID": ["06037101110", "06059101110"], "lon": [-118, -117], "lat": 34})
    )
    text = pd.DataFrame(CENSUS).to_csv(index=False, header=False)
    text = {"api.json": json.dumps(CENSUS), "api.csv": text}.get(name, text.replace(",0", ","))
    income = ec.join_attributes(areas, write(name, text)).income
    assert income.fillna(0).tolist() == [68972, 0]
