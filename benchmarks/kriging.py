"""The krige command beside GPBoost and PyKrige, each as a whole process from CSV to CSV.

python benchmarks/kriging.py pykrige
python benchmarks/kriging.py million
python benchmarks/kriging.py heaton PATH/heaton_satellite.csv.gz [--alone]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import ECMICRO, cost_of, print_row


def run_gpboost(points: pd.DataFrame, targets: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """An exponential covariance and a linear trend, with GPBoost's Vecchia defaults."""
    import gpboost

    centre = points[["lon", "lat"]].mean()
    known, wanted = ((table[["lon", "lat"]] - centre).to_numpy() for table in (points, targets))
    model = gpboost.GPModel(gp_coords=known, cov_function="exponential", gp_approx="vecchia")
    model.fit(y=points["value"].to_numpy(), X=np.insert(known, 0, 1, axis=1))
    found = model.predict(
        gp_coords_pred=wanted, X_pred=np.insert(wanted, 0, 1, axis=1), predict_var=True
    )
    return found["mu"], found["var"]


def run_pykrige(points: pd.DataFrame, targets: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """PyKrige's defaults, except that it is told the true family."""
    from pykrige import OrdinaryKriging

    model = OrdinaryKriging(
        points["x"], points["y"], points["value"], variogram_model="exponential"
    )
    return model.execute("points", targets["x"], targets["y"])


RIVALS = {"GPBoost": run_gpboost, "PyKrige": run_pykrige}


def compare(table: pd.DataFrame, hidden: np.ndarray, rival: str | None, *options: str) -> None:
    """Predict the hidden rows from the others, and print what each program costs and scores."""
    from ecmicro.core.statistics import normal_table
    from ecmicro.learn.scores import score_predictions

    print_row("Program", "Seconds", "Peak MB", "RMSE", "CRPS", "95% coverage")
    print_row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as folder:
        points, targets, out = (
            Path(folder, f"{name}.csv") for name in ("points", "targets", "out")
        )
        table[~hidden].to_csv(points, index=False)
        table[hidden].drop(columns="value").to_csv(targets, index=False)
        ours = [
            *ECMICRO,
            "krige",
            points,
            "--value",
            "value",
            "--at",
            targets,
            "--out",
            out,
            *options,
        ]
        cost_of(*ours)  # The first run after an install compiles the kernels.
        commands = {"ecmicro krige": ours}
        if rival:
            commands[rival] = [sys.executable, __file__, "rival", rival, points, targets, out]
        for name, command in commands.items():
            cost, found = cost_of(*command), pd.read_csv(out)
            predicted = normal_table(found["mean"], found["sd"])
            scores = score_predictions(predicted.assign(observed=table["value"].to_numpy()[hidden]))
            print_row(
                name,
                f"{cost.seconds:.2f}",
                f"{cost.peak_mb:.0f}",
                *(f"{s:.3f}" for s in scores.values()),
            )


def simulated(points: int, targets: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a noisy field made of random waves, which owes nothing to the code under test."""
    random = np.random.default_rng(0)
    places = random.uniform(0, 100, (points + targets, 2))
    values = random.normal(0, 0.3, len(places))
    waves = 1000
    for _ in range(waves):
        # Cauchy frequencies give an exponential covariance, here of scale 10 and variance 1.
        frequency = random.normal(size=2) / abs(random.normal()) / 10
        values += np.sqrt(2 / waves) * np.cos(places @ frequency + random.uniform(0, 2 * np.pi))
    table = pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "value": values})
    return table, np.arange(len(table)) >= points


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("case", choices=["pykrige", "million", "heaton", "rival"])
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--alone", action="store_true", help="leave out the rival")
    asked = parser.parse_args()
    if asked.case == "rival":
        name, points, targets, out = asked.arguments
        mean, variance = RIVALS[name](pd.read_csv(points), pd.read_csv(targets))
        pd.DataFrame({"mean": mean, "sd": np.sqrt(variance)}).to_csv(out, index=False)
    elif asked.case == "pykrige":
        compare(*simulated(5000, 10_000), None if asked.alone else "PyKrige")
    elif asked.case == "million":
        compare(*simulated(100_000, 1_000_000), None)
    else:
        cells = pd.read_csv(*asked.arguments)
        hidden = cells.pop("test").to_numpy(bool)
        compare(cells, hidden, None if asked.alone else "GPBoost", "--drift", "linear")


if __name__ == "__main__":
    main()
