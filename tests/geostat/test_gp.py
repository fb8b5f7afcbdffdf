"""GP regression against exact Gaussian processes and planted curves."""

import gpytorch
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from sklearn.model_selection import cross_val_score

from ecmicro.core.errors import InputError
from ecmicro.geostat.gp import GPRegression, likelihood, regression


def bend(x):
    return 0.4 * x[:, 0] + 0.3 * np.sin(2 * x[:, 0]) * np.cos(x[:, -1])


def observations(rows, dimensions=1, seed=0, curve=bend):
    """Noise variance is 0.004 + 1 / count."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, dimensions))
    counts = np.exp(generator.normal(5, 1, rows))
    return x, curve(x) + generator.normal(0, np.sqrt(0.004 + 1 / counts)), counts


class ExactModel(gpytorch.models.ExactGP):
    """GPyTorch's own exact model. A very wide prior on the plane stands for the flat one."""

    def __init__(self, x, y, counts, fitted):
        floor, per_count = fitted.noise_variances_
        noise = torch.tensor(floor + per_count / counts)
        likelihood = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise)
        super().__init__(torch.tensor(x), torch.tensor(y), likelihood)
        self.kernel = gpytorch.kernels.RBFKernel(ard_num_dims=x.shape[1]).double()
        self.kernel.lengthscale = torch.tensor(fitted.length_scales_)
        self.variance = fitted.curve_sd_**2

    def forward(self, x):
        covariance = self.variance * self.kernel(x) + 1e4 * (1 + x @ x.T)
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)).double(), covariance)


@pytest.mark.parametrize(("rows", "dimensions"), [(12, 1), (300, 1), (200, 2)])
def test_predictions_are_those_of_gpytorchs_exact_model(rows, dimensions):
    x, y, counts = observations(rows, dimensions)
    targets = np.random.default_rng(1).uniform(-2.5, 2.5, (50, dimensions))
    fitted = GPRegression().fit(x, y, counts)
    with torch.no_grad():
        exact = ExactModel(x, y, counts, fitted).eval()(torch.tensor(targets))
    bands = fitted.predict_bands(targets)
    student = np.sqrt(fitted.dof_ / (fitted.dof_ - 2))
    assert np.max(np.abs(bands["mean"] - exact.mean.numpy()) / bands.se) < 0.05
    np.testing.assert_allclose(bands.se / student, exact.stddev.numpy(), rtol=0.02)


def test_the_search_finds_the_optimum_that_scikit_learn_finds():
    x, y, _ = observations(250, curve=lambda x: np.sin(3 * x[:, 0]))
    plane = ConstantKernel(1e3, "fixed") * DotProduct(1, "fixed")
    exact = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1) + plane).fit(x, y)
    _, length_scale, noise = np.exp(exact.kernel_.theta)
    fitted = GPRegression().fit(x, y)
    # The weak priors pull the length scale a little.
    assert fitted.length_scales_[0] == pytest.approx(length_scale, rel=0.1)
    assert fitted.noise_variances_ == pytest.approx((noise, 0), rel=0.03)
    np.testing.assert_allclose(fitted.predict(x), exact.predict(x), atol=0.02)


def test_noise_falls_with_the_count_and_bands_cover_small_and_large_areas_alike():
    x, y, counts = observations(12_000)
    fitted = GPRegression().fit(x[:4000], y[:4000], counts[:4000])
    assert fitted.noise_variances_ == pytest.approx((0.004, 1), rel=0.2)
    x, y, counts = x[4000:], y[4000:], counts[4000:]
    bands = fitted.predict_bands(x, counts)
    covered = (bands.lower < y) & (y < bands.upper)
    assert covered[counts < 60].mean() == pytest.approx(0.95, abs=0.02)
    assert covered[counts > 400].mean() == pytest.approx(0.95, abs=0.02)


def test_two_standard_errors_cover_the_planted_curve():
    shares = []
    for seed in range(25):
        x, y, counts = observations(150, seed=seed)
        bands = GPRegression().fit(x, y, counts).predict_bands(x)
        shares.append(np.mean(np.abs(bands["mean"] - bend(x)) < 2 * bands.se))
    assert 0.9 < np.mean(shares) < 0.99


def on_a_map(rng, rows):
    """Return places, and a covariate and errors that are independent fields on them."""
    places = rng.random((rows, 2))
    root = np.linalg.cholesky(np.exp(-cdist(places, places) / 0.3))
    x, errors = (0.9 * root @ rng.normal(size=(rows, 2)) + 0.44 * rng.normal(size=(rows, 2))).T
    return places, x[:, None], errors


@pytest.mark.slow
def test_with_places_the_band_covers_a_line_that_seldom_wiggles_and_areas_fall_in_theirs():
    rng, rows = np.random.default_rng(0), []
    for _ in range(60):
        places, x, errors = on_a_map(rng, 40)
        y = x[:, 0] + errors
        bands = GPRegression().fit(x, y, places=places).predict_bands(x)
        line = np.polyval(np.polyfit(x[:, 0], bands["mean"], 1), x[:, 0])
        rows.append([
            np.mean(np.abs(bands["mean"] - x[:, 0]) < 2 * bands.se),
            np.mean((bands.lower < y) & (y < bands.upper)),
            np.std(bands["mean"] - line) > 0.25 * errors.std(),
        ])  # fmt: skip
    curve, areas, wiggles = np.mean(rows, axis=0)
    assert 0.9 < curve < 0.995 and 0.94 < areas < 0.985 and wiggles < 0.1


