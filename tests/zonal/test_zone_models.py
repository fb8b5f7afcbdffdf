"""GP regression, field tests and the comparison, on simulated towns with planted zones."""

import io

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.spatial.distance import cdist

from ecmicro.core.errors import InputError
from ecmicro.io.areas import read_areas
from ecmicro.learn.splitters import spatial_blocks
from ecmicro.panel.reading import read_usage
from ecmicro.zonal.design import area_table
from ecmicro.zonal.field_tests import assess_fields
from ecmicro.zonal.gp import fit_curves
from ecmicro.zonal.model_comparison import BLOCKS, _change, compare_zone_models
from ecmicro.zones.existing import assign_zones
from ecmicro.zones.regionalisation import find_zones

SLOPES = {1: 0.2, 2: 0.7}


def town(count=240, months=36, *, step=0.2, slopes=SLOPES, east_noise=None, gap=0.0, seed=0):
    """Return bills and areas. The west peaks in winter; the east in summer, ``step`` higher."""
    generator = np.random.default_rng(seed)
    points = generator.uniform(0, 0.3, (count, 2))
    east = points[:, 0] > 0.15
    smooth = np.linalg.cholesky(np.exp(-cdist(points, points) / 0.05)) @ generator.normal(
        size=count
    )
    log_income = generator.normal(4.8, 0.2, count)
    level = 2.6 + step * east + np.where(east, slopes[2], slopes[1]) * (log_income - 4.8)
    level += 0.02 * smooth + generator.normal(0, 0.02, count)
    if east_noise:
        level += east * east_noise(generator, count)
    season = np.outer(np.where(east, -0.1, 0.1), np.cos(np.arange(months) * np.pi / 6))
    log_hec = level[:, None] + season + generator.normal(0, 0.01, (count, months))
    ids = pd.Index([f"{number:04}" for number in range(count)], name="area_id")
    calendar = pd.period_range("2015-01", periods=months, freq="M", name="month").astype(str)
    bills = pd.DataFrame(10**log_hec, ids, calendar).stack().rename("hec").reset_index()
    bills["households"] = generator.integers(200, 900, count).repeat(months)
    lon, lat = points[:, 0] - 118, points[:, 1] + 34 + gap * (east & (points[:, 1] > 0.15))
    facts = {"income": 10**log_income, "side": np.where(east, "east", "west")}
    facts["height"] = generator.uniform(0, 300, count)
    return bills, gpd.GeoDataFrame(facts, ids, geometry=gpd.points_from_xy(lon, lat), crs=4326)


def zoned(bills, areas, n_zones=2, **options):
    return find_zones(read_usage(bills), areas, n_zones, method="ward", **options)


