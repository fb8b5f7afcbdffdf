"""The options for kriging a file of points."""

from pathlib import Path

from ecmicro.core.options import Names, Option, Options
from ecmicro.io.options import DECIMAL, columns

POINTS = Options(
    "krige",
    Option("points", Path, "A table with lon, lat or x, y; or a file of shapes.", "POINTS"),
    Option("value", str, "The column to predict.", "COL", required=True),
    Option("at", Path, "Where to predict, laid out like POINTS.", "TARGETS", required=True),
    Option("log", bool, "Krige log10 of the value, and report in its own unit.", default=False),
    Option("blocks", bool, "Predict the average over each polygon of TARGETS.", default=False),
    Option(
        "covariates", Names, "An external drift that both files have.", "COL", flag="--covariate"
    ),
    Option("crs", str, "The system of x, y. Without one, any plane unit.", "CRS"),
    columns("The column for lon, lat, x or y."),
    DECIMAL,
)
KRIGING_MODEL = Options(
    "krige",
    Option(
        "drift",
        str,
        "The trend in x and y.",
        default="constant",
        choices=("constant", "linear", "quadratic"),
    ),
    Option(
        "covariance",
        str,
        "The family.",
        default="auto",
        choices=("auto", "exponential", "matern", "gaussian", "spherical"),
    ),
    Option(
        "engine",
        str,
        "Fit by likelihood, or classically with PyKrige.",
        default="likelihood",
        choices=("likelihood", "classical"),
    ),
)
