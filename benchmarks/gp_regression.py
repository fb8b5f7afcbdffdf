"""GP regression beside GPyTorch's tutorial recipe, on simulated incomes and usage.

    python benchmarks/gp_regression.py [--points 1700]

Each contender runs in a process of its own. Seconds are those of fitting and predicting; the whole
process, imports included, is shown beside them. Errors are measured on points held out of the fit.
"""

import argparse
import json
import sys
import time

import numpy as np
from measuring import cost_of, print_row

HELD_OUT = 1_000
TUTORIAL_STEPS = 50


def true_curve(log_income):
    return 2.7 + 0.45 * (log_income - 4.8) + 0.08 * np.tanh(5 * (log_income - 5.0))


def simulated_areas(count, seed):
    generator = np.random.default_rng(seed)
    log_income = generator.normal(4.8, 0.22, count)
    households = np.exp(generator.normal(6, 0.8, count))
    noise = generator.normal(0, np.sqrt(0.004 + 1.5 / households))
    return log_income, true_curve(log_income) + noise, households


def ecmicro_recipe():
    from ecmicro.geostat.gp import GPRegression

    def run(x, y, households, new_x, new_households):
        bands = GPRegression().fit(x, y, households).predict_bands(new_x, new_households)
        return bands["mean"].to_numpy(), bands.sd.to_numpy()

    return run


def tutorial_recipe(dtype):
    """An exact GP with a constant mean and a scaled RBF kernel, after 50 Adam steps of 0.1."""
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def __init__(self, x, y):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    def run(x, y, _households, new_x, _new_households):
        torch.manual_seed(0)
        x, y, new_x = (torch.tensor(v, dtype=getattr(torch, dtype)) for v in (x, y, new_x))
        model = Model(x, y).to(x.dtype).train()
        optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
        evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
        for _ in range(TUTORIAL_STEPS):
            optimiser.zero_grad()
            (-evidence(model(x), y)).backward()
            optimiser.step()
        with torch.no_grad(), gpytorch.settings.fast_pred_var():
            predicted = model.likelihood(model.eval()(new_x))
            return predicted.mean.numpy(), predicted.stddev.numpy()

    return run


RECIPES = {
    "ecmicro": ecmicro_recipe,
    "GPyTorch tutorial, float32": lambda: tutorial_recipe("float32"),
    "GPyTorch tutorial, float64": lambda: tutorial_recipe("float64"),
}


def measure(name, points):
    from ecmicro.learn.scores import crps

    run = RECIPES[name]()
    new_x, new_y, new_households = simulated_areas(HELD_OUT, seed=1)
    training = simulated_areas(points, seed=0)
    began = time.perf_counter()
    mean, sd = run(*training, new_x, new_households)
    seconds = time.perf_counter() - began
    curve_error = np.sqrt(np.mean((mean - true_curve(new_x)) ** 2))
    covered = np.mean(np.abs(new_y - mean) < 1.96 * sd)
    print(json.dumps([seconds, curve_error, crps(new_y, mean, sd), covered]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_700)
    parser.add_argument("--only", choices=RECIPES, help="measure one recipe, in this process")
    options = parser.parse_args()
    if options.only:
        return measure(options.only, options.points)
    columns = ["Recipe", "Points", "Seconds", "Process seconds", "Peak MB"]
    print_row(*columns, "Error of the curve", "CRPS", "95% coverage")
    print_row(*["---"] * 8)
    runs = [(name, options.points) for name in RECIPES]
    for name, points in [*runs, ("ecmicro", 5_000), ("ecmicro", 500_000)]:
        cost = cost_of(sys.executable, __file__, "--only", name, "--points", points)
        seconds, error, score, covered = json.loads(cost.stdout)
        costs = f"{seconds:.3f}", f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}"
        print_row(name, f"{points:,}", *costs, f"{error:.4f}", f"{score:.4f}", f"{covered:.1%}")
    return None


if __name__ == "__main__":
    main()
