"""Each zone as a random field: its tests, its GP regression, its kriging, and their comparison."""

from ecmicro.errors import InputError
from ecmicro.study.stages.regression import require_covariates
from ecmicro.study.workspace import Skipped, Stage, Workspace

FEWEST_TO_KRIGE = 10


def _test_fields(work: Workspace) -> None:
    from ecmicro.report.sections.kriging import fields_section
    from ecmicro.zonal.field_tests import assess_fields

    tests = assess_fields(work.zoning, work.study.models.covariates, seed=work.study.seed)
    work.results["fields"] = tests
    work.findings += tests.findings
    work.write_table("field_tests.csv", tests.table)
    work.sections.append(fields_section(tests))


def _fit_curves(work: Workspace) -> None:
    covariates = require_covariates(work)
    from ecmicro.report.sections.regression import curves_section
    from ecmicro.zonal.gp import fit_curves

    try:
        curves = fit_curves(work.zoning, covariates)
    except InputError as error:
        raise Skipped(str(error)) from None
    work.results["curves"] = curves
    work.findings += curves.findings
    work.write_table("gp_regression.csv", curves.table)
    work.sections.append(curves_section(curves))


def _krige(work: Workspace) -> None:
    from ecmicro.plots.surface import map_layers
    from ecmicro.report.sections.kriging import surface_section
    from ecmicro.zonal.imputation import fill_panel
    from ecmicro.zonal.surface import krige_surface

    zoning, wanted = work.zoning, work.study.kriging
    if zoning.territory.has_data.sum() < FEWEST_TO_KRIGE:
        raise Skipped(f"Kriging needs {FEWEST_TO_KRIGE} areas with usable figures.")
    areas = zoning.territory.areas
    surface = krige_surface(zoning.panel, areas, zoning.zones, **wanted.options())
    filling = fill_panel(zoning.panel, areas, use_income=wanted.use_income)
    work.results.update(surface=surface, filling=filling)
    work.findings += [*surface.findings, *filling.findings]
    surface.to_geotiff(work.out / "surface.tif")
    work.write_table("kriging_models.csv", surface.summary.reset_index())
    work.write_table("estimated_cells.csv", filling.to_frame().query("estimated"))
    work.map_layers += map_layers(surface)
    work.sections.append(surface_section(surface, filling))


def _compare(work: Workspace) -> None:
    from ecmicro.report.sections.kriging import model_comparison_section
    from ecmicro.zonal.model_comparison import compare_zone_models

    try:
        comparison = compare_zone_models(
            work.zoning, work.study.models.covariates, seed=work.study.seed
        )
    except InputError as error:
        raise Skipped(str(error)) from None
    work.results["models"] = comparison
    work.write_table("model_comparison.csv", comparison.table)
    work.sections.append(model_comparison_section(comparison))


KRIGING_FILES = ("surface.tif", "kriging_models.csv", "estimated_cells.csv")
STAGES = [
    Stage("gp", "Fitting GP regressions", _fit_curves, ("gp_regression.csv",), ("models",)),
    Stage("fields", "Testing the random fields", _test_fields, ("field_tests.csv",), ("models",)),
    Stage("kriging", "Kriging a surface", _krige, KRIGING_FILES, ("kriging",)),
    Stage(
        "models",
        "Comparing models with and without zones",
        _compare,
        ("model_comparison.csv",),
        ("models",),
    ),
]
