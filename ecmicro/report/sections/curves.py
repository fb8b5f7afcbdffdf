"""GP regression in each zone."""

from ecmicro.report.content import Block, Picture, Section
from ecmicro.zonal.gp import ZoneCurves


def curves_section(curves: ZoneCurves) -> Section:
    """Show the curve of each zone along each covariate."""
    subjects = [term.removeprefix("log_") for term in curves.covariates]
    blocks: list[Block] = [
        "A Gaussian process lets the relation bend where the data asks for it, and trusts an area "
        f"more the more households it has. {curves.conclusion}",
        *(
            Picture(curves.plot(term), f"Use against {subject}, on a log scale. A dot is an area.")
            for term, subject in zip(curves.covariates, subjects, strict=True)
        ),
    ]
    return Section(f"How use bends with {subjects[0]}", blocks=blocks)
