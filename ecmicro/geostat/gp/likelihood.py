"""The likelihood of a Gaussian-process regression, on GPyTorch's kernels.

The model is ``y = plane(x) + curve(x) + field(place) + noise``, with the field only if places are
given. The plane has a flat prior and the overall variance is estimated in closed form, so the
optimiser sees only the hyperparameters: length scales, the sizes of the curve and of the field
relative to the noise, and the share of noise that falls with an observation's count.

The curve is smooth, so a few inducing points carry it. The field is rough, which they cannot
follow: it is whitened by Vecchia's approximation. Both cost time linear in the rows.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.special import softmax

from ecmicro.core.errors import InputError

try:
    import torch
    from gpytorch.constraints import Positive
    from gpytorch.kernels import MaternKernel, RBFKernel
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
    """What the optimiser tunes.

    Length scales are in standard deviations of each covariate, and the field's scale in the places'
    root-mean-square distance from their centre.
    """

    length_scales: np.ndarray
    signal_to_noise: float
    count_share: float
    field_to_noise: float = 0.0
    field_scale: float = 1.0


class Posterior(NamedTuple):
    """The weights of the plane and of the inducing points, given the data."""

    weights: np.ndarray
    precision_root: np.ndarray
    noise_variance: float
    # In nats: how far the inducing points leave the likelihood short of the exact one.
    elbo_gap: float


class TrainingData(NamedTuple):
    """Standardised observations.

    Attributes
    ----------
    inverse_counts
        The typical count over each row's count.
    places
        ``x, y`` of each row; no columns if there is no field.
    terms
        For each term of the likelihood, the rows that it is conditioned on, then its own row.
        There is -1 for a neighbour that does not exist.
    """

    covariates: np.ndarray
    plane: np.ndarray
    values: np.ndarray
    inverse_counts: np.ndarray
    places: np.ndarray
    terms: np.ndarray

    @property
    def dof(self) -> int:
        return len(self.terms) - self.plane.shape[1]

    def take(self, chosen: np.ndarray | slice) -> "TrainingData":
        """Return some of the terms, with only the rows that they use."""
        terms = self.terms[chosen]
        used = np.unique(terms[terms >= 0])
        renumbered = np.where(terms < 0, -1, np.searchsorted(used, terms))
        return TrainingData._make([*(column[used] for column in self[:-1]), renumbered])

    def chunks(self) -> Iterator["TrainingData"]:
        starts = range(0, len(self.terms), ROWS_AT_ONCE)
        for start in starts:
            yield self.take(slice(start, start + ROWS_AT_ONCE)) if len(starts) > 1 else self


class _Prior(NamedTuple):
    centre: float
    spread: float
    lowest: float
    highest: float


# Weak normal priors on the optimiser's scale. Without them a zone of 20 areas often fits its noise
# with a very short length scale, or denies all curvature and gives bands that are too narrow.
_LOG_LENGTH_SCALE = _Prior(0.7, 0.7, -4.0, 5.0)
_LOG_SIGNAL_TO_NOISE = _Prior(-1.0, 1.5, -7.0, 7.0)
_LOGIT_COUNT_SHARE = _Prior(-1.0, 2.5, -9.0, 9.0)
_LOG_FIELD_TO_NOISE = _Prior(0.0, 1.5, -5.0, 5.0)
_LOG_FIELD_SCALE = _Prior(0.0, 1.0, -6.0, 3.0)
_SHARP_LENGTH_SCALES = (0.5, 0.15)
# The posterior is averaged over these multiples of the field's most probable scale.
_FIELD_STRETCHES = 2.0 ** np.arange(-2, 4)


class _Model:
    """GPyTorch's kernels with the other parameters, as tensors that carry gradients."""

    def __init__(self, hyperparameters: Hyperparameters) -> None:
        self.dimensions = len(hyperparameters.length_scales)
        self.kernel = RBFKernel(
            ard_num_dims=self.dimensions, lengthscale_constraint=_logarithm()
        ).double()
        self.others = torch.zeros(2, dtype=torch.float64, requires_grad=True)
        self.parameters = [self.kernel.raw_lengthscale, self.others]
        if hyperparameters.field_to_noise:
            self.field = MaternKernel(nu=0.5, lengthscale_constraint=_logarithm()).double()
            self.log_field_size = torch.zeros(1, dtype=torch.float64, requires_grad=True)
            self.parameters += [self.log_field_size, self.field.raw_lengthscale]
        self.move_to(_packed(hyperparameters))

    def move_to(self, packed: np.ndarray) -> None:
        parts = torch.tensor(packed).split([each.numel() for each in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.data = part.reshape(parameter.shape)

    def whiten(
        self, rows: TrainingData, columns: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each term's standardised innovation in the columns, and its precision."""
        share = self.others[1].sigmoid()
        noise = 1 - share + share * torch.from_numpy(rows.inverse_counts)
        if not rows.places.size:
            return columns * noise.rsqrt()[:, None], 1 / noise
        terms, real = torch.from_numpy(rows.terms.clip(0)), torch.from_numpy(rows.terms >= 0)
        places = torch.from_numpy(rows.places)[terms]
        field = self.field.forward(places, places) * (real[:, None] & real[..., None])
        covariances = (2 * self.log_field_size).exp() * field + noise[terms].diag_embed()
        last = torch.eye(terms.shape[1]).double()[-1]
        weights = torch.linalg.solve(covariances, last.expand(terms.shape))
        innovations = torch.nn.functional.embedding_bag(
            terms, columns, mode="sum", per_sample_weights=weights * weights[:, -1:].rsqrt()
        )
        return innovations, weights[:, -1]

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
        size, count = self.others[0].exp(), len(inducing)
        gram = log_noise = elbo_gap = torch.zeros(()).double()
        for some in rows.chunks():
            basis = self.basis(some.covariates, inducing)
            fixed = torch.from_numpy(np.column_stack([some.plane, some.values]))
            columns, precisions = self.whiten(some, torch.cat([size * basis, fixed], dim=1))
            gram = columns.T @ columns + gram
            log_noise = log_noise - precisions.log().sum()
            unexplained = (1 - basis.square().sum(1))[torch.from_numpy(some.terms[:, -1])]
            elbo_gap = elbo_gap + size**2 * (unexplained @ precisions) / 2
        least_squares = LEAST_NOISE_VARIANCE * len(rows.terms)
        prior = np.r_[np.ones(count), np.zeros(rows.plane.shape[1]), least_squares]
        root = torch.linalg.cholesky(gram + torch.diag(torch.from_numpy(prior)))
        logs = root.diagonal().log()
        return rows.dof * logs[-1] + logs[:-1].sum() + log_noise / 2 + elbo_gap, root, elbo_gap


def starting_points(dimensions: int, field: bool) -> list[Hyperparameters]:
    """Return one smooth start, and starts that bend sharply along each covariate in turn.

    These are often separate optima, and a search that starts at one does not find the others.
    """
    smooth = _unpacked(_priors(dimensions, field)[0], dimensions)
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
    return _scored_posterior(rows, inducing, hyperparameters)[0]


def optimise(rows: TrainingData, inducing: np.ndarray, start: Hyperparameters) -> Hyperparameters:
    """Return the most probable hyperparameters, by a quasi-Newton search on exact gradients."""
    model = _Model(start)

    def loss_and_gradient(packed: np.ndarray) -> tuple[float, np.ndarray]:
        model.move_to(packed)
        loss = model.solve(rows, inducing)[0]
        parts = torch.autograd.grad(loss, model.parameters)
        penalty, slope = _penalty(_unpacked(packed, model.dimensions))
        return loss.item() + penalty, np.concatenate([p.numpy().ravel() for p in parts]) + slope

    # Steps end once they gain about a hundredth of a nat, far below what the data can tell.
    least_gain = 0.003 / max(len(rows.terms), 100)
    with _one_thread(), torch.enable_grad():
        best = minimize(
            loss_and_gradient,
            _packed(start),
            jac=True,
            method="L-BFGS-B",
            bounds=_priors(model.dimensions, start.field_to_noise > 0)[2:].T,
            options={"ftol": least_gain, "gtol": 0.05, "maxfun": 100},
        )
    return _unpacked(best.x, model.dimensions)


def posterior(
    rows: TrainingData, inducing: np.ndarray, hyperparameters: Hyperparameters
) -> Posterior:
    """Return the weights, their uncertainty and the noise, for given hyperparameters."""
    return _scored_posterior(rows, inducing, hyperparameters)[1]


def averaged_posterior(
    rows: TrainingData, inducing: np.ndarray, hyperparameters: Hyperparameters
) -> Posterior:
    """Return the `posterior`, averaged over the field's scale.

    One map tells only the ratio of a rough field's variance to its scale. The level of the curve
    is the less sure the larger both are, so the most probable scale alone gives a narrow band.
    """
    losses, parts = [], []
    for stretch in _FIELD_STRETCHES:
        stretched = hyperparameters._replace(
            field_to_noise=hyperparameters.field_to_noise * stretch**0.5,
            field_scale=hyperparameters.field_scale * stretch,
        )
        loss, part = _scored_posterior(rows, inducing, stretched)
        losses.append(loss)
        parts.append(part)
    shares, best = softmax(-np.array(losses)), parts[np.argmin(losses)]
    weights = shares @ [part.weights for part in parts]
    covariance = sum(
        share * part.noise_variance * cho_solve((part.precision_root, True), np.eye(len(weights)))
        + share * np.outer(part.weights - weights, part.weights - weights)
        for share, part in zip(shares, parts, strict=True)
    )
    # With both axes reversed, the inverse of a lower factor is an upper one.
    factor = np.linalg.cholesky(np.flip(covariance) / best.noise_variance)
    root = np.flip(np.linalg.inv(factor)).T.copy()
    return best._replace(weights=weights, precision_root=root)


def _scored_posterior(
    rows: TrainingData, inducing: np.ndarray, hyperparameters: Hyperparameters
) -> tuple[float, Posterior]:
    with _one_thread(), torch.no_grad():
        loss, root, elbo_gap = _Model(hyperparameters).solve(rows, inducing)
        weights = torch.linalg.solve_triangular(root[:-1, :-1].T, root[-1:, :-1].T, upper=True)
    noise_variance = root[-1, -1].item() ** 2 / rows.dof
    known = Posterior(
        weights.numpy()[:, 0], root[:-1, :-1].numpy(), noise_variance, elbo_gap.item()
    )
    return loss.item() + _penalty(hyperparameters)[0], known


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


def _logarithm() -> Positive:
    return Positive(transform=torch.exp, inv_transform=torch.log)


def _priors(dimensions: int, field: bool) -> np.ndarray:
    """Return rows of centres, spreads, lowest and highest values, in the optimiser's order."""
    curve = [_LOG_LENGTH_SCALE] * dimensions + [_LOG_SIGNAL_TO_NOISE, _LOGIT_COUNT_SHARE]
    return np.array(curve + [_LOG_FIELD_TO_NOISE, _LOG_FIELD_SCALE] * field).T


def _penalty(at: Hyperparameters) -> tuple[float, np.ndarray]:
    """Return minus the log prior density and its gradient."""
    centre, spread, *_ = _priors(len(at.length_scales), bool(at.field_to_noise))
    scores = (_packed(at) - centre) / spread
    return scores @ scores / 2, scores / spread


def _packed(at: Hyperparameters) -> np.ndarray:
    field = [at.field_to_noise, at.field_scale] * bool(at.field_to_noise)
    odds = at.count_share / (1 - at.count_share)
    return np.log([*at.length_scales, at.signal_to_noise, odds, *field])


def _unpacked(packed: np.ndarray, dimensions: int) -> Hyperparameters:
    signal_to_noise, odds, *field = np.exp(packed[dimensions:]).tolist()
    return Hyperparameters(np.exp(packed[:dimensions]), signal_to_noise, odds / (1 + odds), *field)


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
