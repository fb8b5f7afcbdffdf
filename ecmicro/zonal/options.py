"""The options of each zone's regressions and kriging."""

from ecmicro.core.options import Names, Option, Options

MODELS = Options(
    "models",
    Option(
        "covariates",
        Names,
        "A term of the regression; log_income by default.",
        "COLUMN",
        flag="--covariate",
    ),
)
SURFACE = Options(
    "kriging",
    Option("cell_km", float, at_least=0.001, flag=False),
    Option("use_income", bool, default=True, flag=False),
)
