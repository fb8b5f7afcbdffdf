"""The likelihood of a Gaussian-process regression, on GPyTorch's kernel and inducing points.

The model is ``y = plane(x) + curve(x) + noise``. The plane has a flat prior and the overall
variance is estimated in closed form, so the optimiser sees only the hyperparameters: length
scales, the signal-to-noise ratio, and the share of noise that falls with an observation's count.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ecmicro.core.errors import InputError

try:
    import torch
    from gpytorch.constraints import Positive
    from gpytorch.kernels import RBFKernel
except ModuleNotFoundError as error:
    raise InputError(
        "GP regression needs PyTorch and GPyTorch, which are not installed. PyTorch has no "
        "current release for Intel Macs. Elsewhere, run: pip install gpytorch"
    ) from error

JITTER = 1e-8
# Keeps the likelihood finite when the values lie exactly on a plane.
LEAST_NOISE_VARIANCE = 1e-12
ROWS_AT_ONCE = 20_000
# Two fits at once could each restore the other's setting.
_THREAD_SETTING = threading.Lock()


class Hyperparameters(NamedTuple):
    """What the optimiser tunes. Length scales are in standard deviations of each covariate."""

    length_scales: np.ndarray
    signal_to_noise: float
    count_share: float


class Posterior(NamedTuple):
    """The weights of the plane and of the inducing points, given the data."""

    weights: np.ndarray
    precision_root: np.ndarray
    noise_variance: float
    # In nats: how far the inducing points leave the likelihood short of the exact one.
    elbo_gap: float


class TrainingData(NamedTuple):
    """Standardised observations. ``inverse_counts`` is the typical count over each row's count."""

    covariates: np.ndarray
    plane: np.ndarray
    values: np.ndarray
    inverse_counts: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "TrainingData":
        return TrainingData(*(column[rows] for column in self))


class _Prior(NamedTuple):
    centre: float
    spread: float
    lowest: float
    highest: float


# Weak normal priors on the optimiser's scale. Without them a zone of 20 areas often fits its noise
# with a very short length scale, or denies all curvature and gives bands that are too narrow.
_LOG_LENGTH_SCALE = _Prior(0.5, 1.0, -4.0, 5.0)
_LOG_SIGNAL_TO_NOISE = _Prior(-0.5, 1.5, -7.0, 7.0)
_LOGIT_COUNT_SHARE = _Prior(-1.0, 2.5, -9.0, 9.0)
_SHARP_LENGTH_SCALES = (0.5, 0.15)


class _Model:
    """GPyTorch's kernel with the two other parameters, as tensors that carry gradients."""

    def __init__(self, hyperparameters: Hyperparameters) -> None:
        self.kernel = RBFKernel(
            ard_num_dims=len(hyperparameters.length_scales),
            lengthscale_constraint=Positive(transform=torch.exp, inv_transform=torch.log),
        ).double()
        self.others = torch.zeros(2, dtype=torch.float64, requires_grad=True)
        self.move_to(_packed(hyperparameters))

    def move_to(self, packed: np.ndarray) -> None:
        self.kernel.raw_lengthscale.data = torch.tensor(packed[None, :-2])
        self.others.data = torch.tensor(packed[-2:])

    def basis(self, covariates: np.ndarray, inducing: np.ndarray) -> torch.Tensor:
        """Return features whose inner products are the kernel, as the inducing points see it."""
        count = len(inducing)
        points = torch.from_numpy(np.vstack([inducing, covariates]))
        # Calling the kernel would wrap a lazy operator round it, which costs more than the sums.
        kernel = self.kernel.forward(points, points[:count])
        root = torch.linalg.cholesky(kernel[:count] + JITTER * torch.eye(count).double())
        return torch.linalg.solve_triangular(root.T, kernel[count:], upper=True, left=False)

    def solve(self, rows: TrainingData, inducing: np.ndarray) -> tuple[torch.Tensor, ...]:
        """Return the loss, the factor of the bordered normal equations, and the ELBO's gap.

        The loss is minus the restricted log likelihood, in Titsias's lower bound.
        """
        size, share = self.others[0].exp(), self.others[1].sigmoid()
        gram = log_noise = unexplained = 0
        for start in range(0, len(rows.values), ROWS_AT_ONCE):
            some = rows.take(slice(start, start + ROWS_AT_ONCE))
            noise = 1 - share + share * torch.from_numpy(some.inverse_counts)
            fixed = torch.from_numpy(np.column_stack([some.plane, some.values]))
            columns = torch.cat([size * self.basis(some.covariates, inducing), fixed], dim=1)
            columns = columns * noise.rsqrt()[:, None]
            gram = columns.T @ columns + gram
            log_noise = noise.log().sum() + log_noise
            unexplained = (size**2 / noise).sum() + unexplained
        count = len(inducing)
        gram = torch.as_tensor(gram)
        elbo_gap = (unexplained - gram.diagonal()[:count].sum()) / 2
        least_squares = LEAST_NOISE_VARIANCE * len(rows.values)
        prior = np.r_[np.ones(count), np.zeros(rows.plane.shape[1]), least_squares]
        root = torch.linalg.cholesky(gram + torch.diag(torch.from_numpy(prior)))
        logs = root.diagonal().log()
        dof = len(rows.values) - rows.plane.shape[1]
        return dof * logs[-1] + logs[:-1].sum() + log_noise / 2 + elbo_gap, root, elbo_gap


