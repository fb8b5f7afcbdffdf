"""The rates command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ecmicro.cli import common, results
from ecmicro.cli.common import option
from ecmicro.cli.usage import Reading, reads_usage
from ecmicro.errors import InputError


@reads_usage
def rates(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="BILLS...",
            help="Bills; or, for approximate figures, a histogram or area totals.",
        ),
    ],
    zone_table: Annotated[Path, option("--zone-table", "CSV", "Each area's zone.")],
    tariff: Annotated[Path, option("--tariff", "TOML", "The present tariff.")],
    shares: Annotated[
        list[str],
        option("--baseline-share", "S", "Such as 0.55, or winter/electric=0.65. Repeatable."),
    ],
    out: common.OutFolder,
    schedule: Annotated[
        list[str] | None,
        option(
            "--schedule", "NAME", "The tariff's rate schedule, if bills have several. Repeatable."
        ),
    ] = None,
    rule: Annotated[
        str, option("--rule", "NAME", "average (the default), or quantile of all energy.")
    ] = "average",
    allowed: Annotated[
        tuple[float, float] | None,
        option("--allowed", "LOW HIGH", "Flag other shares of average use."),
    ] = None,
    target_revenue: Annotated[
        float | None,
        option("--target-revenue", "R", "Over the bills' period; by default the present."),
    ] = None,
    adjust: Annotated[
        str, option("--adjust", "WHAT", "Scale all tiers (the default), the upper ones, or fixed.")
    ] = "tiers",
    cap: Annotated[
        float,
        option("--cap", "S", "A group's largest yearly rise in the phase-in; 0.1 by default."),
    ] = 0.1,
    present_zones: Annotated[
        Path | None, option("--present-zones", "CSV", "The present tariff's zones, if others.")
    ] = None,
    areas: Annotated[
        Path | None, option("--areas", "FILE", "The areas, for incomes, borders and a map.")
    ] = None,
    normalised: Annotated[
        Path | None,
        option("--normalised", "CSV", "From forecast, for allowances in normal weather."),
    ] = None,
    projections: Annotated[
        Path | None, option("--projections", "CSV", "From project, for the drift with climate.")
    ] = None,
    spread: Annotated[
        float | None,
        option("--spread", "CV", "For area totals: homes' sd over their mean; 0.6 by default."),
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Set allowances by zone, keep the revenue, and measure the bill impacts.

    \b
    Example:
      ecmicro rates bills.csv --zone-table zones.csv --tariff tariff.toml \\
          --baseline-share 0.55 --out rates
    """
    if reading.degree_days:
        raise InputError("A tariff prorates a bill by its days, so --degree-days does not apply.")
    with common.progress("Reading the bills") as step:
        from ecmicro.io.files import expand_paths
        from ecmicro.io.output import replacing_results
        from ecmicro.io.pairs import read_zone_table
        from ecmicro.rates import FILES
        from ecmicro.rates.design import design_rates
        from ecmicro.report.sections.rates import rates_sections

        wanted: dict[str, Any] = {
            "baseline_share": _shares(shares),
            "schedule": schedule or [],
            "rule": rule.lower(),
            "allowed": allowed,
            "target_revenue": target_revenue,
            "adjust": adjust.lower(),
            "cap": cap,
            "spread": spread,
            **reading.of_usage,
            **reading.of_privacy,
        }
        beside = filter(None, (zone_table, tariff, present_zones, areas, normalised, projections))
        paths = expand_paths(files)
        with replacing_results(
            out,
            (*results.SUMMARY_FILES, *FILES),
            [*paths, *beside],
            {"command": "rates", "settings": wanted},
        ) as fresh:
            places = reading.areas(areas)
            design = design_rates(
                paths,
                read_zone_table(zone_table),
                tariff,
                present_zones=read_zone_table(present_zones) if present_zones else None,
                areas=places,
                normalised=normalised,
                projections=projections,
                progress=step,
                **wanted,
            )
            step("Writing the workpapers")
            design.write(fresh)
            sections = rates_sections(design, places)
            results.write_results(
                fresh, {}, sections, f"From the use of {design.period}", design.findings
            )
    results.show_results(out, sections, design.findings)


def _shares(texts: list[str]) -> dict[str, float]:
    shares = {}
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            shares[name.strip() or "all"] = float(number.rstrip("%")) / (
                100 if "%" in number else 1
            )
        except ValueError:
            raise InputError(
                f"{text!r} is not a baseline share. Write 0.55, or winter=0.6."
            ) from None
    return shares
