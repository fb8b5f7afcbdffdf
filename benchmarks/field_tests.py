"""Size and power of the random-field tests, on simulated fields.

    python benchmarks/field_tests.py [--areas 200] [--runs 200] [--only WORD]

Each row is the share of runs that reject at 5%: each test alone, then the zone's verdict, which is
corrected for the number of tests. Fields are drawn with a dense Cholesky factor and covariances
written out here, so they owe nothing to the model that the tests fit.

The second table runs the whole chain on a city of three times as many areas: zones are drawn from
the simulated bills, and then tested.
"""

import argparse
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
from measuring import print_row
from scipy import stats
from scipy.spatial.distance import cdist

from ecmicro.core.parallel import map_parallel
from ecmicro.geostat.field_tests import LEVEL, assess_field
from ecmicro.panel.reading import read_usage
from ecmicro.zonal.field_tests import assess_fields
from ecmicro.zones.regionalisation import find_zones

MONTHS = 72
TESTS = ["normality", "normality_of_changes", "stationarity", "isotropy", "spatial_dependence"]
CORRELATIONS = {
    "exponential": lambda r: np.exp(-r),
    "matern": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "spherical": lambda r: 1 - 1.5 * np.minimum(r / 3, 1) + 0.5 * np.minimum(r / 3, 1) ** 3,
}


def maps(generator, points, count, family="exponential", scale=0.15, nugget=0.3):
    """Return independent Gaussian maps of variance about 1, one column each."""
    covariance = (1 - np.mean(nugget)) * CORRELATIONS[family](cdist(points, points) / scale)
    covariance += np.eye(len(points)) * nugget
    return np.linalg.cholesky(covariance) @ generator.normal(size=(len(points), count))


def series(generator, points, lasting=1.0, persistence=0.6, drift=0.1, **covariance):
    """Return a lasting level, a seasonal swing, a trend and autocorrelated months; sd about 1."""
    level = maps(generator, points, 1, **covariance)
    swing = maps(generator, points, 1, "matern", 0.4, 0.05) * np.cos(np.arange(MONTHS) * np.pi / 6)
    trend = maps(generator, points, 1, "matern", 0.3, 0.05) * np.linspace(-drift, drift, MONTHS)
    monthly = maps(generator, points, MONTHS, scale=0.1, nugget=0.7)
    for month in range(1, MONTHS):
        monthly[:, month] *= np.sqrt(1 - persistence**2)
        monthly[:, month] += persistence * monthly[:, month - 1]
    return (lasting * level + 0.25 * swing + trend + 0.3 * monthly) / np.sqrt(lasting**2 + 0.12)


def gaussian(generator, areas, **options):
    points = generator.uniform(size=(areas, 2))
    return points, series(generator, points, **options), None


def towns(generator, areas):
    """Clustered areas of unequal size, with 3% of the cells missing."""
    centres = generator.uniform(size=(6, 2))[generator.integers(6, size=areas)]
    points = centres + generator.normal(size=(areas, 2)) * generator.choice(
        [0.02, 0.15], (areas, 1)
    )
    households = np.exp(generator.normal(6, 1, areas))
    values = series(generator, points, nugget=0.1 + 60 / households * 0.7)
    values[generator.uniform(size=values.shape) < 0.03] = np.nan
    return points, values, households


def one_map(generator, areas):
    points = generator.uniform(size=(areas, 2))
    return points, maps(generator, points, 1), None


def reshaped(shape, source=gaussian):
    def make(generator, areas):
        points, values, _ = source(generator, areas)
        return points, shape(values, points, generator), None

    return make


def with_margin(distribution):
    return lambda values, *_: distribution.ppf(stats.norm.cdf(values))


def two_variances(values, points, _):
    return values * np.where(points[:, :1] > 0.5, 2, 1)


def two_levels(values, points, _):
    return values + 4 * (points[:, :1] > 0.5)


def two_kinds(values, _, generator):
    return values + 4 * (generator.uniform(size=(len(values), 1)) < 0.5)


def monthly_shocks(values, _, generator):
    return values + 0.2 * generator.standard_t(3, values.shape)


def stretched(generator, areas):
    points = generator.uniform(size=(areas, 2))
    return points, series(generator, points * [0.5, 2], nugget=0.1), None