def test_with_places_and_all_neighbours_it_is_the_exact_process(monkeypatch):
    monkeypatch.setattr(regression, "NEIGHBOURS", 29)
    monkeypatch.setattr(likelihood, "_FIELD_STRETCHES", [1.0])
    places, x, errors = on_a_map(np.random.default_rng(0), 30)
    y = 3 * np.sin(2 * x[:, 0]) + errors
    fitted = GPRegression().fit(x, y, places=places)
    at, noise = fitted.hyperparameters_, fitted.noise_variances_[0]
    curve = fitted.curve_sd_**2 * RBF(fitted.length_scales_)(x) + 1e5 * (1 + x @ x.T)
    scale = at.field_scale * places.var(axis=0).sum() ** 0.5
    field = at.field_to_noise**2 * np.exp(-cdist(places, places) / scale)
    gain = np.linalg.solve(curve + noise * (field + np.eye(30)), curve).T
    bands = fitted.predict_bands(x)
    np.testing.assert_allclose(bands["mean"], gain @ y, atol=0.01)
    np.testing.assert_allclose(bands.se**2 * 26 / 28, np.diag(curve - gain @ curve), rtol=0.02)


def test_with_places_a_sample_tunes_and_pieces_change_nothing(monkeypatch):
    places, x, errors = on_a_map(np.random.default_rng(0), 400)
    y = np.sin(2 * x[:, 0]) + errors

    def bands():
        return GPRegression().fit(x, y, places=places).predict_bands(x)

    whole = bands()
    assert np.std(whole["mean"] - np.sin(2 * x[:, 0])) < 0.12
    monkeypatch.setattr(likelihood, "ROWS_AT_ONCE", 250)
    pd.testing.assert_frame_equal(bands(), whole, rtol=1e-3)
    monkeypatch.setattr(regression, "MOST_TUNING_NEIGHBOURHOODS", 200)
    np.testing.assert_allclose(bands().se, whole.se, rtol=0.3)
    with pytest.raises(InputError, match="400 rows of x and y"):
        GPRegression().fit(x, y, places=places[:, :1])


@pytest.mark.parametrize("frequency", [4, 12])
def test_a_sharp_curve_is_found_among_covariates_that_do_not_matter(frequency):
    def curve(x):
        return 0.3 * np.sin(frequency * x[:, 1])

    x, y, counts = observations(600, 3, curve=curve)
    fitted = GPRegression().fit(x, y, counts)
    assert np.std(fitted.predict(x) - curve(x)) < 0.05
    assert fitted.length_scales_[[0, 2]].min() > 5 * fitted.length_scales_[1]


def test_fitting_in_pieces_changes_nothing(monkeypatch):
    x, y, counts = observations(300)
    whole = GPRegression().fit(x, y, counts).predict_bands(x)
    monkeypatch.setattr(likelihood, "ROWS_AT_ONCE", 70)
    pd.testing.assert_frame_equal(GPRegression().fit(x, y, counts).predict_bands(x), whole)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), unit=st.floats(1e-4, 1e4), origin=st.floats(-1e3, 1e3))
def test_row_order_and_units_do_not_matter(seed, unit, origin):
    x, y, counts = observations(60, 2, seed)
    expected = GPRegression().fit(x, y, counts).predict_bands(x, counts)
    order = np.random.default_rng(seed).permutation(60)
    other = GPRegression().fit(x[order] * unit + origin, y[order] * unit, counts[order] * 7)
    found = other.predict_bands(x * unit + origin, counts * 7) / unit
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_labels_match_rows_and_columns():
    x, y, _ = observations(40, 2)
    frame = pd.DataFrame(x, columns=["a", "b"], index=[f"id{i}" for i in range(40)])
    fitted = GPRegression().fit(frame, pd.Series(y, frame.index)[::-1])
    bands = fitted.predict_bands(frame[["b", "a"]])
    assert bands.index.equals(frame.index)
    np.testing.assert_allclose(bands["mean"], GPRegression().fit(x, y).predict(x))
    with pytest.raises(InputError, match="used 'b'"):
        fitted.predict(frame[["a"]])


def test_degenerate_data_is_fitted():
    x = pd.Series(np.linspace(0, 1, 30))
    np.testing.assert_allclose(GPRegression().fit(x, np.full(30, 2.5)).predict(x), 2.5)
    repeated = np.column_stack([x, 2 * x, np.ones(30)])
    np.testing.assert_allclose(
        GPRegression().fit(repeated, 3 * x).predict(repeated), 3 * x, 0, 1e-6
    )
    assert GPRegression().fit(np.ones((30, 1)), x).predict([[1.0]]) == pytest.approx(0.5)


def test_it_works_in_scikit_learns_cross_validation_and_leaves_torch_as_it_was():
    x, y, _ = observations(150)
    threads = torch.get_num_threads()
    assert cross_val_score(GPRegression(), x, y, cv=3).min() > 0.85
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("x", "y", "counts", "message"),
    [
        (range(4), range(4), None, "at least 5 rows"),
        (range(6), range(5), None, "6 rows of covariates but 5 values"),
        (range(6), [0, 1, 2, 3, 4, np.nan], None, "missing or infinite in 1 row"),
        (list("abcdef"), range(6), None, "must be numbers"),
        (range(6), range(6), range(6), "above zero"),
    ],
)
def test_bad_input_is_refused_with_its_cause(x, y, counts, message):
    with pytest.raises(InputError, match=message):
        GPRegression().fit(pd.Series(x), y, counts)
