import geopandas as gpd
import numpy as np
import pytest

from ecmicro.core.errors import InputError
from ecmicro.io.points import read_points


@pytest.fixture
def read(tmp_path):
    def read(text, *args, **options):
        (tmp_path / "points.csv").write_text(text)
        return read_points(tmp_path / "points.csv", *args, **options)

    return read


def test_usual_names_and_decimal_commas_are_understood(read):
    points = read(
        "ZIP;Latitude;Longitude;Use\n01001;42,06;-72,62;1.204,5\n01002;42,4;-72,5;\n", "use"
    )
    assert points.places.iloc[0].to_dict() == {"lon": -72.62, "lat": 42.06}
    np.testing.assert_array_equal(points.values, [1204.5, np.nan])
    assert points.rows["ZIP"].tolist() == ["01001", "01002"]


def test_x_and_y_stay_as_they_are_without_a_crs_and_become_degrees_with_one(read):
    text = "x,y\n500000,0\n,5\n"
    assert read(text).places.iloc[0].to_dict() == {"x": 500000, "y": 0}
    np.testing.assert_allclose(
        read(text, crs="EPSG:32611").places, [[-117, 0], [np.nan] * 2], atol=1e-9
    )


def test_targets_with_both_kinds_of_coordinates_follow_the_points(read):
    known = read("x,y\n1,2\n2,3\n")
    targets = read("lon,lat,x,y\n-118,34,1,2\n-118,34,1000,2000\n", like=known)
    assert list(targets.places) == ["x", "y"]
    assert [(f.code, f.examples) for f in targets.findings] == [
        ("far_target", ("points.csv, row 3",))
    ]


def test_failed_geocoding_and_no_data_codes_are_not_measurements(read):
    points = read("lon,lat,v\n-118,34,500\n0,0,600\n-118.1,34,-9999\n-118.2,34,700\n", "v")
    assert [finding.code for finding in points.findings] == ["unplaced_point", "no_data_code"]
    assert points.places["lon"].isna().tolist() == [False, True, False, False]
    assert points.values.isna().tolist() == [False, False, True, False]
    assert not read("lon,lat,v\n0,0,9999\n1,1,8000\n0,1,9000\n", "v").findings


def test_shapes_bring_their_own_crs(tmp_path):
    shapes = gpd.GeoDataFrame({"v": [1.5]}, geometry=gpd.points_from_xy([0], [0]), crs=3310)
    shapes.to_file(tmp_path / "points.gpkg")
    points = read_points(tmp_path / "points.gpkg", "v")
    assert (points.places.crs.to_epsg(), points.values.item(), points.has_polygons) == (
        3310,
        1.5,
        False,
    )
    with pytest.raises(InputError, match="does not exist"):
        read_points(tmp_path / "other.gpkg")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b,v\n1,2,3\n", {}, "--column x=NAME"),
        ("lon,lat,v\n34,-118,3\n", {}, "swapped"),
        ("x,y,w\n1,2,3\n", {}, "no column 'v'"),
        ("x,y,v\n1,2,3\n2,2,4\n2,3,high\n", {}, "row 4.*'high' is not a number"),
        ("x,y,v\n1,2,3\n", {"crs": "Mars"}, "not a coordinate system"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, "v", **options)
