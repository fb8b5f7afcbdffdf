"""The searches and comparisons beside plain scikit-learn, on real data, in one process.

python benchmarks/learning.py DATA surface|monthly|daily|stations [...]

DATA is the folder that docs/development.md describes.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import print_header, print_row, timed
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.inspection import partial_dependence as brute_dependence
from sklearn.model_selection import RandomizedSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ecmicro as ec
from ecmicro.demand.daily.validation import paper_features, splits_of, tune_paper_models
from ecmicro.demand.impact.regressors import CANDIDATES
from ecmicro.learn.comparison import compare_models
from ecmicro.learn.explanation import grid_of, partial_dependence
from ecmicro.learn.regressors import REGRESSORS
from ecmicro.learn.scores import rmse
from ecmicro.learn.splitters import random_folds, week_folds


def report(job, ours, theirs, quality):
    ours()  # Kernels load on first use.
    (our_seconds, our_result), (their_seconds, their_result) = timed(ours), timed(theirs)
    times = f"{our_seconds:.2f}", f"{their_seconds:.1f}", f"{their_seconds / our_seconds:.1f}"
    print_row(job, *times, quality(our_result, their_result))


def one_state(data):
    rows = pd.read_csv(data / "states/monthly.csv").query("state == 'Tennessee'")
    return rows[["tmean_c", "precip_mm", "income", "population"]].astype(
        float
    ), rows.kwh / rows.customers


def surface(data):
    features, use = one_state(data)
    model = ensemble.GradientBoostingRegressor(random_state=0).fit(features, use)
    grids = {name: grid_of(features[name], 100) for name in ("tmean_c", "precip_mm")}
    report(
        "Joint surface, 100 by 100",
        lambda: partial_dependence(model, features, grids).to_numpy(),
        lambda: brute_dependence(model, features, list(grids), custom_values=grids, method="brute")[
            "average"
        ].ravel(),
        lambda ours, theirs: f"values differ by at most {np.abs(ours - theirs).max():.0e}",
    )


def monthly(data):
    features, use = one_state(data)
    repeats = [random_folds(len(use), 10, seed) for seed in range(5)]
    plain = [
        linear_model.LinearRegression(),
        neighbors.KNeighborsRegressor(),
        svm.SVR(),
        tree.DecisionTreeRegressor(),
        ensemble.AdaBoostRegressor(),
        ensemble.RandomForestRegressor(),
        ensemble.ExtraTreesRegressor(),
        ensemble.GradientBoostingRegressor(),
    ]

    def loop():
        pipelines = [make_pipeline(StandardScaler(), model) for model in plain]
        return min(
            np.mean([rmse(use, cross_val_predict(p, features, use, cv=f)) for f in repeats])
            for p in pipelines
        )

    report(
        "Eight regressors, 5 repeats of 10 folds",
        lambda: compare_models(CANDIDATES, features, use, *repeats).table.rmse.min(),
        loop,
        lambda ours, theirs: f"best RMSE {ours:.1f} against {theirs:.1f} kWh",
    )


def daily(data, draws=200):
    from pygam import LinearGAM

    record = ec.read_daily(
        data / "daily/france.csv", "demand", first_day="2014-01-06", last_day="2017-01-01"
    ).records["all"]
    seconds = [timed(lambda: ec.DailyModel().fit(record.features, record.demand))[0] for _ in "12"]
    print_row("The default daily model, three years", f"{seconds[1]:.2f}", "", "", "")
    features, demand = paper_features(record).astype(float), record.usable
    train, test = splits_of(demand.index, 0)["weeks"]
    x, y = features.iloc[train], demand.iloc[train]

    def errors(models):
        return {
            name: rmse(demand.iloc[test], m.predict(features.iloc[test]))
            for name, m in models.items()
        }

    def plain():
        """scikit-learn has no MARS, so this side fits three models to ecmicro's four."""
        kinds = {
            "random_forest": ensemble.RandomForestRegressor,
            "gradient_boosting": ensemble.GradientBoostingRegressor,
        }
        models = {
            name: RandomizedSearchCV(
                kind(random_state=0),
                REGRESSORS[name].space,
                n_iter=draws,
                cv=week_folds(y.index),
                n_jobs=-1,
                random_state=0,
            ).fit(x, y)
            for name, kind in kinds.items()
        }
        return errors(
            models | {"gam": LinearGAM().gridsearch(x.to_numpy(), y.to_numpy(), progress=False)}
        )

    report(
        f"Four daily models, {draws} draws",
        lambda: errors({name: t.estimator for name, t in tune_paper_models(x, y, draws).items()}),
        plain,
        lambda ours, theirs: "; ".join(
            f"{name} {ours[name]:,.0f} against {theirs[name]:,.0f} MW" for name in theirs
        ),
    )


def stations(data):
    from xgboost import XGBRegressor

    folder = data / "downscaling/iberia"
    observed = ec.read_stations(folder / "stations.csv", "tmean_c")
    fields = ec.read_predictors(
        [folder / f"ncep_{name}.nc" for name in ("psl", "ta850", "hus850", "tas")]
    )
    plain = [
        svm.SVR(),
        svm.LinearSVR(),
        linear_model.Lasso(0.01),
        linear_model.LassoCV(),
        linear_model.ElasticNet(0.01),
        linear_model.BayesianRidge(),
        ensemble.RandomForestRegressor(),
        ensemble.AdaBoostRegressor(),
        neighbors.KNeighborsRegressor(),
        XGBRegressor(),
    ]

    def loop():
        best = []
        for station, place in observed.lonlat.iterrows():
            cells = [
                f.values[np.square(f.lonlat - place).sum(axis=1).nsmallest(4).index]
                for f in fields.values()
            ]
            y = observed.values[station].dropna()
            x, cut = pd.concat(cells, axis=1).loc[y.index].to_numpy(), int(0.75 * len(y))
            x = (
                make_pipeline(StandardScaler(), SelectKBest(mutual_info_regression, k=6))
                .fit(x[:cut], y[:cut])
                .transform(x)
            )
            best.append(
                min(rmse(y[cut:], model.fit(x[:cut], y[:cut]).predict(x[cut:])) for model in plain)
            )
        return np.mean(best)

    report(
        "Ten regressors at 11 stations",
        lambda: (
            ec.compare_regressors(observed, fields).table.groupby("station_id").rmse.min().mean()
        ),
        loop,
        lambda ours, theirs: f"winners' RMSE {ours:.2f} against {theirs:.2f} °C",
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    print_header("Job", "ecmicro, s", "Plain, s", "Times as fast", "Quality")
    for name in sys.argv[2:]:
        {job.__name__: job for job in (surface, monthly, daily, stations)}[name](Path(sys.argv[1]))