def starting_points(dimensions: int) -> list[Hyperparameters]:
    """Return one smooth start, and starts that bend sharply along each covariate in turn.

    These are often separate optima, and a search that starts at one does not find the others.
    """
    smooth = _unpacked(_priors(dimensions)[0])
    sharp = [
        np.where(along, length, 10.0)
        for along in np.eye(dimensions, dtype=bool)
        for length in _SHARP_LENGTH_SCALES
    ]
    return [smooth, *(smooth._replace(length_scales=scales) for scales in sharp)]


def negative_log_posterior(
    rows: TrainingData, inducing: np.ndarray, hyperparameters: Hyperparameters
) -> float:
    """Return minus the log posterior density of the hyperparameters, up to a constant."""
    with _one_thread(), torch.no_grad():
        return (
            _Model(hyperparameters).solve(rows, inducing)[0].item()
            + _penalty(_packed(hyperparameters))[0]
        )


def optimise(rows: TrainingData, inducing: np.ndarray, start: Hyperparameters) -> Hyperparameters:
    """Return the most probable hyperparameters, by a quasi-Newton search on exact gradients."""
    model = _Model(start)

    def loss_and_gradient(packed: np.ndarray) -> tuple[float, np.ndarray]:
        model.move_to(packed)
        loss = model.solve(rows, inducing)[0]
        parts = torch.autograd.grad(loss, [model.kernel.raw_lengthscale, model.others])
        penalty, slope = _penalty(packed)
        return loss.item() + penalty, np.concatenate([p.numpy().ravel() for p in parts]) + slope

    # Steps end once they gain about a hundredth of a nat, far below what the data can tell.
    least_gain = 0.003 / max(len(rows.values), 100)
    with _one_thread(), torch.enable_grad():
        best = minimize(
            loss_and_gradient,
            _packed(start),
            jac=True,
            method="L-BFGS-B",
            bounds=_priors(len(start.length_scales))[2:].T,
            options={"ftol": least_gain, "gtol": 0.05, "maxfun": 100},
        )
    return _unpacked(best.x)


def posterior(
    rows: TrainingData, inducing: np.ndarray, hyperparameters: Hyperparameters
) -> Posterior:
    """Return the weights, their uncertainty and the noise, for given hyperparameters."""
    with _one_thread(), torch.no_grad():
        _, root, elbo_gap = _Model(hyperparameters).solve(rows, inducing)
        weights = torch.linalg.solve_triangular(root[:-1, :-1].T, root[-1:, :-1].T, upper=True)
    noise_variance = root[-1, -1].item() ** 2 / (len(rows.values) - rows.plane.shape[1])
    precision_root = root[:-1, :-1].numpy()
    return Posterior(weights.numpy()[:, 0], precision_root, noise_variance, elbo_gap.item())


def predict_curve(
    covariates: np.ndarray,
    plane: np.ndarray,
    inducing: np.ndarray,
    hyperparameters: Hyperparameters,
    known: Posterior,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and variance of the noiseless function at each row."""
    model, root = _Model(hyperparameters), torch.from_numpy(known.precision_root)
    mean, variance = np.empty((2, len(covariates)))
    with _one_thread(), torch.no_grad():
        for start in range(0, len(covariates), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            basis = hyperparameters.signal_to_noise * model.basis(covariates[some], inducing)
            columns = torch.cat([basis, torch.from_numpy(plane[some])], dim=1)
            seen = torch.linalg.solve_triangular(root, columns.T, upper=False).square().sum(0)
            unexplained = (hyperparameters.signal_to_noise**2 - basis.square().sum(1)).clamp(min=0)
            mean[some], variance[some] = (
                columns.numpy() @ known.weights,
                (seen + unexplained).numpy(),
            )
    return mean, variance * known.noise_variance


def _priors(dimensions: int) -> np.ndarray:
    """Return rows of centres, spreads, lowest and highest values, in the optimiser's order."""
    return np.array([_LOG_LENGTH_SCALE] * dimensions + [_LOG_SIGNAL_TO_NOISE, _LOGIT_COUNT_SHARE]).T


def _penalty(packed: np.ndarray) -> tuple[float, np.ndarray]:
    """Return minus the log prior density and its gradient."""
    centre, spread, *_ = _priors(len(packed) - 2)
    return np.sum(((packed - centre) / spread) ** 2) / 2, (packed - centre) / spread**2


def _packed(hyperparameters: Hyperparameters) -> np.ndarray:
    odds = hyperparameters.count_share / (1 - hyperparameters.count_share)
    return np.log(np.r_[hyperparameters.length_scales, hyperparameters.signal_to_noise, odds])


def _unpacked(packed: np.ndarray) -> Hyperparameters:
    *length_scales, signal_to_noise, odds = np.exp(packed)
    return Hyperparameters(
        np.array(length_scales), float(signal_to_noise), float(odds / (1 + odds))
    )


@contextmanager
def _one_thread() -> Iterator[None]:
    """The matrices are narrow, so more threads only wait for each other and reorder sums."""
    with _THREAD_SETTING:
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)
