"""A fitted kriging model: predictions, block means and conditional simulation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ecmicro.core.errors import InputError, count_of
from ecmicro.core.findings import Finding
from ecmicro.core.limits import MOST_PREDICTION_CELLS, require_at_most
from ecmicro.core.parallel import map_parallel
from ecmicro.core.statistics import normal_table
from ecmicro.geostat.coordinates import Layout, geometry_of, index_of, with_geometry
from ecmicro.geostat.covariance import Covariance
from ecmicro.geostat.kriging.prediction import LocalVariance, Predictor, krige_classically
from ecmicro.geostat.kriging.variogram import COMPASS, Variogram, bin_pairs
from ecmicro.geostat.lognormal import log10_of_average
from ecmicro.geostat.simulation import Seed, require_draws, simulate_field

if TYPE_CHECKING:
    from geopandas import GeoSeries
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TARGETS_AT_ONCE = 500_000


@dataclass(frozen=True, repr=False, eq=False)
class KrigingModel:
    """A fitted kriging model, as `fit_kriging` returns it.

    Its tables keep the caller's index. Those of `predict`, `predict_blocks` and `leave_one_out` are
    GeoDataFrames if the places were given as shapes.

    Attributes
    ----------
    candidates
        The forms of covariance that were compared by likelihood, if any were.
    local_variance
        None where the kriging variance is used as it stands.
    inflation
        The factor on every error variance that allows for the covariance being an estimate.
    index, geometry
        Those of the table of points, if it had them.
    """

    layout: Layout
    predictor: Predictor
    engine: str
    local_variance: LocalVariance | None
    inflation: float
    candidates: pd.DataFrame
    findings: tuple[Finding, ...]
    index: pd.Index | None
    geometry: GeoSeries | None

    def __repr__(self) -> str:
        sites = self.predictor.sites
        drift = " + ".join([sites.trend.drift, *map(str, self.layout.covariates)])
        lines = [
            f"Kriging of {count_of(len(sites), 'place')} ({self.engine} engine)",
            f"  covariance: {self.covariance}" + ", scales in km" * bool(self.layout.unit),
            f"  drift: {drift}",
            "  error variance: "
            + ("follows local roughness" if self.local_variance else "stationary"),
        ]
        return "\n".join(lines)

    @property
    def covariance(self) -> Covariance:
        """Distances are in km for points on the Earth, else in the coordinates' unit."""
        return self.predictor.covariance

    @property
    def coefficients(self) -> pd.DataFrame:
        """The ``estimate`` and ``sd`` of each term of the drift, in the data's own units.

        Terms in ``x`` and ``y`` are measured from the centre of the points.
        """
        trend = self.predictor.sites.trend
        names = np.array(trend.names([str(name) for name in self.layout.covariates]), object)
        to_units = np.diag(np.append(1, 1 / trend.spreads[trend.kept]))
        to_units[0, 1:] = -(trend.centres / trend.spreads)[trend.kept]
        variances = np.diag(to_units @ self.predictor.coefficient_covariance @ to_units.T)
        columns = {"estimate": to_units @ self.predictor.coefficients, "sd": np.sqrt(variances)}
        return pd.DataFrame(columns, pd.Index(["intercept", *names[trend.kept]], name="term"))

    def predict(self, targets: Any) -> pd.DataFrame:
        """Predict a new observation at each target.

        Parameters
        ----------
        targets
            Laid out as the points were. One without a coordinate or covariate gets NaN.

        Returns
        -------
        pandas.DataFrame or geopandas.GeoDataFrame
            ``mean, sd`` and the 95% interval ``lower, upper``, in the unit of the values.

        Examples
        --------
        >>> import ecmicro as ec
        >>> known = ec.Covariance.of("exponential", variance=1, scale=10)
        >>> model = ec.fit_kriging([[0, 0], [4, 0]], [1.0, 3.0], covariance=known)
        >>> model.predict([[2, 0]])["mean"].round(2).tolist()
        [2.0]
        """
        require_at_most(len(targets), MOST_PREDICTION_CELLS, "targets", "Use a coarser grid.")
        points, covariates = self.layout.read(targets)
        mean, sd = np.full((2, len(points)), np.nan)
        complete = _complete(points, covariates)
        for start in range(0, len(complete), _TARGETS_AT_ONCE):
            some = complete[start : start + _TARGETS_AT_ONCE]
            mean[some], variance = self._moments(points[some], covariates[some])
            sd[some] = np.sqrt(variance * self._variance_factors(points[some], variance))
        return with_geometry(normal_table(mean, sd, index_of(targets)), geometry_of(targets))

    def predict_blocks(
        self, polygons: Any, *, nodes: int | None = None, log10: bool = False
    ) -> pd.DataFrame:
        """Predict the field's average over each polygon: block kriging.

        The nugget averages away, so it is not part of ``sd``.

        Parameters
        ----------
        polygons
            A GeoDataFrame with any covariates, each taken as constant within its polygon.
        nodes
            About how many points stand for a polygon; by default 144, and more for large ones.
        log10
            Say so if the values are log10 of a quantity whose average is wanted. The result is
            then the log of that average, ready for `from_log10`, and not the average log.

        Returns
        -------
        geopandas.GeoDataFrame
            ``mean, sd`` and the 95% interval ``lower, upper``, in the unit of the values.

        References
        ----------
        Journel and Huijbregts (1978), Mining Geostatistics.

        Examples
        --------
        >>> import ecmicro as ec
        >>> known = ec.Covariance.of("exponential", variance=1, scale=10)
        >>> model = ec.fit_kriging([[0, 0], [4, 0]], [1.0, 3.0], covariance=known)
        >>> import geopandas as gpd, shapely
        >>> block = gpd.GeoSeries([shapely.box(0, -1, 4, 1)])
        >>> model.predict_blocks(block)["mean"].round(2).tolist()
        [2.0]
        """
        from ecmicro.geostat.kriging.blocks import discretise, krige_jointly

        if nodes is not None and nodes < 1:
            raise InputError(f"A polygon needs at least one node, not {nodes}.")
        shapes = self.layout.shapes(polygons)
        centres, covariates = self.layout.read(polygons)

        def average(row: int) -> tuple[float, float]:
            points = discretise(shapes[row], self.predictor.sites.points, nodes)
            mean, errors = krige_jointly(self.predictor, points, covariates[row])
            factors = self._variance_factors(points, errors.diagonal() + self.covariance.noise())
            errors *= np.sqrt(np.outer(factors, factors))
            if log10:
                return log10_of_average(mean, errors, factors * self.covariance.nugget)
            return mean.mean(), errors.mean()

        moments = np.full((len(shapes), 2), np.nan)
        complete = _complete(centres, covariates)
        moments[complete] = np.reshape(map_parallel(average, complete), (-1, 2))
        table = normal_table(moments[:, 0], np.sqrt(moments[:, 1].clip(0)), index_of(polygons))
        return with_geometry(table, geometry_of(polygons))

    def simulate(self, targets: Any, draws: int = 1, *, seed: Seed = 0) -> pd.DataFrame:
        """Draw new observations at the targets given the data: conditional simulation.

        Over many draws each row has the mean and standard deviation that `predict` gives, and the
        rows have the right joint spread, as totals and chances of exceeding a level need.

        Parameters
        ----------
        targets
            Laid out as the points were. One without a coordinate or covariate gets NaN.
        draws
            How many fields.
        seed
            The same seed gives the same fields.

        Returns
        -------
        pandas.DataFrame
            Targets by draws, in the unit of the values. It holds numbers only, so that it can be
            summed.

        References
        ----------
        Chilès and Delfiner (2012), Geostatistics: Modeling Spatial Uncertainty, 2nd edition.

        Examples
        --------
        >>> import ecmicro as ec
        >>> known = ec.Covariance.of("exponential", variance=1, scale=10)
        >>> model = ec.fit_kriging([[0, 0], [4, 0]], [1.0, 3.0], covariance=known)
        >>> model.simulate([[1, 0], [2, 0]], draws=100).shape
        (2, 100)
        """
        predictor, sites, random = self.predictor, self.predictor.sites, np.random.default_rng(seed)
        require_draws(len(targets) + len(sites), draws)
        points, covariates = self.layout.read(targets)
        complete = _complete(points, covariates)
        simulated = np.full((len(points), draws), np.nan)
        points = points[complete]
        design = sites.trend.design(points, covariates[complete])

        # The error of kriging an unconditional field is a draw of the error of kriging the data.
        noiseless = Covariance(self.covariance.structures)
        field = simulate_field(noiseless, np.vstack([sites.points, points]), draws, seed=random)
        noise = np.append(
            self.covariance.nugget / sites.counts, np.full(len(points), self.covariance.nugget)
        )
        field += np.sqrt(noise)[:, None] * random.standard_normal(field.shape)
        root = np.linalg.cholesky(predictor.coefficient_covariance)
        trend_errors = root @ random.standard_normal((design.shape[1], draws))
        field += np.vstack([sites.design, design]) @ trend_errors
        columns = np.column_stack([predictor.residuals, field[: len(sites)]])
        kriged, variance = predictor.krige(points, design, columns)
        errors = field[len(sites) :] - kriged[:, 1:]
        factors = self._variance_factors(points, variance + self.covariance.nugget)
        errors *= np.sqrt(factors)[:, None]
        simulated[complete] = (design @ predictor.coefficients + kriged[:, 0])[:, None] + errors
        return pd.DataFrame(simulated, index_of(targets)).rename_axis(columns="draw")

    def leave_one_out(self) -> pd.DataFrame:
        """Krige each point from the other places.

        The covariance is not refitted and the variance is the stationary one, so this is a
        diagnostic and not a test on unseen data. Points at one place share its average's row.

        Returns
        -------
        pandas.DataFrame or geopandas.GeoDataFrame
            ``observed, mean, sd, lower, upper``, in the unit of the values.

        References
        ----------
        Dubrule (1983), Cross validation of kriging in a unique neighborhood, Mathematical Geology
        15.

        Examples
        --------
        >>> import ecmicro as ec
        >>> known = ec.Covariance.of("exponential", variance=1, scale=10)
        >>> model = ec.fit_kriging([[0, 0], [4, 0]], [1.0, 3.0], covariance=known)
        >>> model.leave_one_out()["mean"].round(2).tolist()
        [3.0, 1.0]
        """
        sites, predictor = self.predictor.sites, self.predictor
        table = normal_table(sites.values - predictor.loo_errors, np.sqrt(predictor.loo_variances))
        table.insert(0, "observed", sites.values)
        table = table.reindex(sites.site_of).reset_index(drop=True)
        table = table if self.index is None else table.set_axis(self.index)
        return with_geometry(table, self.geometry)

    def variogram(self, angles: float | Sequence[float] = ()) -> Variogram:
        """Return the empirical variogram about the drift.

        Parameters
        ----------
        angles
            Directions in degrees anticlockwise from east; by default all are pooled.

        Returns
        -------
        Variogram
            With the default bins of `empirical_variogram`.
        """
        return Variogram(bin_pairs(self.predictor.sites, angles=angles), self.layout.unit)

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the empirical variogram, by direction if need be, under the fitted covariance.

        Parameters
        ----------
        ax
            Where to draw; by default on a new figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn on.
        """
        is_anisotropic = any(part.ratio < 1 for part in self.covariance.structures)
        return self.variogram(COMPASS if is_anisotropic else ()).plot(self.covariance, ax)

    def _moments(self, points: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predictor = self.predictor
        design = predictor.sites.trend.design(points, covariates)
        if self.engine == "classical":
            return krige_classically(predictor.sites, self.covariance, points, design)
        kriged, variance = predictor.krige(points, design, predictor.residuals[:, None])
        return design @ predictor.coefficients + kriged[:, 0], variance + self.covariance.nugget

    def _variance_factors(self, points: np.ndarray, variances: np.ndarray) -> np.ndarray:
        if self.local_variance is None:
            return np.full(len(points), self.inflation)
        return self.inflation * self.local_variance.factors(points, variances)


def _complete(points: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(covariates).all(axis=1))