def drawn_text(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return " ".join(text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text")))


@pytest.fixture(scope="module")
def zoning():
    return zoned(*town())


@pytest.fixture(scope="module")
def comparison(zoning):
    return compare_zone_models(zoning)


class TestCurves:
    def test_each_zones_planted_line_is_recovered(self, zoning):
        curves = fit_curves(zoning)
        assert curves.table.zone.unique().tolist() == ["all", 1, 2]
        for zone, slope in SLOPES.items():
            curve = curves.table[curves.table.zone == zone]
            assert np.polyfit(curve.value, curve["mean"], 1)[0] == pytest.approx(slope, abs=0.05)
            assert (curve.lower < curve.curve_lower).all()
            np.testing.assert_allclose(curve.curve_upper - curve.curve_lower, 4 * curve.se)
            # The field of 0.02 leaves the height far less sure than 120 independent areas would.
            assert 0.005 < curve.se.min() < curve.se.iloc[[0, -1]].min() < 0.03
        # The 10th and 90th percentiles of a normal lie 2.56 standard deviations apart.
        expected = [100 * (10 ** (slope * 0.2 * 2.56) - 1) for slope in SLOPES.values()]
        assert curves.summary.change_pct[1:].tolist() == pytest.approx(expected, rel=0.25)
        assert "(zone 1) to" in curves.conclusion
        errors = curves.areas.level - curves.predict(zoning.areas)["mean"]
        scatter = 100 * (10 ** np.sqrt(np.square(errors).groupby(zoning.zones).mean()) - 1)
        assert curves.summary.scatter_pct[1:].tolist() == pytest.approx(list(scatter), rel=0.1)

    def test_new_areas_are_predicted_by_their_zones_curve(self, zoning):
        curves = fit_curves(zoning)
        new = pd.DataFrame({"income": [10**4.8] * 3 + [None], "zone": [1, "2", None, 1]}, [*"abab"])
        predicted = curves.predict(new)
        assert predicted.index.equals(new.index)
        np.testing.assert_allclose(predicted["mean"], [2.6, 2.8, 2.7, np.nan], atol=0.04)
        with pytest.raises(InputError, match="no zone '7'"):
            curves.predict(new.assign(zone=7))

    def test_an_area_with_few_households_has_a_wider_interval(self, zoning):
        new = pd.DataFrame({"income": 10**4.8, "households": [20, 2_000]})
        few, many = fit_curves(zoning).predict(new).sd
        assert few > many

    def test_a_second_covariate_that_does_not_matter_gets_a_flat_curve(self, zoning):
        curves = fit_curves(zoning, ["log_income", "height"])
        by_height = curves.summary.query("term == 'height' and zone != 'all'")
        assert by_height.change_pct.abs().max() < 5
        assert "Height (other covariates" in drawn_text(curves.plot(term="height"))

    def test_without_a_covariate_the_way_out_is_named(self):
        bills, areas = town(40)
        with pytest.raises(InputError, match="income column"):
            fit_curves(zoned(bills, areas.drop(columns="income")))


class TestFields:
    def test_gaussian_zones_pass_and_do_not_differ(self, zoning):
        tests = assess_fields(zoning)
        assert all(zone.gaussian for zone in tests.zones.values())
        assert "in 2 of 2 zones" in tests.conclusion
        assert "do not clearly differ" in tests.conclusion
        assert {"zone", "test", "statistic", "p_value", "verdict"} <= set(tests.table)
        assert tests.table.groupby("zone", sort=False).size().to_dict() == {1: 5, 2: 5, "all": 1}
        assert not tests.two_parts

    def test_a_skewed_zone_is_singled_out_and_tested_on_other_years(self):
        tests = assess_fields(zoned(*town(east_noise=lambda rng, n: rng.exponential(0.1, n))))
        assert tests.zones[1].gaussian
        assert tests.verdicts[2].startswith("Not Gaussian: skewed to the high side")
        assert tests.difference_verdict.startswith("Zones differ")
        assert "2016-12, tested on 2017-01" in tests.difference_verdict

    def test_a_zone_in_two_parts_is_noticed(self):
        bills, areas = town(gap=1.0)
        tests = assess_fields(assign_zones(read_usage(bills), areas, "side"))
        assert list(tests.two_parts) == ["east"]
        assert tests.two_parts["east"][1] == pytest.approx(1.15 * 111, rel=0.1)
        assert [finding.code for finding in tests.findings] == ["zone_in_two_parts"]
        assert "east\n(two parts)" in drawn_text(tests.plot())

    def test_one_year_cannot_both_draw_zones_and_test_their_difference(self):
        tests = assess_fields(zoned(*town(120, months=12)))
        assert tests.difference is None
        assert "needs two years" in tests.table.verdict.iloc[-1]


class TestComparison:
    def test_zoning_helps_where_zones_have_their_own_lines(self, comparison):
        table = comparison.table.set_index(["validation", "model", "scope"])
        assert len(table) == 12
        assert (table.n == 240).all()
        scattered = table.loc["random"].xs("per_zone", level="scope")
        assert (scattered.zoning[["linear", "gp"]] == "helps").all()
        assert scattered.rmse_change_pct[["linear", "gp"]].max() < -40
        assert scattered.coverage.between(0.88, 0.99).all()
        assert "zoning lowers the error of linear regression by" in comparison.conclusion
        assert "GP regression" in drawn_text(comparison.plot())

    def test_zoning_gains_next_to_nothing_where_level_and_slope_are_the_same_everywhere(self):
        table = compare_zone_models(
            zoned(*town(90, step=0, slopes={1: 0.4, 2: 0.4})), folds=3
        ).table
        assert table.rmse_change_pct.abs().max() < 5
        assert set(table.query("model != 'kriging'").zoning.dropna()) == {"no clear change"}

    def test_equally_good_models_differ_one_time_in_twenty_though_neighbours_err_alike(self):
        rng = np.random.default_rng(0)
        points = rng.random((200, 2))
        root = np.linalg.cholesky(np.exp(-cdist(points, points) / 0.08))
        blocks = {name: spatial_blocks(points, count) for name, count in BLOCKS.items()}
        areas = pd.DataFrame(blocks).assign(observed=0.0)
        verdicts = [
            _change(*(areas.assign(mean=root @ rng.normal(size=200)) for _ in range(2)))["zoning"]
            for _ in range(200)
        ]
        assert 0.01 < np.mean(np.array(verdicts) != "no clear change") < 0.09

    def test_linear_predictions_are_those_of_statsmodels(self, zoning, comparison):
        rows = comparison.predictions.query("model == 'linear' and scope == 'global'")
        rows = rows.query("validation == 'blocked' and fold == 1").set_index("area_id")
        areas = sm.add_constant(area_table(zoning, ["log_income"])[["log_income", "level"]])
        train, terms = areas.drop(rows.index), ["const", "log_income"]
        fit = sm.OLS(train.level, train[terms]).fit().get_prediction(areas.loc[rows.index, terms])
        expected = fit.summary_frame()[["mean", "obs_ci_lower", "obs_ci_upper"]]
        np.testing.assert_allclose(rows[["mean", "lower", "upper"]], expected)

    @pytest.mark.parametrize("method", ["kmeans", "spatial"])
    def test_held_out_bills_move_neither_zones_nor_predictions(self, method):
        bills, areas = town(60, months=24)

        def first_fold(bills):
            zoning = find_zones(read_usage(bills), areas, 2, method=method)
            predictions = compare_zone_models(zoning, folds=3).predictions
            return predictions.query("validation == 'random' and fold == 1")

        before = first_fold(bills)
        held_out = bills.area_id.isin(before.area_id)
        # The opposite season, and twice the use.
        swapped = bills.groupby("area_id").hec.transform(lambda hec: 2 * np.roll(hec, 6))
        after = first_fold(bills.assign(hec=bills.hec.mask(held_out, swapped)))
        np.testing.assert_allclose(after.observed - before.observed, np.log10(2), atol=0.01)
        pd.testing.assert_frame_equal(*(p.drop(columns="observed") for p in (after, before)))

    def test_held_out_areas_cannot_outvote_the_others_on_where_zones_lie(self):
        bills, areas = town(60, months=24)

        def first_fold(bills):
            zoning = find_zones(read_usage(bills), areas.drop(columns="income"), 2, method="kmeans")
            predictions = compare_zone_models(zoning, folds=2).predictions
            return predictions.query("validation == 'random' and fold == 1")

        before = first_fold(bills)
        # Zoning follows the shape of the year. This one is so marked that it would found a zone.
        spring = 10 ** (0.4 * np.sin(bills.groupby("area_id").cumcount() * np.pi / 6))
        held_out = bills.area_id.isin(before.area_id)
        after = first_fold(bills.assign(hec=bills.hec.mask(held_out, bills.hec * spring)))
        pd.testing.assert_frame_equal(*(p.drop(columns="observed") for p in (after, before)))

    def test_the_change_in_error_has_the_interval_of_a_jackknife_of_districts(self, comparison):
        for row in comparison.table.query("scope == 'per_zone'").itertuples():
            rows = comparison.predictions.query(
                "validation == @row.validation & model == @row.model"
            )
            squares = np.square(rows.observed - rows["mean"])
            margins = []
            for block in BLOCKS:
                sums = squares.groupby([rows[block], rows.scope]).sum().unstack()
                others, dof = sums.sum() - sums, len(sums) - 1
                se = np.log(others.per_zone / others["global"]).std(ddof=0) / 2 * dof**0.5
                margins.append(stats.t.ppf(0.975, dof) * se)
            ratio = np.sqrt(sums.per_zone.sum() / sums["global"].sum())
            assert row.rmse_change_pct == pytest.approx(100 * (ratio - 1), abs=1e-3)
            half_width = np.log((100 + row.change_upper) / (100 + row.change_lower)) / 2
            assert half_width == pytest.approx(max(margins), rel=0.3)

    def test_blocked_folds_hold_out_areas_far_from_the_rest(self, zoning, comparison):
        rows = comparison.predictions.query("model == 'linear' and scope == 'global'")
        gaps = {}
        for validation, held in rows.groupby("validation"):
            points, fold = zoning.areas.get_coordinates().loc[held.area_id], held.fold.to_numpy()
            apart = np.where(fold[:, None] == fold, np.inf, cdist(points, points))
            gaps[validation] = apart.min(axis=1).mean()
        assert gaps["blocked"] > 1.5 * gaps["random"]

    def test_the_conclusion_quotes_the_least_error_as_a_share_of_use(self, comparison):
        for least in comparison.table.groupby("validation").rmse.min():
            assert f"about {10**least - 1:.1%} of use" in comparison.conclusion

    def test_floors_on_zones_shrink_with_the_training_areas(self):
        bills, areas = town(60)
        zoning = find_zones(read_usage(bills), areas.drop(columns="income"), 2, min_areas=27)
        assert compare_zone_models(zoning, folds=2).table.model.unique().tolist() == [
            "mean",
            "kriging",
        ]

    def test_one_zone_changes_nothing(self):
        table = compare_zone_models(zoned(*town(40), n_zones=1), folds=2).table.dropna()
        assert (table.rmse_change_pct == 0).all()
        assert set(table.zoning) == {"no clear change"}

    def test_too_few_areas_are_refused(self):
        with pytest.raises(InputError, match="needs 20 areas"):
            compare_zone_models(zoned(*town(15)))


def test_small_zones_odd_labels_and_gaps_are_all_carried_through():
    bills, areas = town(100)
    labels = areas.side.replace("east", "$a_b$").mask(areas.index < "0004", "tiny")
    areas.loc[["0010", "0011"], "income"] = [np.nan, 0]
    bills = bills[(bills.area_id != "0020") | (bills.month < "2015-04")].drop(columns="households")
    zoning = assign_zones(read_usage(bills), areas, labels)

    curves = fit_curves(zoning)
    assert curves.findings[0].examples == ("tiny",)
    assert "Zone $a_b$" in drawn_text(curves.plot())
    tests = assess_fields(zoning)
    assert tests.verdicts["tiny"].startswith("Too few areas")
    assert tests.table.query("zone == 'tiny'").test.tolist() == ["none"]
    assert tests.findings[0].examples == ("0020",)
    assert "Zone $a_b$" in drawn_text(tests.plot())
    assert (compare_zone_models(zoning, folds=2).table.n == 98).all()


def test_row_order_does_not_matter():
    bills, areas = town(70)
    first, second = zoned(bills, areas), zoned(bills[::-1], areas.sample(frac=1, random_state=0))
    for analyse in (fit_curves, assess_fields, lambda zoning: compare_zone_models(zoning, folds=2)):
        pd.testing.assert_frame_equal(analyse(first).table, analyse(second).table)


def test_on_real_bills_income_raises_use_and_intervals_cover(real_data):
    columns, years = {"month": "Value Date"}, {"first_month": "2006-01", "last_month": "2011-12"}
    panel = read_usage(
        real_data / "billing/ladwp.csv", columns=columns, id_pattern=r"\d{5}", **years
    )
    zoning = find_zones(panel, read_areas(real_data / "areas/california_zcta.gpkg"), 3)
    assert (fit_curves(zoning).summary.change_pct > 20).all()
    table = compare_zone_models(zoning).table
    assert table.coverage.between(0.85, 0.99).all()
    assert table.model[table.rmse.idxmin()] == "kriging"