FIELDS = {
    "Gaussian: exponential": gaussian,
    "Gaussian: smooth, little noise": partial(gaussian, family="matern", nugget=0.02),
    "Gaussian: spherical": partial(gaussian, family="spherical", nugget=0.1),
    "Gaussian: long range": partial(gaussian, scale=1.0, nugget=0.1),
    "Gaussian: white level": partial(gaussian, nugget=1.0),
    "Gaussian: no lasting level": partial(gaussian, lasting=0.0, persistence=0.9),
    "Gaussian: strong local trends": partial(gaussian, drift=1.5),
    "Gaussian: towns, unequal areas, gaps": towns,
    "Gaussian: one map": one_map,
    "Skewed: gamma(4)": reshaped(with_margin(stats.gamma(4))),
    "Skewed: lognormal(0.5), one map": reshaped(with_margin(stats.lognorm(0.5)), one_map),
    "Heavy tails: t(3)": reshaped(with_margin(stats.t(3))),
    "Heavy tails: t(3), one map": reshaped(with_margin(stats.t(3)), one_map),
    "Heavy tails: monthly shocks": reshaped(monthly_shocks),
    "Two regimes: sd doubles in one half": reshaped(two_variances),
    "Two regimes: sd doubles, one map": reshaped(two_variances, one_map),
    "Two regimes: one half 4 sd higher": reshaped(two_levels),
    "Two regimes: mixed, 4 sd apart": reshaped(two_kinds),
    "Anisotropic: 4 to 1": stretched,
}


def rejections(make, areas, run):
    points, values, households = make(np.random.default_rng([areas, run]), areas)
    level, changes = np.nanmean(values, axis=1), values[:, 12:] - values[:, :-12]
    assessment = assess_field(points, level, changes=changes, counts=households, seed=run)
    p_values = assessment.table.set_index("test").p_value.reindex(TESTS)
    return [*(p_values <= LEVEL).where(p_values.notna()), not assessment.gaussian]


def zoned_rejections(method, link, extra_noise, areas, run):
    """The level follows the seasonal swing by ``link``, and is noisier where the swing is large."""
    generator = np.random.default_rng([areas, run])
    points = generator.uniform(size=(3 * areas, 2))
    swing = maps(generator, points, 1, "matern", 0.3, 0.1)
    noise = extra_noise * (swing > np.quantile(swing, 2 / 3)) * generator.normal(size=swing.shape)
    season = np.cos(np.arange(MONTHS) * np.pi / 6)
    log_hec = 2.7 + 0.08 * (series(generator, points) + swing * (link + season) + noise)
    ids = pd.Index([f"a{number:05}" for number in range(len(points))], name="area_id")
    months = pd.period_range("2010-01", periods=MONTHS, freq="M", name="month").astype(str)
    usage = pd.DataFrame(10**log_hec, ids, months).stack().rename("hec").reset_index()
    places = gpd.GeoDataFrame(index=ids, geometry=gpd.points_from_xy(*points.T / 2), crs=4326)
    tests = assess_fields(find_zones(read_usage(usage), places, 3, method=method), seed=run)
    verdicts = [not zone.gaussian for zone in tests.zones.values() if zone.points]
    return [np.mean(verdicts), tests.difference.p_value <= LEVEL]


CITIES = {
    "City: one Gaussian field, k-means": partial(zoned_rejections, "kmeans", 0, 0),
    "City: one Gaussian field, level follows swing, k-means": partial(
        zoned_rejections, "kmeans", 1, 0
    ),
    "City: one Gaussian field, level follows swing, spatial": partial(
        zoned_rejections, "spatial", 1, 0
    ),
    "City: a noisier third, k-means": partial(zoned_rejections, "kmeans", 0, 1),
}


def print_shares(name, areas, outcomes):
    shares = np.mean(np.array(outcomes, float), axis=0)
    print_row(name, areas, *("" if np.isnan(share) else f"{share:.1%}" for share in shares))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--areas", type=int, default=200)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="", help="run the rows whose name contains this")
    options = parser.parse_args()
    fields = {name: partial(rejections, make) for name, make in FIELDS.items()}
    for rows, columns in [(fields, [*TESTS, "verdict"]), (CITIES, ["verdicts", "zones differ"])]:
        if chosen := [name for name in rows if options.only in name]:
            print()
            print_row("Simulated", "Areas a zone", *columns)
            print_row(*["---"] * (len(columns) + 2))
        for name in chosen:
            outcomes = map_parallel(partial(rows[name], options.areas), range(options.runs))
            print_shares(name, options.areas, outcomes)


if __name__ == "__main__":
    main()
