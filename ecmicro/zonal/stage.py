"""The stages that model each zone: regressions, field tests, kriging, and their comparison."""

from ecmicro.core.errors import InputError
from ecmicro.core.stage import Skipped, Stage, Workspace
from ecmicro.zonal.options import MODELS, SURFACE

FEWEST_TO_KRIGE = 10


def _covariates(work: Workspace) -> list[str]:
    """Return the covariates, or skip the stage that needs them."""
    from ecmicro.zonal.design import chosen_covariates

    named = work.given(MODELS).get("covariates")
    if not (covariates := chosen_covariates(work.results["zoning"], named)):
        raise Skipped(
            "The areas have no income. Join a table of it with --attributes, or name other "
            "columns with --covariate."
        )
    return covariates


def _regress(work: Workspace) -> None:
    from ecmicro.zonal.regression import regress

    zoning, covariates = work.results["zoning"], _covariates(work)
    try:
        ordinary = regress(zoning, covariates)
        has_counts = ordinary.data.households.gt(0).mean() > 0.5
        weighted = regress(zoning, covariates, weighted=True) if has_counts else None
    except InputError as error:
        if work.given(MODELS):
            raise
        raise Skipped(str(error)) from None
    work.publish("regression", ordinary)
    if weighted:
        work.publish("weighted_regression", weighted)


def _fit_curves(work: Workspace) -> None:
    covariates = _covariates(work)
    from ecmicro.zonal.gp import fit_curves

    try:
        work.publish("curves", fit_curves(work.results["zoning"], covariates))
    except InputError as error:
        raise Skipped(str(error)) from None


def _test_fields(work: Workspace) -> None:
    from ecmicro.zonal.field_tests import assess_fields

    tests = assess_fields(work.results["zoning"], **work.given(MODELS), seed=work.seed)
    work.publish("fields", tests)


def _krige(work: Workspace) -> None:
    from ecmicro.zonal.imputation import fill_panel
    from ecmicro.zonal.surface import krige_surface

    zoning, areas, options = (
        work.results["zoning"],
        work.results["zoned_areas"],
        work.given(SURFACE),
    )
    if zoning.territory.has_data.sum() < FEWEST_TO_KRIGE:
        raise Skipped(f"Kriging needs {FEWEST_TO_KRIGE} areas with usable figures.")
    work.publish("surface", krige_surface(zoning.panel, areas, zoning.zones, **options))
    options.pop("cell_km", None)
    work.publish("filling", fill_panel(zoning.panel, areas, **options))


def _compare(work: Workspace) -> None:
    from ecmicro.zonal.model_comparison import compare_zone_models

    try:
        models = compare_zone_models(work.results["zoning"], **work.given(MODELS), seed=work.seed)
    except InputError as error:
        raise Skipped(str(error)) from None
    work.publish("models", models)


REGRESSION = Stage(
    "regression",
    "Regressing use on income",
    _regress,
    [MODELS],
    files=("regression.csv", "regression_weighted.csv"),
)
GP = Stage("gp", "Fitting GP regressions", _fit_curves, [MODELS], files=("gp_regression.csv",))
FIELD_TESTS = Stage(
    "fields", "Testing the random fields", _test_fields, [MODELS], files=("field_tests.csv",)
)
KRIGING = Stage(
    "kriging",
    "Kriging a surface",
    _krige,
    [SURFACE],
    files=("surface.tif", "kriging_models.csv", "estimated_cells.csv"),
)
MODEL_COMPARISON = Stage(
    "models",
    "Comparing models with and without zones",
    _compare,
    [MODELS],
    files=("model_comparison.csv",),
)
